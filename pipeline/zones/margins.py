"""How far a zone's shares may be from the truth."""

from collections.abc import Mapping

import cv2
import numpy as np

from textond.pipeline.arrays import F32
from textond.pipeline.zones.polygons import Polygon

_FRACTION_BITS = 4  # of the corners that OpenCV fills between


def zone_margins(margins: F32, zones: Mapping[str, Polygon]) -> dict[str, float]:
    """Each zone's margin: the mean of `Segmentation.margins` over the cells that it touches, up to 1."""
    return {name: min(cv2.mean(margins, _cells(zone, margins.shape))[0], 1.0) for name, zone in zones.items()}


def _cells(zone: Polygon, shape: tuple[int, ...]) -> cv2.typing.MatLike:
    """A mask that is never empty, as OpenCV fills a polygon's outline too."""
    size = np.array(shape[::-1])
    corners = np.clip(np.array(zone) * size - 0.5, 0, size - 1) * 2**_FRACTION_BITS
    return cv2.fillPoly(
        np.zeros(shape, np.uint8), [np.rint(corners).astype(np.int32)], 1, shift=_FRACTION_BITS
    )
