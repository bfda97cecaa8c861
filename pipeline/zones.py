"""How much of a label map, or of a polygon on it, each class covers."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import I64, NO_LABEL, U8

# Corners as (x, y), from (0, 0) at the top left of the frame to (1, 1) at the bottom right.
Polygon = tuple[tuple[float, float], ...]


class Shares(NamedTuple):
    """Fractions of an area, which sum to 1."""

    classes: list[float]
    unknown: float


def measure(labels: U8, n_classes: int, zones: Mapping[str, Polygon]) -> tuple[Shares, dict[str, Shares]]:
    """Return the shares of the whole of `labels` (height, width) and those of each zone.

    A pixel belongs to a zone if its centre does, so zones that share an edge share no pixel.
    """
    # Label maps are mostly long runs, and counting runs is many times faster than counting pixels.
    flat = labels.ravel()
    runs = np.concatenate(([0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]))
    whole = _shares(flat[runs[:-1]], runs[1:] - runs[:-1], n_classes)
    by_zone = {}
    for name, polygon in zones.items():
        crossings = _crossings(polygon, *labels.shape)
        cuts = np.sort(np.concatenate((runs, crossings)), kind="stable")
        inside = np.flatnonzero(np.searchsorted(crossings, cuts[:-1], side="right") & 1)
        by_zone[name] = _shares(flat[cuts[inside]], cuts[inside + 1] - cuts[inside], n_classes)
    return whole, by_zone


def _shares(run_labels: U8, run_lengths: I64, n_classes: int) -> Shares:
    pixels = np.bincount(run_labels, run_lengths, NO_LABEL + 1)
    shares = pixels / pixels.sum()
    return Shares(shares[:n_classes].tolist(), float(shares[NO_LABEL]))


@lru_cache(maxsize=512)
def _crossings(polygon: Polygon, height: int, width: int) -> I64:
    """Sorted flat pixel indices at which a row-major scan enters and leaves the polygon, in turn."""
    corners = np.array(polygon) * (width, height) - 0.5  # pixel centres are now whole numbers
    found = []
    for edge in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        (x0, y0), (x1, y1) = sorted(edge, key=lambda corner: corner[1])
        rows = np.arange(np.ceil(y0), np.ceil(y1))
        if rows.size:
            found.append(rows * width + np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)))
    crossings = np.sort(np.concatenate([np.empty(0), *found])).astype(np.int64)
    if (crossings[1::2] > crossings[::2]).any():
        return crossings
    # A zone that misses every pixel centre reads the pixel under it.
    column, row = np.clip(np.round(corners.mean(axis=0)), 0, (width - 1, height - 1)).astype(np.int64)
    return np.array([row * width + column, row * width + column + 1])
