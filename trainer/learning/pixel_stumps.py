"""Learns the pixel stumps: boosting on single pixels' features, starting from the cells' scores."""

from collections.abc import Sequence

import numpy as np

from textond.pipeline.arrays import F32, I32, U8
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import PIXEL_FEATURES, PIXEL_LEVELS, PixelStumps, Term
from textond.pipeline.scores import IMPOSSIBLE, pad_classes, softmax
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.pixels.features import describe_pixels, pixel_planes
from textond.pipeline.terms.pixels.stumps import REACH, levels_of
from textond.pipeline.terms.scorers import SCORERS
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.sampling import sample_grid

_PIXELS = 80_000
_SWEEPS = 5  # over the features
_SHRINKAGE = 0.35
_L2 = 20.0
_SMOOTHING = np.array([0.25, 0.5, 0.25], np.float32)  # between neighbouring levels


class PixelStumpLearner:
    """Each round fits every level of one feature at once, which is a sum of stumps on that feature."""

    kind = "detail"

    def learn(self, lesson: Lesson, share: float, earlier: Sequence[Term]) -> PixelStumps:
        features, scores, labels = _draw(lesson, [term for term in earlier if term.kind != "location"])
        lowest, highest = np.quantile(features, [0.01, 0.99], axis=0).astype(np.float32)
        scales = (PIXEL_LEVELS / np.maximum(highest - lowest, 1e-3)).astype(np.float32)
        best_two = np.sort(scores, axis=1)[:, -2:]
        asked = best_two[:, 1] - best_two[:, 0] < REACH + 1  # as in use
        levels, labels = _levels(features[asked], lowest, scales), labels[asked]
        scores = pad_classes(scores[asked], IMPOSSIBLE)
        tables = np.zeros((PIXEL_FEATURES, PIXEL_LEVELS, lesson.classes), np.float32)
        for _ in lesson.steps("Detail", 0, _SWEEPS):
            for table, own in zip(tables, levels, strict=True):
                sums = _sums_by_level(own, softmax(scores, 1.0), labels, lesson.classes)
                gradient, hessian = np.apply_along_axis(np.convolve, 1, sums, _SMOOTHING, "same")
                step = (_SHRINKAGE * gradient / (hessian + _L2)).astype(np.float32)
                table += step
                scores += pad_classes(step)[own]
        return PixelStumps(lowest=lowest, scales=scales, tables=tables.transpose(2, 0, 1))


def _draw(lesson: Lesson, terms: Sequence[Term]) -> tuple[F32, F32, U8]:
    """Pixels' features, the terms' mean scores there, and their labels."""
    count = min(64, lesson.options.pool_pictures // 2)
    each = min(_PIXELS // count, 1500)
    features = np.empty((count * each, PIXEL_FEATURES), np.float32)
    scores = np.zeros((count * each, lesson.classes), np.float32)
    scorers = [(term.weight / len(terms), SCORERS[term.kind](term)) for term in terms]

    def fill(rows: slice, picture: Picture, pixels: I32) -> None:
        frame = picture.frame(lesson.options.delta)
        features[rows] = describe_pixels(pixel_planes(frame.bgr), pixels)
        for weight, scorer in scorers:
            cells = scorer.score(frame, Stopwatch()).scores[..., : lesson.classes]
            scores[rows] += weight * sample_grid(cells, pixels, frame.bgr.shape[:2])

    return features, scores, lesson.visit(count, each, lesson.rng("detail"), fill)


@kernel
def _levels(features: F32, lowest: F32, scales: F32) -> I32:
    """(PIXEL_FEATURES, samples)."""
    count = len(features)
    values = np.zeros(count + FLOATS, np.float32)
    levels = np.empty(PIXEL_FEATURES * count + FLOATS, np.int32)
    for feature in range(PIXEL_FEATURES):
        for sample in range(count):
            values[sample] = features[sample, feature]
        for at in range(0, count, FLOATS):
            found = levels_of(simd.load(values, at, FLOATS), lowest[feature], scales[feature])
            simd.store(levels, feature * count + at, found)
    return levels[:-FLOATS].reshape(PIXEL_FEATURES, count)


@kernel
def _sums_by_level(levels: I32, chances: F32, labels: U8, classes: int) -> F32:
    """(2, PIXEL_LEVELS, classes): the negative gradient of the log-loss, and its Hessian's diagonal."""
    sums = np.zeros((2, PIXEL_LEVELS, classes), np.float32)
    for sample, level in enumerate(levels):
        sums[0, level, labels[sample]] += 1
        for label in range(classes):
            chance = chances[sample, label]
            sums[0, level, label] -= chance
            sums[1, level, label] += chance - chance * chance
    return sums
