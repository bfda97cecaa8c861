"""What the neighbourhood of a pixel looks like, as numbers that a codebook turns into a texton.

A kind of texton samples the frame at every `stride` pixels. `places` are (n, 2) rows and
columns of that lattice, and descriptors are (n, dimensions).
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8, U16
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Textons

Describe = Callable[[U16], F32]

ORIENTATIONS = 8
# Gradient per pixel, in grey levels, under which a patch counts as flat instead of being normalised.
FLAT_GRADIENT = 1.0
PATTERN_TOLERANCE = 3
PATTERN_NEIGHBOURS = ((-2, 0), (-1, 2), (2, 1), (2, -1), (-1, -2))  # a pentagon: (down, right)


def lattice_shape(frame: Frame, kind: Textons) -> tuple[int, int]:
    """The rows and columns at which a kind of texton samples a frame."""
    return max(1, frame.bgr.shape[0] // kind.stride), max(1, frame.bgr.shape[1] // kind.stride)


def describer(frame: Frame, kind: Textons) -> Describe:
    """Filters the frame once, for descriptors at any places."""
    if kind.descriptor == "filters":
        return filter_responses(frame.lab(kind.stride), frame.grey(kind.shrink), kind.step)
    if kind.descriptor == "gradients":
        return gradient_histograms(frame.grey(kind.shrink), kind.step)
    return partial(_colours, frame.lab(kind.stride))


@kernel
def _colours(lab: U8, places: U16) -> F32:
    out = np.empty((len(places), 3), np.float32)
    for index in range(len(places)):
        for channel in range(3):
            out[index, channel] = lab[places[index, 0], places[index, 1], channel]
    return out


@cache
def _gaussian(sigma: float) -> F32:
    if sigma < 0.7:  # samples of so narrow a bell would have too little variance
        return np.array([sigma**2 / 2, 1 - sigma**2, sigma**2 / 2], np.float32)
    return cast(F32, cv2.getGaussianKernel(2 * round(2.5 * sigma) + 1, sigma, cv2.CV_32F))


def _blur(picture: F32, sigma: float) -> F32:
    return cast(
        F32, cv2.sepFilter2D(picture, -1, _gaussian(sigma), _gaussian(sigma), borderType=cv2.BORDER_REPLICATE)
    )


def filter_responses(lab: U8, grey: U8, step: int) -> Describe:
    """The 17-filter bank of Winn, Criminisi and Minka, as TextonBoost uses it.

    In order: Gaussians of σ 1, 2, 4 on L, a and b; then on L, Laplacians of σ 1, 2, 4, 8 and x and y
    derivatives of σ 2, 4. `lab` is already averaged over blocks of `step`, and each blur adds to
    the last. Only the finest Laplacian needs every pixel; it takes them from `grey`.
    """
    averaged = (step * step - 1) / 12  # the variance of a block's mean
    fine = _blur(lab.astype(np.float32), max(1 - averaged, 0.1) ** 0.5 / step)
    middle = _blur(fine, 3**0.5 / step)
    wide = _blur(middle, 12**0.5 / step)
    widest = _blur(cast(F32, cv2.extractChannel(wide, 0)), 48**0.5 / step)
    return partial(_differentiate, _blur(grey.astype(np.float32), 1.0), fine, middle, wide, widest, step)


@inlined
def _around(y: Any, x: Any, picture: F32) -> Any:
    """The rows above and below, and the columns to the left and right, kept inside the picture."""
    up, down = np.uint32(max(y - 1, 0)), np.uint32(min(y + 1, picture.shape[0] - 1))
    return up, down, np.uint32(max(x - 1, 0)), np.uint32(min(x + 1, picture.shape[1] - 1))


@kernel
def _differentiate(grey: F32, fine: F32, middle: F32, wide: F32, widest: F32, step: int, places: U16) -> F32:
    out = np.empty((len(places), 17), np.float32)
    four = np.float32(4)
    for index in range(len(places)):
        y, x = places[index, 0], places[index, 1]
        v = np.uint32(min(y * step + step // 2, grey.shape[0] - 1))
        u = np.uint32(min(x * step + step // 2, grey.shape[1] - 1))
        up, down, left, right = _around(v, u, grey)
        out[index, 9] = grey[up, u] + grey[down, u] + grey[v, left] + grey[v, right] - four * grey[v, u]
        up, down, left, right = _around(y, x, widest)
        for channel in range(3):
            out[index, channel] = fine[y, x, channel]
            out[index, 3 + channel] = middle[y, x, channel]
            out[index, 6 + channel] = wide[y, x, channel]
        ring = middle[up, x, 0] + middle[down, x, 0] + middle[y, left, 0] + middle[y, right, 0]
        out[index, 10] = ring - four * middle[y, x, 0]
        ring = wide[up, x, 0] + wide[down, x, 0] + wide[y, left, 0] + wide[y, right, 0]
        out[index, 11] = ring - four * wide[y, x, 0]
        ring = widest[up, x] + widest[down, x] + widest[y, left] + widest[y, right]
        out[index, 12] = ring - four * widest[y, x]
        out[index, 13] = middle[y, right, 0] - middle[y, left, 0]
        out[index, 14] = middle[down, x, 0] - middle[up, x, 0]
        out[index, 15] = wide[y, right, 0] - wide[y, left, 0]
        out[index, 16] = wide[down, x, 0] - wide[up, x, 0]
    return out


def gradient_histograms(grey: U8, step: int) -> Describe:
    """Gradient directions in 3x3 blocks of `step` pixels: the square roots of their shares."""
    # The margins let the last block and the last vector read past the picture.
    bordered = cv2.copyMakeBorder(grey, 1, step, 1, step + FLOATS, cv2.BORDER_REPLICATE)
    rows, columns = max(1, grey.shape[0] // step), max(1, grey.shape[1] // step)
    return partial(_gather_blocks, *_bin_gradients(cast(U8, bordered), rows, columns, step), step)


@kernel
def _bin_gradients(grey: U8, rows: int, columns: int, step: int) -> tuple[F32, F32]:
    """Each block's histogram, as its sum and square roots. A gradient feeds its two nearest directions."""
    pitch = grey.shape[1]
    span = -(-columns * step // FLOATS) * FLOATS
    sums = np.empty((ORIENTATIONS, span), np.float32)
    mass, roots = np.empty((rows, columns), np.float32), np.empty((rows, columns, ORIENTATIONS), np.float32)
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
        for direction in range(ORIENTATIONS):
            own, target = sums[direction], roots[row, :, direction]
            for column in range(columns):
                if step == 4:
                    target[column] = simd.total(simd.load(own, 4 * column, 4))
                elif step == 2:
                    target[column] = simd.total(simd.load(own, 2 * column, 2))
                else:
                    target[column] = own[column]
        for column in range(columns):
            at = (row * columns + column) * ORIENTATIONS
            histogram = simd.load(roots, at, ORIENTATIONS)
            mass[row, column] = simd.total(histogram)
            simd.store(roots, at, simd.sqrt(histogram))
    return mass, roots


@kernel
def _gather_blocks(mass: F32, roots: F32, step: int, places: U16) -> F32:
    columns = mass.shape[1]
    out = np.empty((len(places), 9 * ORIENTATIONS), np.float32)
    for index in range(len(places)):
        y, x = np.uint32(places[index, 0]), np.uint32(places[index, 1])
        up, down, left, right = _around(y, x, mass)
        whole = np.float32(FLAT_GRADIENT * 9 * step * step)
        for row in (up, y, down):
            for column in (left, x, right):
                whole += mass[row, column]
        scale = np.float32(1) / np.sqrt(whole)
        at = index * 9 * ORIENTATIONS
        for row in (up, y, down):
            for column in (left, x, right):
                simd.store(
                    out, at, simd.load(roots, (row * columns + column) * ORIENTATIONS, ORIENTATIONS) * scale
                )
                at += ORIENTATIONS
    return out


def ternary_patterns(grey: U8, step: int) -> U16:
    """(rows, columns) of words: whether each of five neighbours is darker, alike or lighter."""
    bordered = cv2.copyMakeBorder(grey, 2, 2, 2, 2, cv2.BORDER_REPLICATE)
    return _ternary_patterns(cast(U8, bordered), step)


@kernel
def _ternary_patterns(grey: U8, step: int) -> U16:
    height, width = grey.shape[0] - 4, grey.shape[1] - 4
    out = np.empty((max(1, height // step), max(1, width // step)), np.uint16)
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
