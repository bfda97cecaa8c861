"""Class scores on the grid: float32 (rows, columns, classes padded to whole vectors), higher is likelier."""

import numpy as np

from textond.pipeline.arrays import F32, I64, U8
from textond.pipeline.jit import simd
from textond.pipeline.jit.interpolation import linear, neighbours
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS

IMPOSSIBLE = -1e30  # the score in the padding lanes


def pad_classes(values: F32, fill: float = 0.0) -> F32:
    """A copy whose last axis is filled up to whole vectors."""
    classes = values.shape[-1]
    out = np.full((*values.shape[:-1], simd.padded(classes)), fill, np.float32)
    out[..., :classes] = values
    return out


@kernel
def new_scores(rows: int, columns: int, bias: F32, fill: float) -> F32:
    """A grid with `bias` in every cell, and `fill` in the padding."""
    depth = -(-len(bias) // FLOATS) * FLOATS
    cell = np.empty(depth, np.float32)
    for label in range(depth):
        cell[label] = bias[label] if label < len(bias) else fill
    scores: F32 = simd.aligned_zeros(rows * columns * depth, np.float32)
    for start in range(0, len(scores), depth):
        for lane in range(0, depth, FLOATS):
            simd.store(scores, start + lane, simd.load(cell, lane, FLOATS))
    return scores.reshape(rows, columns, depth)


@kernel
def accumulate(total: F32, scores: F32, weight: float) -> None:
    """Add `weight` times `scores` to `total`."""
    for at in range(0, total.size, FLOATS):
        simd.store(total, at, simd.load(total, at, FLOATS) + simd.load(scores, at, FLOATS) * weight)


@kernel
def resized(coarse: F32, rows: int, columns: int, corners: bool) -> F32:
    """Scores that cover the same picture at their own stride, interpolated bilinearly onto the grid."""
    height, width, depth = coarse.shape
    pitch = columns * depth
    stretched: F32 = simd.aligned_zeros(height * pitch, np.float32)
    for x in range(columns):
        left, right, share = neighbours(x, columns, width, corners)
        for y in range(height):
            for lane in range(0, depth, FLOATS):
                near = simd.load(coarse, (y * width + left) * depth + lane, FLOATS)
                far = simd.load(coarse, (y * width + right) * depth + lane, FLOATS)
                simd.store(stretched, y * pitch + x * depth + lane, linear(near, far, share))
    scores: F32 = simd.aligned_zeros(rows * pitch, np.float32)
    for y in range(rows):
        upper, lower, share = neighbours(y, rows, height, corners)
        for at in range(0, pitch, FLOATS):
            near = simd.load(stretched, upper * pitch + at, FLOATS)
            far = simd.load(stretched, lower * pitch + at, FLOATS)
            simd.store(scores, y * pitch + at, linear(near, far, share))
    return scores.reshape(rows, columns, depth)


@inlined
def _best(scores: F32, start: int, depth: int) -> tuple[np.float32, int]:
    best, winner = np.float32(IMPOSSIBLE), 0
    for lane in range(0, depth, FLOATS):
        vector = simd.load(scores, start + lane, FLOATS)
        top = simd.largest(vector)
        found = lane + simd.first(vector == top)
        best, winner = max(top, best), found if top > best else winner
    return best, winner


@kernel
def contenders(scores: F32) -> tuple[U8, F32, U8]:
    """The classes that win in some cell, commonest first; their (classes, cells) costs; each cell's winner.

    The winner is an index into that list, and its cost is zero.
    """
    depth = scores.shape[2]
    flat = scores.reshape(-1, depth)
    winners, best = np.empty(len(flat), np.uint8), np.empty(len(flat), np.float32)
    wins: I64 = np.zeros(depth, np.int64)
    for cell in range(len(flat)):
        best[cell], winners[cell] = _best(flat, cell * depth, depth)
        wins[winners[cell]] += 1
    classes, places = np.empty(depth, np.uint8), np.empty(depth, np.uint8)
    count = 0
    while count < depth and wins.max() > 0:
        classes[count] = wins.argmax()
        places[classes[count]], wins[classes[count]] = count, 0
        count += 1
    costs = np.empty((count, len(flat)), np.float32)
    for cell in range(len(flat)):
        winners[cell] = places[winners[cell]]
        for place in range(count):
            costs[place, cell] = best[cell] - flat[cell, classes[place]]
    return classes[:count], costs, winners


@kernel
def softmax(scores: F32, sharpness: float) -> F32:
    """Class probabilities along the last axis, of scores that are first multiplied by `sharpness`."""
    depth = scores.shape[-1]
    out = np.empty_like(scores)
    for start in range(0, scores.size, depth):
        best, _ = _best(scores, start, depth)
        mass = simd.splat(np.float32(0), FLOATS)
        for at in range(start, start + depth, FLOATS):
            odds = simd.exp(simd.maximum((simd.load(scores, at, FLOATS) - best) * sharpness, -30.0))
            simd.store(out, at, odds)
            mass += odds
        scale = np.float32(1) / simd.total(mass)
        for at in range(start, start + depth, FLOATS):
            simd.store(out, at, simd.load(out, at, FLOATS) * scale)
    return out


@kernel
def confidence_of(labels: U8, probabilities: F32, delta: int) -> U8:
    """For each pixel, the probability of its label in its cell, from 0 to 255."""
    out = np.empty(labels.shape, np.uint8)
    column_of = np.arange(labels.shape[1]) // delta
    for y in range(labels.shape[0]):
        row = probabilities[y // delta]
        for x in range(labels.shape[1]):
            out[y, x] = np.uint8(row[column_of[x], labels[y, x]] * np.float32(255) + np.float32(0.5))
    return out
