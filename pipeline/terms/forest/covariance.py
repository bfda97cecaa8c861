"""Covariance region descriptors (Porikli, Tuzel and Meer), vectorised in the log-Euclidean way."""

from typing import cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, F64, I64
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.model.schema import CUES

BLOCK = 4  # pixels; patches are whole blocks
# Added to each variance. A flat patch's covariance is zero, which has no logarithm.
RIDGE = 0.05
_ROWS, _COLUMNS = np.triu_indices(CUES)
# With the terms off the diagonal counted twice, distance between vectors is the log-Euclidean one.
_GAINS = np.where(_ROWS == _COLUMNS, 1, 2**0.5)


def pixel_cues(frame: Frame) -> F32:
    """(height, width, CUES): Lab colour, then the strengths of seven derivative filters on L."""
    lab = frame.lab(1).astype(np.float32)
    light = cast(F32, cv2.extractChannel(lab, 0))
    dx, dy, dxx, dyy = (
        cv2.Sobel(light, cv2.CV_32F, *order, scale=0.25) for order in ((1, 0), (0, 1), (2, 0), (0, 2))
    )
    blob = cv2.GaussianBlur(light, (0, 0), 1.5) - cv2.GaussianBlur(light, (0, 0), 3)
    # Square roots keep a few sharp edges from deciding a patch's statistics.
    strengths = [np.sqrt(np.abs(response)) for response in (dx, dy, dx + dy, dx - dy, dxx, dyy, blob)]
    return cast(F32, cv2.merge([*cv2.split(lab / 8), *strengths]))


@kernel
def integrate(cues: F32) -> F64:
    """The integral image, over blocks, of the outer product of (cues, 1) with itself."""
    height, width, _ = cues.shape
    rows, columns = -(-height // BLOCK), -(-width // BLOCK)
    sums = np.zeros((rows + 1, columns + 1, CUES + 1, CUES + 1))
    for y in range(height):
        for x in range(width):
            pixel, block = cues[y, x], sums[y // BLOCK + 1, x // BLOCK + 1]
            for first in range(CUES):
                for second in range(CUES):
                    block[first, second] += np.float64(pixel[first]) * pixel[second]
                block[CUES, first] += pixel[first]
            block[CUES, CUES] += 1
    flat = sums.reshape(rows + 1, columns + 1, -1)
    for y in range(1, rows + 1):
        for x in range(1, columns + 1):
            for k in range(flat.shape[2]):
                flat[y, x, k] += flat[y - 1, x, k] + flat[y, x - 1, k] - flat[y - 1, x - 1, k]
    return sums


def describe_boxes(integral: F64, starts: I64, stops: I64) -> F32:
    """For boxes of blocks, (n, 2) each: the mean of the cues, then the logarithm of their covariance."""
    (top, left), (bottom, right) = starts.T, stops.T
    sums = integral[bottom, right] - integral[bottom, left] - integral[top, right] + integral[top, left]
    moments = sums / sums[:, CUES:, CUES:]
    mean = moments[:, CUES, :CUES]
    variances, axes = np.linalg.eigh(moments[:, :CUES, :CUES] - mean[:, :, None] * mean[:, None, :])
    logarithm = (axes * np.log(np.maximum(variances, 0) + RIDGE)[:, None, :]) @ axes.transpose(0, 2, 1)
    return np.hstack([mean, logarithm[:, _ROWS, _COLUMNS] * _GAINS]).astype(np.float32)


def describe_patches(frame: Frame, pixels: I64, radii: tuple[int, ...]) -> F32:
    """For (n, 2) pixels: the descriptors of the patches of each radius, in blocks, around them."""
    integral = integrate(pixel_cues(frame))
    blocks = np.subtract(integral.shape[:2], 1)
    parts = []
    for radius in radii:
        # Wide patches change slowly: neighbours share one, which saves most of the eigenvalue problems.
        spacing = max(1, radius // 3)
        centres = np.minimum(pixels // (BLOCK * spacing) * spacing + spacing // 2, blocks - 1)
        _, first, again = np.unique(centres @ (blocks[1], 1), return_index=True, return_inverse=True)
        starts, stops = (
            np.maximum(centres[first] - radius, 0),
            np.minimum(centres[first] + radius + 1, blocks),
        )
        parts.append(describe_boxes(integral, starts, stops)[again])
    return np.hstack(parts)
