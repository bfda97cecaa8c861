"""Pixel stumps: table look-ups on a pixel's own features, which shift its lead of one class over another."""

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8, Mask
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import PIXEL_FEATURES, PIXEL_LEVELS, PixelStumps
from textond.pipeline.terms.pixels.features import describe_run, pixel_planes

REACH = 5.0  # pixel stumps are not asked where a cell's label leads by more than this
_CONTEXT = 32  # pixels


@inlined
def level_of(value: float, lowest: float, scale: float) -> np.uint32:
    """A feature's column in its table."""
    return np.uint32(
        np.minimum(np.maximum((value - lowest) * scale, np.float32(0)), np.float32(PIXEL_LEVELS - 1))
    )


def add_votes(
    stumps: PixelStumps,
    frame: Frame,
    open_cells: Mask,
    labels: U8,
    rivals: U8,
    leads: F32,
    nearby_only: bool = False,
) -> None:
    """In the open cells, add to each pixel's lead the votes for its cell's label less those for the rival.

    `nearby_only` filters just the part of the frame around those cells, which alters the widest blur.
    """
    top, left, bottom, right = 0, 0, *leads.shape
    if nearby_only:
        x, y, width, height = (frame.delta * side for side in cv2.boundingRect(open_cells.view(np.uint8)))
        top, left = max(y - _CONTEXT, 0), max(x - _CONTEXT, 0)
        bottom, right = min(y + height + _CONTEXT, bottom), min(x + width + _CONTEXT, right)
    planes, tables = (
        pixel_planes(frame.bgr[top:bottom, left:right]),
        stumps.tables * np.float32(stumps.weight),
    )
    window = top, left, bottom, right
    _add_votes(planes, window, stumps.lowest, stumps.scales, tables, open_cells, labels, rivals, leads)


@kernel
def _add_votes(
    planes: F32,
    window: tuple[int, int, int, int],
    lowest: F32,
    scales: F32,
    tables: F32,
    open_cells: Mask,
    labels: U8,
    rivals: U8,
    leads: F32,
) -> None:
    top, left, bottom, right = window
    height, width = leads.shape
    delta = height // len(labels)
    column_of = np.arange(width) // delta
    run = np.empty((PIXEL_FEATURES, FLOATS), np.float32)
    levels = np.empty((PIXEL_FEATURES, FLOATS), np.uint32)
    for y in range(top, bottom):
        row = y // delta
        for start in range(left, right, FLOATS):
            described = False
            for x in range(start, min(start + FLOATS, right)):
                column = column_of[x]
                if not open_cells[row, column]:
                    continue
                if not described:
                    describe_run(planes, y - top, start - left, run)
                    for feature in range(PIXEL_FEATURES):
                        low, scale = lowest[feature], scales[feature]
                        for lane in range(FLOATS):
                            levels[feature, lane] = level_of(run[feature, lane], low, scale)
                    described = True
                label, rival, votes = labels[row, column], rivals[row, column], np.float32(0)
                for feature in range(PIXEL_FEATURES):
                    level = levels[feature, np.uint64(x - start)]
                    votes += tables[label, feature, level] - tables[rival, feature, level]
                leads[y, x] += votes
