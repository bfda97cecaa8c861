"""From tokens and pixel features to each pixel's class scores."""

from typing import Any

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.interpolation import linear, neighbours
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.matrices import multiply
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import PIXEL_FEATURES, Heads
from textond.pipeline.scores import IMPOSSIBLE, pad_classes, softmax
from textond.pipeline.terms.evidence import PixelScores
from textond.pipeline.terms.network.backbone import check_magnitude
from textond.pipeline.terms.pixels.features import describe_run, pixel_planes

FEATURE_LIMIT = 3.0  # deviations; a pixel unlike any in training cannot outvote the tokens
_LEAST_PROBABILITY = 3e-4


def probe_scores(tokens: F32, probe: F32, bias: F32) -> F32:
    """The probe's log-probabilities for (..., components) tokens: bounded below, and centred on zero."""
    rows = np.ascontiguousarray(tokens, np.float32).reshape(-1, tokens.shape[-1])
    chances = softmax(multiply(rows, pad_classes(probe)) + pad_classes(bias, IMPOSSIBLE), 1.0)
    scores = np.log(chances[:, : len(bias)] + np.float32(_LEAST_PROBABILITY))
    return np.reshape(scores - scores.mean(axis=1, keepdims=True), (*tokens.shape[:-1], -1))


def apply_heads(
    heads: Heads, tokens: F32, frame: Frame, planes: F32 | None = None
) -> tuple[F32, PixelScores]:
    """The log of each cell's mean class probabilities, and each pixel's two likeliest classes.

    `planes` saves filtering the frame again, for a caller that has its `pixel_planes`.
    """
    classes, hidden, share = len(heads.bias), len(heads.hidden_bias), np.float32(heads.fine_share)
    coarse = probe_scores(tokens, heads.probe, heads.probe_bias)
    inputs = np.concatenate([tokens[..., : len(heads.token_weights) - classes], coarse], axis=2)
    # Interpolation is linear, so the tokens' part of the hidden layer is computed once for each token.
    sums = multiply(inputs.reshape(-1, inputs.shape[2]), pad_classes(heads.token_weights))
    sums = sums[:, :hidden].reshape(*tokens.shape[:2], hidden) + heads.hidden_bias
    context = check_magnitude(np.concatenate([sums, (1 - share) * coarse + share * heads.bias], axis=2))
    shape = frame.bgr.shape[:2]
    pixels = PixelScores(*(np.empty(shape, kind) for kind in (np.uint8, np.uint8, np.float32, np.float32)))
    chances = _score_pixels(
        pixel_planes(frame.bgr) if planes is None else planes,
        context,
        heads.pixel_centres,
        heads.pixel_scales,
        np.ascontiguousarray(heads.pixel_weights.T),
        np.ascontiguousarray(share * heads.classifier.T),
        frame.delta,
        *pixels,
    )
    return pad_classes(np.log(chances + np.float32(_LEAST_PROBABILITY))), pixels


@inlined
def _stretch(tokens: F32, width: int, out: F32) -> None:
    """One row of (columns, channels) tokens, interpolated across into (channels, padded width)."""
    for x in range(width):
        left, right, across = neighbours(x, width, len(tokens), False)
        for channel in range(tokens.shape[1]):
            out[channel, x] = linear(tokens[left, channel], tokens[right, channel], across)


@inlined
def _between(above: F32, below: F32, channel: int, x: int, down: np.float32) -> Any:
    at = channel * above.shape[1] + x
    return linear(simd.load(above, at, FLOATS), simd.load(below, at, FLOATS), down)


