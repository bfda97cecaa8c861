"""How unsure the model is of each label that it has given."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.crf.inference import Labels, Unaries
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.scores import confidence_of, softmax


class Prediction(NamedTuple):
    """A frame's labels at working size, and the model's own opinion of them."""

    labels: U8
    doubt: F32  # (rows, columns): the chance that a pixel of the cell is wrong
    confidence: Callable[[], U8]  # 0 to 255 for each pixel; computed only on request


def weigh_labels(frame: Frame, unaries: Unaries, labels: Labels, sharpness: float) -> Prediction:
    """Turn scores into probabilities of the labels. `sharpness` calibrates them."""
    teacher = unaries.teacher[1] if unaries.teacher else None
    if teacher and teacher.pixels and labels.leads is not None:
        both = teacher.pixels.both[: frame.height, : frame.width]
        chances = both / (1 + np.exp(np.float32(-sharpness) * labels.leads))
        doubt = 1 - _cell_means(chances, frame.rows, frame.columns, frame.delta)
        return Prediction(labels.pixels, doubt, lambda: np.rint(255 * chances).astype(np.uint8))

    def confidence() -> U8:
        return confidence_of(labels.pixels, softmax(unaries.scores, sharpness), frame.delta)

    return Prediction(labels.pixels, _cell_doubt(unaries.scores, labels.cells, sharpness), confidence)


@kernel
def _cell_doubt(scores: F32, cells: U8, sharpness: float) -> F32:
    """One less the probability of each cell's label."""
    rows, columns, depth = scores.shape
    doubt = np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            own, odds = scores[row, column, cells[row, column]], simd.splat(np.float32(0), FLOATS)
            for lane in range(0, depth, FLOATS):
                ahead = (simd.load(scores, (row * columns + column) * depth + lane, FLOATS) - own) * sharpness
                odds += simd.exp(simd.minimum(ahead, 30.0))
            doubt[row, column] = max(np.float32(1) - np.float32(1) / simd.total(odds), np.float32(0))
    return doubt


@kernel
def _cell_means(values: F32, rows: int, columns: int, delta: int) -> F32:
    means = np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            means[row, column] = values[
                row * delta : row * delta + delta, column * delta : column * delta + delta
            ].mean()
    return means
