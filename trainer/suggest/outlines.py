"""A label map as a LabelMe file, with few enough corners to correct by hand."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.trainer.datasets.labelme import parse_labelme

_SMALLEST_REGION = 0.0005  # as a share of the picture
_TOLERANCE = 0.004  # as a share of its longest side


def labelme_document(labels: U8, classes: Sequence[str], picture_name: str) -> dict[str, Any]:
    regions = []
    for class_id in set(np.unique(labels).tolist()) - {NO_LABEL}:
        contours, hierarchy = cv2.findContours(
            (labels == class_id).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
        )
        for contour, (_, _, _, parent) in zip(contours, hierarchy[0].tolist(), strict=True):
            area = cv2.contourArea(contour)
            corners = cv2.approxPolyDP(contour, _TOLERANCE * max(labels.shape), closed=True).reshape(-1, 2)
            if parent < 0 and area >= _SMALLEST_REGION * labels.size and len(corners) >= 3:
                regions.append((area, classes[class_id], corners.astype(float).tolist()))
    # LabelMe's polygons have no holes, but later ones cover earlier ones: what lies in a hole comes later.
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
    return document | {"model_labelled": parse_labelme(document).digest}
