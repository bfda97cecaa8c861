"""Zones: polygons on a frame, and the pixels in them. `coverage` measures them, and needs numba."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import I64

# Corners as (x, y), from (0, 0) at the top left of the frame to (1, 1) at the bottom right.
Polygon = tuple[tuple[float, float], ...]


class Shares(NamedTuple):
    """Fractions of an area, which sum to 1."""

    classes: list[float]
    unknown: float


@lru_cache(maxsize=512)
def crossings(polygon: Polygon, height: int, width: int) -> I64:
    """Sorted flat pixel indices at which a row-major scan enters and leaves the polygon, in turn.

    A pixel belongs to a zone if its centre does, so zones that share an edge share no pixel.
    """
    corners = np.array(polygon) * (width, height) - 0.5  # pixel centres are now whole numbers
    found = []
    for edge in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        (x0, y0), (x1, y1) = sorted(edge, key=lambda corner: corner[1])
        rows = np.arange(np.ceil(y0), np.ceil(y1))
        if rows.size:
            found.append(rows * width + np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)))
    # Clipped, because the kernel that walks these spans checks no index.
    spans = np.sort(np.concatenate([np.empty(0), *found])).clip(0, height * width).astype(np.int64)
    if (spans[1::2] > spans[::2]).any():
        return spans
    # A zone that misses every pixel centre reads the pixel under it.
    column, row = np.clip(np.round(corners.mean(axis=0)), 0, (width - 1, height - 1)).astype(np.int64)
    return np.array([row * width + column, row * width + column + 1])
