import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from textond.pipeline.frame import Frame
from textond.pipeline.window import Window


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    height=st.integers(1, 150),
    width=st.integers(1, 150),
    delta=st.sampled_from([1, 3, 4, 16]),
    stride=st.sampled_from([1, 2, 8]),
    margin=st.integers(0, 4),
)
def test_a_window_keeps_what_is_around_its_cells_and_pastes_back_in_place(
    height, width, delta, stride, margin
):
    rng = np.random.default_rng([height, width])
    frame = Frame(rng.integers(0, 256, (height, width, 3), np.uint8), delta)
    wanted = np.zeros((frame.rows, frame.columns), bool)
    wanted.flat[rng.integers(wanted.size, size=3)] = True
    window, values = Window(frame, wanted, stride, margin), rng.random(wanted.shape)

    def around(array):
        return ndimage.uniform_filter(array, 2 * margin + 1, mode="constant")

    np.testing.assert_allclose(around(window.cut(values))[window.wanted_inside], around(values)[wanted])
    block = math.lcm(stride, delta) // delta
    assert max(window.rows, window.columns) <= 3 * (2 * margin + 2 * block + 1)
    lattice = rng.random([max(1, side // stride) for side in frame.bgr.shape[:2]])
    part, places = window.cut(lattice, stride), np.ix_(*window.places(lattice.shape, stride))
    assert part.shape == tuple(max(1, side // stride) for side in window.frame.bgr.shape[:2])
    np.testing.assert_array_equal(part, lattice[places])
    expected = lattice.copy()
    expected[places] += 1
    window.paste(part + 1, lattice, stride)
    np.testing.assert_array_equal(lattice, expected)
