import numba
import numpy as np

from textond.pipeline.jit import simd
from textond.pipeline.jit.simd import FLOATS


@numba.njit
def exp_and_log(powers, values):
    out = np.empty((2, len(powers)), np.float32)
    for at in range(0, len(powers), FLOATS):
        simd.store(out, at, simd.exp(simd.load(powers, at, FLOATS)))
        simd.store(out, len(powers) + at, simd.log(simd.load(values, at, FLOATS)))
    return out


@numba.njit
def reductions(values):
    vector = simd.load(values, 1, FLOATS)
    top = simd.largest(vector)
    return top, simd.first(vector == top), simd.first(vector > top), simd.total(vector)


def test_exp_and_log_keep_their_stated_precision():
    powers = np.linspace(-60, 80, 4096, dtype=np.float32)
    values = np.geomspace(1e-30, 1e30, 4096, dtype=np.float32)
    exps, logs = exp_and_log(powers, values)
    np.testing.assert_allclose(exps, np.exp(powers), rtol=1e-4)
    np.testing.assert_allclose(logs, np.log(values), atol=1e-4)


def test_reductions_on_an_unaligned_vector():
    values = np.zeros(17, np.float32)
    values[[0, 4, 9, 12]] = 100, 7, 7, -3
    assert reductions(values) == (7, 3, FLOATS - 1, 11)
