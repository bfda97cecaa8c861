"""What the neighbourhood of a pixel looks like, as numbers that a codebook turns into a texton.

Each function samples a picture at every `step` pixels and returns (rows, columns, dimensions).
"""

from typing import cast

import cv2
import numpy as np

from textond.pipeline import simd
from textond.pipeline.arrays import F32, U8, U16
from textond.pipeline.frame import Frame
from textond.pipeline.kernel_cache import kernel
from textond.pipeline.model import Descriptor
from textond.pipeline.simd import FLOATS

ORIENTATIONS = 8
# Gradient per pixel, in grey levels, under which a patch counts as flat instead of being normalised.
FLAT_GRADIENT = 1.0
PATTERN_TOLERANCE = 3
PATTERN_NEIGHBOURS = ((-2, 0), (-1, 2), (2, 1), (2, -1), (-1, -2))  # a pentagon: (down, right)


def describe(frame: Frame, descriptor: Descriptor, shrink: int, step: int) -> F32:
    if descriptor == "filters":
        return filter_responses(frame.lab(shrink), step)
    if descriptor == "gradients":
        return gradient_histograms(frame.grey(shrink), step)
    return frame.lab(shrink * step).astype(np.float32)


def _blur(picture: F32, sigma: float) -> F32:
    taps = 2 * round(2.5 * sigma) + 1
    return cast(F32, cv2.GaussianBlur(picture, (taps, taps), sigma, borderType=cv2.BORDER_REPLICATE))


def filter_responses(lab: U8, step: int) -> F32:
    """The 17-filter bank of Winn, Criminisi and Minka, as TextonBoost uses it.

    In order: Gaussians of σ 1, 2, 4 on L, a and b; then on L, Laplacians of σ 1, 2, 4, 8 and x and y
    derivatives of σ 2, 4. Each blur starts from the last one, and all but the first run on the samples.
    """
    fine = _blur(lab.astype(np.float32), 1.0)
    middle = _blur(_sample(fine, step), 3**0.5 / step)
    wide = _blur(middle, 12**0.5 / step)
    widest = _blur(cast(F32, cv2.extractChannel(wide, 0)), 48**0.5 / step)
    return _differentiate(fine, middle, wide, widest, step)