@kernel
def _score_pixels(
    planes: F32,
    context: F32,
    centres: F32,
    scales: F32,
    pixel_weights: F32,
    classifier: F32,
    delta: int,
    first: U8,
    second: U8,
    lead: F32,
    both: F32,
) -> F32:
    """Fill in the `PixelScores`, and return each cell's mean probabilities. Lanes are pixels of a row."""
    height, width = lead.shape
    classes, hidden = classifier.shape
    span = -(-width // FLOATS) * FLOATS
    above, below = (
        np.zeros((hidden + classes, span), np.float32),
        np.zeros((hidden + classes, span), np.float32),
    )
    features, units = np.empty((PIXEL_FEATURES, FLOATS), np.float32), np.empty((hidden, FLOATS), np.float32)
    scores, line = np.empty((classes, FLOATS), np.float32), np.empty((4, span), np.float32)
    column_sums = np.zeros((classes, span), np.float32)
    chances = np.zeros((height // delta, width // delta, classes), np.float32)
    stretched = -1
    for y in range(height):
        upper, lower, down = neighbours(y, height, len(context), False)
        if upper != stretched:
            _stretch(context[upper], width, above)
            _stretch(context[lower], width, below)
            stretched = upper
        for x in range(0, span, FLOATS):
            describe_run(planes, y, x, features)
            for feature in range(PIXEL_FEATURES):
                value = (simd.load(features, feature * FLOATS, FLOATS) - centres[feature]) * scales[feature]
                value = simd.minimum(value, FEATURE_LIMIT)
                simd.store(features, feature * FLOATS, simd.maximum(value, -FEATURE_LIMIT))
            for unit in range(0, hidden, 4):  # four at once hide the latency of the multiply-adds
                a, b = _between(above, below, unit, x, down), _between(above, below, unit + 1, x, down)
                c, d = _between(above, below, unit + 2, x, down), _between(above, below, unit + 3, x, down)
                for feature in range(PIXEL_FEATURES):
                    value = simd.load(features, feature * FLOATS, FLOATS)
                    a, b = (
                        a + value * pixel_weights[unit, feature],
                        b + value * pixel_weights[unit + 1, feature],
                    )
                    c += value * pixel_weights[unit + 2, feature]
                    d += value * pixel_weights[unit + 3, feature]
                for offset, total in enumerate((a, b, c, d)):
                    simd.store(units, (unit + offset) * FLOATS, simd.maximum(total, 0.0))
            best = next_best = simd.splat(np.float32(IMPOSSIBLE), FLOATS)
            winner = runner_up = simd.splat(np.float32(0), FLOATS)
            for label in range(classes):
                score = _between(above, below, hidden + label, x, down)
                for unit in range(hidden):
                    score += simd.load(units, unit * FLOATS, FLOATS) * classifier[label, unit]
                simd.store(scores, label * FLOATS, score)
                own = simd.splat(np.float32(label), FLOATS)
                runner_up = simd.where(score > best, winner, simd.where(score > next_best, own, runner_up))
                next_best = simd.where(score > best, best, simd.maximum(score, next_best))
                winner, best = simd.where(score > best, own, winner), simd.maximum(score, best)
            mass = simd.splat(np.float32(0), FLOATS)
            for label in range(classes):
                odds = simd.exp(simd.maximum(simd.load(scores, label * FLOATS, FLOATS) - best, -30.0))
                simd.store(scores, label * FLOATS, odds)
                mass += odds
            for label in range(classes):
                chance = simd.load(scores, label * FLOATS, FLOATS) / mass
                simd.store(
                    column_sums, label * span + x, simd.load(column_sums, label * span + x, FLOATS) + chance
                )
            simd.store(line, x, winner)
            simd.store(line, span + x, runner_up)
            simd.store(line, 2 * span + x, best - next_best)
            simd.store(line, 3 * span + x, (simd.exp(next_best - best) + 1.0) / mass)
        for x in range(width):
            first[y, x], second[y, x] = np.uint8(line[0, x]), np.uint8(line[1, x])
            lead[y, x], both[y, x] = line[2, x], min(line[3, x], np.float32(1))
        if (y + 1) % delta == 0:
            for label in range(classes):
                for column in range(width // delta):
                    for x in range(column * delta, column * delta + delta):
                        chances[y // delta, column, label] += column_sums[label, x] / np.float32(
                            delta * delta
                        )
            column_sums[:] = 0
    return chances
