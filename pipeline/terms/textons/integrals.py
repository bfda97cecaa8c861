"""The integral image of one texton at a time, on the grid, built where it is about to be used.

Counts are uint16 and may wrap: a rectangle's count is right as long as it fits, which the
model's checks ensure. Only rows in which the texton occurs are written; `row_starts` sends
every other row to the last written one above it.
"""

import numpy as np

from textond.pipeline.arrays import I32, U16
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined

LANES = simd.SHORTS
_STEP = np.repeat(np.array([0, 1], np.uint16), LANES)


@inlined
def new_integral(rows: int, columns: int) -> tuple[U16, I32]:
    """Room for an integral image. Each row has a vector's width of margin on both sides."""
    pitch = (-(-columns // LANES) + 2) * LANES
    return simd.aligned_zeros((rows + 1) * pitch, np.uint16), np.zeros(rows + 1, np.int32)


@inlined
def build_integral(cells: I32, start: int, stop: int, integral: U16, row_starts: I32) -> None:
    """Make integral[row_starts[y] + x] the number of cells[start:stop] above row y and left of x."""
    pitch = len(integral) // len(row_starts)
    for y in range(len(row_starts)):
        row_starts[y] = 0
    for x in range(0, pitch - LANES, LANES):
        counts = simd.splat(np.uint16(0), LANES)
        for index in range(start, stop):
            cell = cells[np.uint64(index)]
            row, column = (cell >> 16) + 1, cell & 0xFFFF
            counts += simd.load(_STEP, min(max(x - column + LANES - 1, 0), LANES), LANES)
            simd.store(integral, row * pitch + LANES + x, counts)
            row_starts[np.uint64(row)] = row * pitch + LANES
    last = np.int32(LANES)
    for y in range(len(row_starts)):
        last = max(last, row_starts[y])
        row_starts[y] = last


@inlined
def row_start(row_starts: I32, y: int) -> int:
    """Where row y starts; rows outside the grid repeat the nearest one."""
    return np.int64(row_starts[np.uint64(min(max(y, 0), len(row_starts) - 1))])  # type: ignore[return-value]
