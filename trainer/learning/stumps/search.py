"""The search for the next stump, which both boosters share: histograms of derivatives by response.

A sample's `derivatives` are two halves of a row: each class's negative gradient of the loss,
then its Hessian's diagonal. Responses are quantised once into levels, and kept in blocks of filters.
"""

import numpy as np

from textond.pipeline.arrays import F32, F64, I32, I64, U8, U16
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS

# A response is on level n if it exceeds n of these. They are the thresholds that a stump may have.
THRESHOLDS = np.array([0, 1, 2, 4, 7, 12, 20, 33, 54, 90, 150, 250, 420, 700, 1200], np.uint16)
LEVELS = len(THRESHOLDS) + 1
LEVEL_OF = np.searchsorted(THRESHOLDS, np.arange(2**16)).astype(np.uint8)
BLOCK = 8  # filters whose histograms fit the first-level cache together
HALF_LANES = FLOATS // 2


@kernel
def quantise(counts: U16, level_of: U8, levels: U8, first_sample: int) -> None:
    """Write (filters, samples) counts into (blocks, pool samples, BLOCK) levels."""
    for block in range(len(levels)):
        target = levels[block, first_sample:]
        for place in range(BLOCK):
            own = counts[block * BLOCK + place]
            for sample in range(len(own)):
                target[sample, place] = level_of[own[sample]]


@kernel
def gather(levels: U8, filters: I64, samples: I64) -> U8:
    """The levels of some filters, a whole number of blocks, at some samples."""
    out = np.empty((len(filters) // BLOCK, len(samples), BLOCK), np.uint8)
    for place, index in enumerate(filters):
        source, target = levels[index // BLOCK, :, index % BLOCK], out[place // BLOCK, :, place % BLOCK]
        for row, sample in enumerate(samples):
            target[row] = source[np.uint64(sample)]
    return out


@kernel
def sums_above(levels: U8, blocks: I64, samples: I64, derivatives: F32) -> F32:
    """(filters, LEVELS, row): the sum of derivatives[i] over the samples[i] on each level or higher."""
    width = derivatives.shape[1]
    sums: F32 = simd.aligned_zeros(len(blocks) * BLOCK * LEVELS * width, np.float32)
    own = np.empty((len(samples), BLOCK), np.uint8)
    for number, block in enumerate(blocks):
        # Fetching first lets the cache misses overlap.
        for row, sample in enumerate(samples):
            simd.store(own, row * BLOCK, simd.load(levels, (block * levels.shape[1] + sample) * BLOCK, BLOCK))
        start = number * BLOCK * LEVELS * width
        for row in range(len(samples)):
            for lane in range(0, width, FLOATS):
                values = simd.load(derivatives, row * width + lane, FLOATS)
                for place in range(BLOCK):
                    at = start + (place * LEVELS + own[row, place]) * width + lane
                    simd.store(sums, at, simd.load(sums, at, FLOATS) + values)
        for first in range(start, start + BLOCK * LEVELS * width, LEVELS * width):
            for at in range(first + (LEVELS - 1) * width - FLOATS, first - 1, -FLOATS):
                simd.store(sums, at, simd.load(sums, at, FLOATS) + simd.load(sums, at + width, FLOATS))
    return sums.reshape(-1, LEVELS, width)


@kernel
def best_splits(sums: F32, l2: float) -> tuple[F64, I32]:
    """Each filter's best level to split at, and the Newton gain if every class has its own two values."""
    width = sums.shape[2]
    half = width // 2
    gains, splits = np.full(len(sums), -1.0), np.ones(len(sums), np.int32)
    for index in range(len(sums)):
        whole = index * LEVELS * width
        for level in range(1, LEVELS):
            gain = simd.splat(np.float32(0), HALF_LANES)
            for lane in range(0, half, HALF_LANES):
                gradient = simd.load(sums, whole + level * width + lane, HALF_LANES)
                hessian = simd.load(sums, whole + level * width + half + lane, HALF_LANES)
                other_gradient = simd.load(sums, whole + lane, HALF_LANES) - gradient
                other_hessian = simd.maximum(simd.load(sums, whole + half + lane, HALF_LANES) - hessian, 0.0)
                gain += gradient * gradient / (hessian + l2) + other_gradient * other_gradient / (
                    other_hessian + l2
                )
            if simd.total(gain) > gains[index]:
                gains[index], splits[index] = simd.total(gain), level
    return gains, splits
