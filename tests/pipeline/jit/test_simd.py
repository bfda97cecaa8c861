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


@numba.njit
def look_up(table, places):
    out, whole = np.empty_like(table), simd.to_int(simd.minimum(simd.load(places, 0, FLOATS), 15.0))
    simd.store(out, 0, simd.pick(simd.load(table, 0, FLOATS), whole))
    return out, simd.any_lane(whole == simd.lane_numbers())


def test_picking_lanes_matches_numpy():
    table = np.random.default_rng(0).standard_normal(FLOATS, np.float32)
    for places, has_fixed_point in (
        (np.arange(FLOATS)[::-1] + 0.9, False),
        (np.arange(FLOATS) * 2.5 + 1, True),
    ):
        picked, fixed = look_up(table, places.astype(np.float32))
        np.testing.assert_array_equal(picked, table[places.clip(max=15).astype(int)])
        assert fixed == has_fixed_point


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
