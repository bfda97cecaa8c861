"""Labels of pixels from scores: those of the cells, interpolated, plus any evidence from single pixels.

The CRF has its say through the cells' scores, in which each cell's label is made to lead.
"""

import numpy as np

from textond.pipeline.arrays import F32, U8, Mask
from textond.pipeline.crf.borders import enlarge
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.interpolation import bilinear, linear, neighbours
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import PixelStumps
from textond.pipeline.scores import IMPOSSIBLE
from textond.pipeline.terms.evidence import PixelScores
from textond.pipeline.terms.pixels import stumps as pixel_stumps


@kernel
def with_labels_leading(scores: F32, labels: U8, least_lead: float) -> F32:
    """A copy of the scores in which each cell's label is at least `least_lead` ahead of the other classes."""
    rows, columns, depth = scores.shape
    out: F32 = scores.copy()
    for row in range(rows):
        for column in range(columns):
            label, at = labels[row, column], (row * columns + column) * depth
            own, out[row, column, label] = out[row, column, label], IMPOSSIBLE
            others = simd.load(out, at, FLOATS)
            for lane in range(FLOATS, depth, FLOATS):
                others = simd.maximum(others, simd.load(out, at + lane, FLOATS))
            out[row, column, label] = max(own, simd.largest(others) + least_lead)
    return out


def label_from_cells(
    frame: Frame, scores: F32, labels: U8, stumps: list[PixelStumps], wanted: Mask | None
) -> U8:
    """Class ids for the padded frame: in each cell, its label or the strongest rival around it.

    Outside `wanted`, if that is given, pixels take their cell's label.
    """
    rivals, open_cells = _find_rivals(scores, labels, pixel_stumps.REACH if stumps else 0.0)
    if wanted is not None:
        open_cells &= wanted
    pixels = enlarge(labels, frame.delta)
    if not open_cells.any():
        return pixels
    leads = _interpolate_leads(scores, labels, rivals, open_cells, frame.delta)
    for term in stumps:
        pixel_stumps.add_votes(term, frame, open_cells, labels, rivals, leads, nearby_only=wanted is not None)
    _yield_to_rivals(leads, rivals, open_cells, pixels)
    return pixels


@kernel
def _find_rivals(scores: F32, labels: U8, reach: float) -> tuple[U8, Mask]:
    """The class that comes closest to each cell's label in the 3x3 cells around, and if within reach."""
    rows, columns, depth = scores.shape
    rivals, open_cells = np.zeros((rows, columns), np.uint8), np.zeros((rows, columns), np.bool_)
    gaps = np.empty(depth, np.float32)
    for row in range(rows):
        for column in range(columns):
            label = labels[row, column]
            for lane in range(0, depth, FLOATS):
                gap = simd.splat(np.float32(IMPOSSIBLE), FLOATS)
                for y in range(max(row - 1, 0), min(row + 2, rows)):
                    for x in range(max(column - 1, 0), min(column + 2, columns)):
                        ahead = (
                            simd.load(scores, (y * columns + x) * depth + lane, FLOATS) - scores[y, x, label]
                        )
                        gap = simd.maximum(gap, ahead)
                simd.store(gaps, lane, gap)
            gaps[label], closest = IMPOSSIBLE, np.float32(-reach)
            for lane in range(0, depth, FLOATS):
                gap = simd.load(gaps, lane, FLOATS)
                if simd.largest(gap) > closest:
                    closest = simd.largest(gap)
                    rivals[row, column], open_cells[row, column] = lane + simd.first(gap == closest), True
    return rivals, open_cells


@kernel
def _interpolate_leads(scores: F32, labels: U8, rivals: U8, open_cells: Mask, delta: int) -> F32:
    """For the pixels of the open cells, the score of the cell's label less that of its rival."""
    rows, columns = labels.shape
    leads = np.empty((rows * delta, columns * delta), np.float32)
    around = np.empty((3, 3), np.float32)
    brackets = [neighbours(delta + offset, 3 * delta, 3, False) for offset in range(delta)]
    for row in range(rows):
        for column in range(columns):
            if open_cells[row, column]:
                label, rival = labels[row, column], rivals[row, column]
                for down in range(3):
                    for across in range(3):
                        y, x = (
                            min(max(row + down - 1, 0), rows - 1),
                            min(max(column + across - 1, 0), columns - 1),
                        )
                        around[down, across] = scores[y, x, label] - scores[y, x, rival]
                for y in range(delta):
                    for x in range(delta):
                        leads[row * delta + y, column * delta + x] = bilinear(
                            around, brackets[y], brackets[x]
                        )
    return leads


@kernel
def _yield_to_rivals(leads: F32, rivals: U8, open_cells: Mask, pixels: U8) -> None:
    delta = len(pixels) // len(rivals)
    for row in range(rivals.shape[0]):
        for column in range(rivals.shape[1]):
            if open_cells[row, column]:
                for y in range(row * delta, row * delta + delta):
                    for x in range(column * delta, column * delta + delta):
                        pixels[y, x] = rivals[row, column] if leads[y, x] < 0 else pixels[y, x]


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
