"""How much of a label map, or of a zone on it, each class covers."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from textond.pipeline.arrays import I32, I64, NO_LABEL, U8
from textond.pipeline.frame import nearest_indices
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.zones.polygons import Polygon, Shares

_LANES = 64
_WHOLE = np.array(((0, 0), (1, 0), (1, 1), (0, 1)), np.float64)
_ROUNDING = 1e-9  # pixels: an edge through a pixel's centre must not fall on either side of it by chance


def measure(
    labels: U8, n_classes: int, zones: Mapping[str, Polygon], shape: tuple[int, int] | None = None
) -> tuple[Shares, dict[str, Shares]]:
    """Return the shares of the whole of `labels` (height, width) and those of each zone.

    A pixel belongs to a zone if its centre does, so zones that share an edge share no pixel. With a
    `shape`, the shares are exactly those of the map scaled to it by nearest neighbour, which is not made.
    """
    height, width = shape or labels.shape
    rows, columns = nearest_indices(labels.shape[0], height), nearest_indices(labels.shape[1], width)
    flat = labels.ravel()

    def within(zone: NDArray[np.float64]) -> Shares:
        pixels = _count(flat, labels.shape[1], rows, columns, zone).tolist()
        if not (area := sum(pixels)):  # a zone that misses every pixel centre reads the pixel under it
            x, y = np.rint(zone.mean(axis=0) * (width, height) - 0.5).astype(int)
            pixels[labels[rows[np.clip(y, 0, height - 1)], columns[np.clip(x, 0, width - 1)]]] = area = 1
        return Shares([count / area for count in pixels[:n_classes]], pixels[NO_LABEL] / area)

    return within(_WHOLE), {name: within(np.array(zone, np.float64)) for name, zone in zones.items()}


@kernel
def _count(labels: U8, stride: int, rows: I32, columns: I32, zone: NDArray[np.float64]) -> I64:
    """The pixels of each value inside a polygon, by a scan-line fill with the even-odd rule.

    Pixel (y, x) of the scaled map has the value `labels[rows[y] * stride + columns[x]]`.
    """
    height, width, n_edges = len(rows), len(columns), len(zone)
    corners = np.empty((n_edges, 2))  # in pixels, whose centres are whole numbers
    for corner in range(n_edges):
        corners[corner, 0], corners[corner, 1] = zone[corner, 0] * width - 0.5, zone[corner, 1] * height - 0.5
    starts = np.full(stride + 1, width, np.int32)  # the first x that shows each column, or a later one
    for x in range(width - 1, -1, -1):
        starts[columns[x]] = x
    for column in range(stride - 1, -1, -1):
        starts[column] = min(starts[column], starts[column + 1])

    pixels = np.zeros(NO_LABEL + 1, np.int64)
    edges, crossings = np.empty((n_edges, 3)), np.empty(n_edges, np.int64)
    y = active = until = 0
    while y < height:
        if y >= until:
            active, until = _edges_across(corners, y, height, edges)
        repeats = 1  # between upright edges, rows that show the same row of labels are counted together
        if active == 2 and edges[0, 2] == edges[1, 2] == 0:
            while y + repeats < until and rows[y + repeats] == rows[y]:
                repeats += 1
        for edge in range(active):  # an insertion sort, as there are seldom more than four
            exact = edges[edge, 0] + (y - edges[edge, 1]) * edges[edge, 2]
            x, place = min(max(int(np.ceil(exact - _ROUNDING)), 0), width), edge
            while place > 0 and crossings[place - 1] > x:
                crossings[place] = crossings[place - 1]
                place -= 1
            crossings[place] = x
        line = rows[y] * stride
        for edge in range(0, active - 1, 2):
            x, stop = crossings[edge], crossings[edge + 1]
            while x < stop:  # label maps are mostly long runs, so it steps from run to run
                column = columns[x]
                label, run = labels[line + column], 1
                if line + column + _LANES <= len(labels):
                    run = simd.first(simd.load(labels, line + column, _LANES) != label)
                end = min(starts[min(column + run, stride)], stop)
                pixels[label] += (end - x) * repeats
                x = end
        y += repeats

    return pixels


@inlined
def _edges_across(
    corners: NDArray[np.float64], y: int, height: int, edges: NDArray[np.float64]
) -> tuple[int, int]:
    """Fill `edges` with the upper end (x, y) and the slope of each edge that crosses row `y`.

    Returns how many there are, and the next row at which that may change.
    """
    count, until = 0, height
    for corner in range(len(corners)):
        upper, lower = corner, corner - 1
        if corners[upper, 1] > corners[lower, 1]:
            upper, lower = lower, upper
        top, bottom = corners[upper, 1], corners[lower, 1]
        if top <= y < bottom:
            edges[count, 0], edges[count, 1] = corners[upper, 0], top
            edges[count, 2] = (corners[lower, 0] - corners[upper, 0]) / (bottom - top)
            count += 1
        if corners[corner, 1] > y:
            until = min(until, int(np.ceil(corners[corner, 1])))
    return count, until
