"""Labels of pixels from scores: those of the cells, interpolated, plus any evidence from single pixels.

The CRF has its say through the cells' scores, in which each cell's label is made to lead.
"""

from typing import Any

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.interpolation import linear, neighbours
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import PixelStumps
from textond.pipeline.scores import IMPOSSIBLE
from textond.pipeline.terms.evidence import PixelScores
from textond.pipeline.terms.pixels import stumps as pixel_stumps

_NO_VOTES = np.empty((0, 0), np.float32)


@inlined
def _best_other(scores: F32, start: int, depth: int, label: int) -> Any:
    """The highest of a cell's scores but that of `label`."""
    others = simd.splat(np.float32(IMPOSSIBLE), FLOATS)
    for lane in range(0, depth, FLOATS):
        own = simd.load(scores, start + lane, FLOATS)
        others = simd.maximum(others, simd.where(simd.lane_numbers() != label - lane, own, IMPOSSIBLE))
    return simd.largest(others)


@kernel
def with_labels_leading(scores: F32, labels: U8, least_lead: float) -> tuple[F32, F32]:
    """A copy of the scores in which each cell's label is at least `least_lead` ahead; and by how much."""
    rows, columns, depth = scores.shape
    out, leads = np.empty_like(scores), np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            label, at = labels[row, column], (row * columns + column) * depth
            for lane in range(at, at + depth, FLOATS):
                simd.store(out, lane, simd.load(scores, lane, FLOATS))
            other = _best_other(scores, at, depth, int(label))
            own = max(scores[row, column, label], other + np.float32(least_lead))
            out[row, column, label], leads[row, column] = own, own - other
    return out, leads


def label_from_cells(
    frame: Frame, scores: F32, labels: U8, least_lead: float, stumps: list[PixelStumps]
) -> U8:
    """Class ids for the padded frame: in each cell, its label or the strongest rival around it."""
    scores, leads = with_labels_leading(scores, labels, least_lead)
    rivals, votes = _find_rivals(scores, leads, labels, pixel_stumps.REACH if stumps else 0.0), _NO_VOTES
    if stumps and (rivals != labels).any():
        votes = np.zeros((len(frame.bgr), frame.bgr.shape[1] + FLOATS), np.float32)
        for term in stumps:
            pixel_stumps.add_votes(term, frame, labels, rivals, votes)
    return _choose_pixels(scores, labels, rivals, votes, frame.delta)


@kernel
def _find_rivals(scores: F32, leads: F32, labels: U8, reach: float) -> U8:
    """The class that comes closest to each cell's label in the 3x3 cells around; out of reach, the label."""
    rows, columns, depth = scores.shape
    rivals = np.empty((rows, columns), np.uint8)
    # Most cells lie among others that have the same label by a safe lead.
    safe = np.empty(columns + 2, np.int16)  # for each column of three cells, that label or -1
    for row in range(rows):
        up, down = max(row - 1, 0), min(row + 1, rows - 1)
        for x in range(columns):
            alike = (labels[up, x] == labels[row, x]) & (labels[down, x] == labels[row, x])
            ahead = min(leads[up, x], leads[row, x], leads[down, x]) >= reach
            safe[x + 1], rivals[row, x] = labels[row, x] if alike & ahead else -1, labels[row, x]
        safe[0], safe[-1] = safe[1], safe[-2]
        for column in range(columns):
            label, closest = np.int64(labels[row, column]), np.float32(-reach)
            if (safe[column] == label) & (safe[column + 1] == label) & (safe[column + 2] == label):
                continue
            for lane in range(0, depth, FLOATS):
                gap = simd.splat(np.float32(IMPOSSIBLE), FLOATS)
                for y in (up, row, down):
                    for x in (max(column - 1, 0), column, min(column + 1, columns - 1)):
                        own = simd.load(scores, (y * columns + x) * depth + lane, FLOATS)
                        gap = simd.maximum(gap, own - scores[np.uint64(y), np.uint64(x), np.uint64(label)])
                gap = simd.where(simd.lane_numbers() != label - lane, gap, IMPOSSIBLE)
                if simd.largest(gap) > closest:
                    closest = simd.largest(gap)
                    rivals[row, column] = lane + simd.first(gap == closest)
    return rivals


