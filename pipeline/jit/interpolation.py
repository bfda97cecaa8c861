"""Bilinear interpolation inside kernels, on scalars and on vectors alike."""

from typing import Any

import numpy as np

from textond.pipeline.jit.kernel_cache import inlined

Bracket = tuple[int, int, np.float32]  # two neighbouring samples, and the weight of the second


@inlined
def bracket(place: float, samples: int) -> Bracket:
    """The two of `samples` around a place that is counted in samples."""
    place = min(max(place, 0.0), samples - 1.0)
    return int(place), min(int(place) + 1, samples - 1), np.float32(place - int(place))


@inlined
def neighbours(index: int, fine: int, coarse: int, corners: bool) -> Bracket:
    """The two of `coarse` samples around one of `fine`, where both span the same picture.

    Samples are the centres of equal parts. With `corners`, the coarse ones run from edge to edge.
    """
    share = (index + 0.5) / fine
    return bracket(share * (coarse - 1) if corners else share * coarse - 0.5, coarse)


@inlined
def linear(first: Any, second: Any, weight: Any) -> Any:
    """The value `weight` of the way from `first` to `second`."""
    return first + (second - first) * weight


@inlined
def bilinear(plane: Any, rows: Bracket, columns: Bracket) -> Any:
    """The value of a two-dimensional array between two rows and two columns."""
    upper, lower, down = rows
    left, right, across = columns
    top = linear(plane[upper, left], plane[upper, right], across)
    return linear(top, linear(plane[lower, left], plane[lower, right], across), down)
