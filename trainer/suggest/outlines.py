"""A label map as a LabelMe file, with few enough corners to correct by hand."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import cv2
import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.trainer.datasets.formats.labelme import marked_as_suggestion

Ring = list[list[float]]

_SMALLEST_REGION = 0.0005  # as a share of the picture
_TOLERANCE = 0.004  # as a share of its longest side


def labelme_document(labels: U8, classes: Sequence[str], picture_name: str) -> dict[str, Any]:
    """The JSON value of a LabelMe file whose polygons, all marked as model-labelled, follow the label map."""
    regions = []
    for class_id in set(np.unique(labels).tolist()) - {NO_LABEL}:
        contours, hierarchy = cv2.findContours(
            (labels == class_id).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
        )
        rings: dict[int, Ring] = {}
        for index, contour in enumerate(contours):
            corners = cv2.approxPolyDP(contour, _TOLERANCE * max(labels.shape), closed=True).reshape(-1, 2)
            if cv2.contourArea(contour) >= _SMALLEST_REGION * labels.size and len(corners) >= 3:
                rings[index] = corners.astype(float).tolist()
        parents = hierarchy[0, :, 3].tolist()  # of a hole, the outline round it; otherwise -1
        for index, ring in rings.items():
            if parents[index] < 0:
                outline = reduce(_with_hole, (rings[i] for i in rings if parents[i] == index), ring)
                regions.append((cv2.contourArea(contours[index]), classes[class_id], outline))
    # Simplified outlines overlap a little. Later polygons cover earlier ones, so the small ones come last.
    regions.sort(reverse=True)
    document: dict[str, Any] = {
        "version": "5.0.0",
        "flags": {},
        "shapes": [
            {"label": label, "points": points, "group_id": None, "shape_type": "polygon", "flags": {}}
            for _, label, points in regions
        ],
        "imagePath": picture_name,
        "imageData": None,
        "imageHeight": labels.shape[0],
        "imageWidth": labels.shape[1],
    }
    return marked_as_suggestion(document)


def _with_hole(outline: Ring, hole: Ring) -> Ring:
    """One polygon that goes round both, joined by a slit where they are closest.

    LabelMe's polygons have no holes. Without the slit, a user who moved one corner would make the whole
    polygon their own label, holes included.
    """
    distances = np.linalg.norm(np.array(outline)[:, None] - np.array(hole), axis=2)
    outer, inner = np.unravel_index(distances.argmin(), distances.shape)
    return outline[: outer + 1] + hole[inner:] + hole[: inner + 1] + outline[outer:]
