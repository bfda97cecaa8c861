"""A matrix product on one thread. BLAS keeps to one only if the whole process is told so."""

import numpy as np

from textond.pipeline.arrays import F32
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS


@kernel
def multiply(rows: F32, matrix: F32) -> F32:
    """rows @ matrix. The matrix is C-contiguous, and its width is padded to whole vectors."""
    count, width = len(rows), matrix.shape[1]
    out: F32 = simd.aligned_zeros((count + 3) * width, np.float32)
    # Four rows by two vectors at once: eight independent sums, from six loads.
    for lane in range(0, width, 2 * FLOATS):
        other = min(lane + FLOATS, width - FLOATS)
        for a in range(0, count, 4):
            row_a, row_b = rows[a], rows[min(a + 1, count - 1)]
            row_c, row_d = rows[min(a + 2, count - 1)], rows[min(a + 3, count - 1)]
            a1 = a2 = b1 = b2 = c1 = c2 = d1 = d2 = simd.splat(np.float32(0), FLOATS)
            for k in range(len(matrix)):
                one = simd.load(matrix, k * width + lane, FLOATS)
                two = simd.load(matrix, k * width + other, FLOATS)
                a1, a2 = a1 + one * row_a[k], a2 + two * row_a[k]
                b1, b2 = b1 + one * row_b[k], b2 + two * row_b[k]
                c1, c2 = c1 + one * row_c[k], c2 + two * row_c[k]
                d1, d2 = d1 + one * row_d[k], d2 + two * row_d[k]
            for offset, (one, two) in enumerate(((a1, a2), (b1, b2), (c1, c2), (d1, d2))):
                simd.store(out, (a + offset) * width + lane, one)
                simd.store(out, (a + offset) * width + other, two)
    return out[: count * width].reshape(count, width)