@kernel
def _sample(picture: F32, step: int) -> F32:
    rows, columns = -(-picture.shape[0] // step), -(-picture.shape[1] // step)
    out = np.empty((rows, columns, 3), np.float32)
    for y in range(rows):
        for x in range(columns):
            for channel in range(3):
                out[y, x, channel] = picture[y * step, np.uint32(x * step), channel]
    return out


@kernel
def _differentiate(fine: F32, middle: F32, wide: F32, widest: F32, step: int) -> F32:
    rows, columns = widest.shape
    out = np.empty((rows, columns, 17), np.float32)
    four = np.float32(4)
    for y in range(rows):
        up, down = np.uint32(max(y - 1, 0)), np.uint32(min(y + 1, rows - 1))
        fy = np.uint32(y * step)
        above, below = np.uint32(max(y * step - 1, 0)), np.uint32(min(y * step + 1, fine.shape[0] - 1))
        for x in range(columns):
            left, right = np.uint32(max(x - 1, 0)), np.uint32(min(x + 1, columns - 1))
            fx = np.uint32(x * step)
            before, after = np.uint32(max(x * step - 1, 0)), np.uint32(min(x * step + 1, fine.shape[1] - 1))
            for channel in range(3):
                out[y, x, channel] = fine[fy, fx, channel]
                out[y, x, 3 + channel] = middle[y, x, channel]
                out[y, x, 6 + channel] = wide[y, x, channel]
            around = fine[above, fx, 0] + fine[below, fx, 0] + fine[fy, before, 0] + fine[fy, after, 0]
            out[y, x, 9] = around - four * fine[fy, fx, 0]
            around = middle[up, x, 0] + middle[down, x, 0] + middle[y, left, 0] + middle[y, right, 0]
            out[y, x, 10] = around - four * middle[y, x, 0]
            around = wide[up, x, 0] + wide[down, x, 0] + wide[y, left, 0] + wide[y, right, 0]
            out[y, x, 11] = around - four * wide[y, x, 0]
            around = widest[up, x] + widest[down, x] + widest[y, left] + widest[y, right]
            out[y, x, 12] = around - four * widest[y, x]
            out[y, x, 13] = middle[y, right, 0] - middle[y, left, 0]
            out[y, x, 14] = middle[down, x, 0] - middle[up, x, 0]
            out[y, x, 15] = wide[y, right, 0] - wide[y, left, 0]
            out[y, x, 16] = wide[down, x, 0] - wide[up, x, 0]
    return out


def gradient_histograms(grey: U8, step: int) -> F32:
    """Gradient directions in 3x3 blocks of `step` pixels: the square roots of their shares."""
    # The right-hand margin lets the last block and the last vector read past the picture.
    bordered = cv2.copyMakeBorder(grey, 1, step, 1, step + FLOATS, cv2.BORDER_REPLICATE)
    rows, columns = -(-grey.shape[0] // step), -(-grey.shape[1] // step)
    return _gather_blocks(_bin_gradients(cast(U8, bordered), rows, columns, step), step)


@kernel
def _bin_gradients(grey: U8, rows: int, columns: int, step: int) -> F32:
    """(rows, columns, orientations): each gradient, split between the two directions nearest to it."""
    pitch = grey.shape[1]
    span = -(-columns * step // FLOATS) * FLOATS
    sums = np.empty((ORIENTATIONS, span), np.float32)
    out = np.empty((rows, columns, ORIENTATIONS), np.float32)
    for row in range(rows):
        sums[:] = 0
        for y in range(row * step, row * step + step):
            for x in range(0, span, FLOATS):
                centre = (y + 1) * pitch + x + 1
                dx = simd.to_float(simd.load(grey, centre + 1, FLOATS))
                dx -= simd.to_float(simd.load(grey, centre - 1, FLOATS))
                dy = simd.to_float(simd.load(grey, centre + pitch, FLOATS))
                dy -= simd.to_float(simd.load(grey, centre - pitch, FLOATS))
                # A direction's share is how far the projection on it exceeds that at 45 degrees.
                floor = simd.sqrt(dx * dx + dy * dy) * 0.70710678
                for axis, along in enumerate((dx, (dx + dy) * 0.70710678, dy, (dy - dx) * 0.70710678)):
                    ahead, behind = axis * span + x, (axis + 4) * span + x
                    share = simd.maximum(along - floor, 0.0)
                    simd.store(sums, ahead, simd.load(sums, ahead, FLOATS) + share)
                    share = simd.maximum(along * -1.0 - floor, 0.0)
                    simd.store(sums, behind, simd.load(sums, behind, FLOATS) + share)
        for column in range(columns):
            for direction in range(ORIENTATIONS):
                at = direction * span + column * step
                if step == 4:
                    out[row, column, direction] = simd.total(simd.load(sums, at, 4))
                else:
                    out[row, column, direction] = sums[direction, column * step : column * step + step].sum()
    return out


@kernel
def _gather_blocks(histograms: F32, step: int) -> F32:
    rows, columns, _ = histograms.shape
    mass = np.empty((rows, columns), np.float32)
    roots = np.empty_like(histograms)
    for y in range(rows):
        for x in range(columns):
            at = (y * columns + x) * ORIENTATIONS
            histogram = simd.load(histograms, at, ORIENTATIONS)
            mass[y, x] = simd.total(histogram)
            simd.store(roots, at, simd.sqrt(histogram))
    out = np.empty((rows, columns, 9 * ORIENTATIONS), np.float32)
    for y in range(rows):
        near_rows = (np.uint32(max(y - 1, 0)), np.uint32(y), np.uint32(min(y + 1, rows - 1)))
        for x in range(columns):
            near_columns = (np.uint32(max(x - 1, 0)), np.uint32(x), np.uint32(min(x + 1, columns - 1)))
            whole = np.float32(FLAT_GRADIENT * 9 * step * step)
            for row in near_rows:
                for column in near_columns:
                    whole += mass[row, column]
            scale = np.float32(1) / np.sqrt(whole)
            at = (y * columns + x) * 9 * ORIENTATIONS
            for row in near_rows:
                for column in near_columns:
                    block = simd.load(roots, (row * columns + column) * ORIENTATIONS, ORIENTATIONS)
                    simd.store(out, at, block * scale)
                    at += ORIENTATIONS
    return out


def ternary_patterns(grey: U8, step: int) -> U16:
    """(rows, columns) of words: whether each of five neighbours is darker, alike or lighter."""
    bordered = cv2.copyMakeBorder(grey, 2, 2, 2, 2, cv2.BORDER_REPLICATE)
    return _ternary_patterns(cast(U8, bordered), step)


@kernel
def _ternary_patterns(grey: U8, step: int) -> U16:
    height, width = grey.shape[0] - 4, grey.shape[1] - 4
    out = np.empty((-(-height // step), -(-width // step)), np.uint16)
    words = np.empty(width, np.uint8)
    for row in range(out.shape[0]):
        # A whole row in vectors is quicker than every second pixel one by one.
        y = row * step + 2
        centre = grey[y, 2:]
        words[:] = 0
        for down, right in PATTERN_NEIGHBOURS:
            neighbour = grey[y + down, 2 + right :]
            for x in range(width):
                difference = np.int16(np.int16(neighbour[x]) - np.int16(centre[x]))
                words[x] = (
                    words[x] * 3 + (difference > PATTERN_TOLERANCE) + (difference >= -PATTERN_TOLERANCE)
                )
        for column in range(out.shape[1]):
            out[row, column] = words[np.uint32(column * step)]
    return out
