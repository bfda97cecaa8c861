"""The two boosters: a loss, and a rule that turns the search's sums into a stump's values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, F64, U8
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.scores import softmax
from textond.trainer.learning.stumps.search import HALF_LANES, LEVELS, best_splits


class Split(NamedTuple):
    """A filter, the level from which it fires, and each class's Newton step below and above it."""

    filter: int
    level: int
    below: F64
    above: F64


class Booster(NamedTuple):
    """What differs between softmax boosting and Joint Boosting."""

    derivatives: Callable[[F32, U8, F32, int], F32]  # of (scores, labels, weights, classes)
    choose: Callable[[F32, int, float], Split]  # of (sums, classes, l2)
    logit_scale: float  # a score times this is a log-probability
    refits: bool  # refitting would undo the sharing of values between classes


@inlined
def _new_rows(count: int, classes: int) -> tuple[F32, int]:
    half = -(-classes // HALF_LANES) * HALF_LANES
    return simd.aligned_zeros(count * 2 * half, np.float32).reshape(count, 2 * half), half


@kernel
def softmax_derivatives(scores: F32, labels: U8, weights: F32, classes: int) -> F32:
    """Of the multinomial log-loss, with the diagonal of its Hessian."""
    probabilities = softmax(scores, 1.0)
    out, half = _new_rows(len(labels), classes)
    for sample in range(len(labels)):
        for lane in range(0, half, HALF_LANES):
            chance = simd.load(probabilities, sample * scores.shape[1] + lane, HALF_LANES)
            weighted = chance * weights[sample]
            simd.store(out, 2 * half * sample + lane, weighted * -1.0)
            simd.store(out, 2 * half * sample + half + lane, weighted - weighted * chance)
        out[sample, labels[sample]] += weights[sample]
    return out


def choose_unshared(sums: F32, classes: int, l2: float) -> Split:
    """The split with the most gain, when each class takes its own Newton step."""
    gains, levels = best_splits(sums, l2)
    best = int(gains.argmax())
    above = sums[best, levels[best]].reshape(2, -1)[:, :classes].astype(np.float64)
    below = sums[best, 0].reshape(2, -1)[:, :classes] - above
    return Split(
        best, int(levels[best]), below[0] / (np.maximum(below[1], 0) + l2), above[0] / (above[1] + l2)
    )


@kernel
def joint_derivatives(scores: F32, labels: U8, weights: F32, classes: int) -> F32:
    """Of Joint Boosting's loss: the sum over classes of exp(-z H), with z 1 for the true class, else -1."""
    out, half = _new_rows(len(labels), classes)
    for sample in range(len(labels)):
        for lane in range(0, half, HALF_LANES):
            score = simd.load(scores, sample * scores.shape[1] + lane, HALF_LANES)
            loss = simd.exp(simd.maximum(simd.minimum(score, 10.0), -30.0)) * weights[sample]
            simd.store(out, 2 * half * sample + lane, loss * -1.0)
            simd.store(out, 2 * half * sample + half + lane, loss)
        label = labels[sample]
        out[sample, label] = weights[sample] * np.exp(min(-scores[sample, label], np.float32(10)))
        out[sample, half + label] = out[sample, label]
    return out


@kernel
def _greedy_sharing(whole: F32, above: F32, classes: int, l2: float, order: U8) -> tuple[float, int]:
    """Torralba's greedy search: add the class that helps most, and keep the best set on the way.

    Returns that set's gain over per-class constants, and its size; `order` starts with its members.
    """
    half = len(whole) // 2
    for label in range(classes):
        order[label] = label
    gradient = hessian = gradient_above = hessian_above = forgone = 0.0
    best_gain, best_size = -np.inf, 1
    for size in range(classes):
        step_gain, step = -np.inf, size
        for place in range(size, classes):
            label = order[place]
            high, high_hessian = gradient_above + above[label], hessian_above + above[half + label]
            low, low_hessian = gradient + whole[label] - high, hessian + whole[half + label] - high_hessian
            gain = high * high / (high_hessian + l2) + low * low / (max(low_hessian, 0.0) + l2)
            gain -= forgone + whole[label] ** 2 / (whole[half + label] + l2)
            if gain > step_gain:
                step_gain, step = gain, place
        label = order[step]
        order[step], order[size] = order[size], label
        gradient, hessian = gradient + whole[label], hessian + whole[half + label]
        gradient_above, hessian_above = gradient_above + above[label], hessian_above + above[half + label]
        forgone += whole[label] ** 2 / (whole[half + label] + l2)
        if step_gain > best_gain:
            best_gain, best_size = step_gain, size + 1
    return best_gain, best_size


@kernel
def _best_shared(sums: F32, classes: int, l2: float) -> tuple[int, int, U8]:
    order = np.empty(classes, np.uint8)
    best_gain, best = -np.inf, (0, 1, order[:0].copy())
    for index in range(len(sums)):
        for level in range(1, LEVELS):
            gain, size = _greedy_sharing(sums[index, 0], sums[index, level], classes, l2, order)
            if gain > best_gain:
                best_gain, best = gain, (index, level, order[:size].copy())
            if not sums[index, level].any():
                break
    return best


def choose_shared(sums: F32, classes: int, l2: float) -> Split:
    """Eq. 9: the sharing classes get b below the threshold and a + b above; each other class, a constant."""
    index, level, sharing = _best_shared(sums, classes, l2)
    whole = sums[index, 0].reshape(2, -1)[:, :classes].astype(np.float64)
    high = sums[index, level].reshape(2, -1)[:, sharing].sum(axis=1, dtype=np.float64)
    low = whole[:, sharing].sum(axis=1) - high
    below = whole[0] / (whole[1] + l2)
    above = below.copy()
    below[sharing], above[sharing] = low[0] / (max(low[1], 0) + l2), high[0] / (high[1] + l2)
    return Split(index, level, below, above)


BOOSTERS = {
    "softmax": Booster(softmax_derivatives, choose_unshared, 1.0, refits=True),
    "joint": Booster(joint_derivatives, choose_shared, 2.0, refits=False),
}
