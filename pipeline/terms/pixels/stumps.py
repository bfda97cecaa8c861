"""Pixel stumps: table look-ups on a pixel's own features, which shift its lead of one class over another."""

from typing import Any

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import PIXEL_FEATURES, PIXEL_LEVELS, PixelStumps
from textond.pipeline.terms.pixels.features import describe_run, pixel_planes

REACH = 5.0  # pixel stumps are not asked where a cell's label leads by more than this


@inlined
def levels_of(values: Any, lowest: float, scale: float) -> Any:
    """The columns in a feature's table for a vector of its values."""
    return simd.to_int(simd.minimum(simd.maximum((values - lowest) * scale, 0.0), PIXEL_LEVELS - 1.0))


def add_votes(stumps: PixelStumps, frame: Frame, labels: U8, rivals: U8, leads: F32) -> None:
    """Add to each pixel's lead the votes for its cell's label less those for the cell's rival.

    `leads` has a vector's width to spare after each row.
    """
    tables = stumps.tables * np.float32(stumps.weight)
    _add_votes(pixel_planes(frame.bgr), stumps.lowest, stumps.scales, tables, labels, rivals, leads)


@inlined
def _lead_of(label: int, rival: int, tables: F32, levels: Any) -> Any:
    """The votes for one class less those for another. A feature's table is two vectors long."""
    total = simd.splat(np.float32(0), FLOATS)
    for feature in range(PIXEL_FEATURES):
        own = (label * PIXEL_FEATURES + feature) * PIXEL_LEVELS
        other = (rival * PIXEL_FEATURES + feature) * PIXEL_LEVELS
        low = simd.load(tables, own, FLOATS) - simd.load(tables, other, FLOATS)
        high = simd.load(tables, own + FLOATS, FLOATS) - simd.load(tables, other + FLOATS, FLOATS)
        level = simd.load(levels, feature * FLOATS, FLOATS)
        place = level & (FLOATS - 1)
        total += simd.where(level < FLOATS, simd.pick(low, place), simd.pick(high, place))
    return total


@kernel
def _add_votes(
    planes: F32, lowest: F32, scales: F32, tables: F32, labels: U8, rivals: U8, leads: F32
) -> None:
    rows, columns = labels.shape
    delta, pitch = len(leads) // rows, leads.shape[1]
    run = np.empty((PIXEL_FEATURES, FLOATS), np.float32)
    levels = np.empty((PIXEL_FEATURES, FLOATS), np.int32)
    pairs = np.zeros(pitch, np.int32)  # of each pixel in a row of cells: label << 8 | rival, or 0 for none
    for row in range(rows):
        for column in range(columns):
            label, rival = labels[row, column], rivals[row, column]
            for x in range(column * delta, column * delta + delta):
                pairs[np.uint64(x)] = (label << 8 | rival) * (label != rival)
        for y in range(row * delta, row * delta + delta):
            for x in range(0, columns * delta, FLOATS):
                waiting = simd.load(pairs, x, FLOATS)
                if not simd.any_lane(waiting != 0):
                    continue
                describe_run(planes, y, x, run)
                for feature in range(PIXEL_FEATURES):
                    values = simd.load(run, feature * FLOATS, FLOATS)
                    simd.store(levels, feature * FLOATS, levels_of(values, lowest[feature], scales[feature]))
                lead = simd.load(leads, y * pitch + x, FLOATS)
                while simd.any_lane(waiting != 0):
                    pair = pairs[x + simd.first(waiting != 0)]
                    votes = _lead_of(pair >> 8, pair & 255, tables, levels)
                    lead = simd.where(waiting == pair, lead + votes, lead)
                    waiting = simd.where(waiting != pair, waiting, 0)
                simd.store(leads, y * pitch + x, lead)