@inlined
def _lead_along(scores: F32, y: int, column: int, label: int, rival: int, weights: Any) -> Any:
    """The label's score less the rival's in one row of cells, interpolated across a cell's pixels."""
    row, middle = scores[np.uint64(y)], np.uint64(column)
    left, right = np.uint64(max(column - 1, 0)), np.uint64(min(column + 1, len(row) - 1))
    lead = weights[0] * (row[left, label] - row[left, rival])
    lead += weights[1] * (row[middle, label] - row[middle, rival])
    return lead + weights[2] * (row[right, label] - row[right, rival])


@kernel
def _choose_pixels(scores: F32, labels: U8, rivals: U8, votes: F32, delta: int) -> U8:
    """Each pixel takes its cell's rival where the interpolated scores, plus any `votes`, put that ahead."""
    rows, columns = labels.shape
    height, width = rows * delta, columns * delta
    pixels = np.empty((height, width), np.uint8)
    lines = np.empty((delta, width + 2 * FLOATS), np.uint8)  # a cell's last vector runs on into the next
    # Of the cell before, the cell itself and the next, at each pixel along a cell's side.
    weights = np.zeros((3, 2 * FLOATS), np.float32)
    for offset in range(delta):
        before, after, share = neighbours(delta + offset, 3 * delta, 3, False)
        weights[before, offset], weights[after, offset] = 1 - share, share
    for row in range(rows):
        for column in range(columns):
            label, rival = labels[row, column], rivals[row, column]
            for lane in range(0, delta, FLOATS):
                x = column * delta + lane
                if rival == label:
                    for y in range(delta):
                        simd.store(lines, y * lines.shape[1] + x, simd.splat(label, FLOATS))
                    continue
                along = (
                    simd.load(weights, lane, FLOATS),
                    simd.load(weights, 2 * FLOATS + lane, FLOATS),
                    simd.load(weights, 4 * FLOATS + lane, FLOATS),
                )
                upper = _lead_along(scores, max(row - 1, 0), column, label, rival, along)
                middle = _lead_along(scores, row, column, label, rival, along)
                lower = _lead_along(scores, min(row + 1, rows - 1), column, label, rival, along)
                for y in range(delta):
                    lead = upper * weights[0, y] + middle * weights[1, y] + lower * weights[2, y]
                    if votes.size:
                        lead += simd.load(votes, (row * delta + y) * votes.shape[1] + x, FLOATS)
                    chosen = simd.where(lead < 0.0, simd.splat(rival, FLOATS), label)
                    simd.store(lines, y * lines.shape[1] + x, chosen)
        for y in range(delta):
            source, target = lines[y], pixels[row * delta + y]
            for x in range(width):
                target[x] = source[x]
    return pixels


def label_from_pixels(pixels: PixelScores, weight: float, offsets: F32) -> tuple[U8, F32]:
    """Each pixel's better class once the cells' `offsets` are added to its own scores, and by how much."""
    return _decide(pixels.first, pixels.second, pixels.lead, weight, offsets)


@kernel
def _decide(first: U8, second: U8, lead: F32, weight: float, offsets: F32) -> tuple[U8, F32]:
    height, width = lead.shape
    rows, columns, depth = offsets.shape
    labels, leads = np.empty_like(first), np.empty_like(lead)
    brackets = [neighbours(x, width, columns, False) for x in range(width)]
    line = np.empty((columns, depth), np.float32)
    for y in range(height):
        upper, lower, down = neighbours(y, height, rows, False)
        for at in range(0, line.size, FLOATS):
            above = simd.load(offsets, upper * line.size + at, FLOATS)
            simd.store(line, at, linear(above, simd.load(offsets, lower * line.size + at, FLOATS), down))
        for x in range(width):
            one, other = first[y, x], second[y, x]
            left, right, across = brackets[x]
            shift = linear(line[left, one] - line[left, other], line[right, one] - line[right, other], across)
            total = lead[y, x] * np.float32(weight) + shift
            labels[y, x], leads[y, x] = one if total >= 0 else other, abs(total)
    return labels, leads
