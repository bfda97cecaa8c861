"""Corrects the stumps by what the teacher last said, colour by colour.

This is boosting, continued live: Newton steps on the log-loss against the teacher's probabilities, with one
leaf for each box of colour space. Where the two agree, it changes nothing.
"""

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.scores import softmax

_SIDE = 8  # boxes along each channel
_STEPS = 4
_LONGEST_STEP = 1.0
_L2 = 4.0  # in cells


class ColourCorrection:
    """Fitted to one key frame's scores: the student's, and those with the teacher."""

    def __init__(self, frame: Frame, student: F32, taught: F32) -> None:
        self._table = np.zeros((_SIDE**3, student.shape[2]), np.float32)
        target = softmax(taught, 1.0)
        for _ in range(_STEPS):
            self(frame, corrected := student.copy())
            gradients, hessians = _sums_by_colour(frame.cell_colours, softmax(corrected, 1.0), target)
            self._table -= np.clip(gradients / (2 * hessians + _L2), -_LONGEST_STEP, _LONGEST_STEP)

    def __call__(self, frame: Frame, scores: F32) -> None:
        """Add the correction to a frame's scores."""
        _add(frame.cell_colours, self._table, scores)


@inlined
def _box(colours: U8, cell: int) -> int:
    blue, green, red = colours[cell]
    return int((blue * _SIDE >> 8) * _SIDE**2 + (green * _SIDE >> 8) * _SIDE + (red * _SIDE >> 8))


@kernel
def _sums_by_colour(colours: U8, chances: F32, target: F32) -> tuple[F32, F32]:
    depth = chances.shape[2]
    gradients, hessians = np.zeros((_SIDE**3, depth), np.float32), np.zeros((_SIDE**3, depth), np.float32)
    for cell in range(len(colours)):
        for lane in range(0, depth, FLOATS):
            at, chance = _box(colours, cell) * depth + lane, simd.load(chances, cell * depth + lane, FLOATS)
            error = chance - simd.load(target, cell * depth + lane, FLOATS)
            simd.store(gradients, at, simd.load(gradients, at, FLOATS) + error)
            simd.store(hessians, at, simd.load(hessians, at, FLOATS) + chance - chance * chance)
    return gradients, hessians


@kernel
def _add(colours: U8, table: F32, scores: F32) -> None:
    depth = scores.shape[2]
    for cell in range(len(colours)):
        for lane in range(0, depth, FLOATS):
            at, shift = cell * depth + lane, simd.load(table, _box(colours, cell) * depth + lane, FLOATS)
            simd.store(scores, at, simd.load(scores, at, FLOATS) + shift)
