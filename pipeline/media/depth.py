"""Deep pictures (16 bits, or floating point), and the one mapping that brings them to 8 bits.

A mapping is a pair of `Levels`: the values that become 0 and 256, with a straight line between them. It is
fitted once, at training. Stretching each frame by itself would lose what a thermal camera measures.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from textond.pipeline.arrays import F32, U8
from textond.pipeline.errors import InputError

Pixels = NDArray[np.uint8 | np.uint16 | np.float32]  # (height, width) grey, or (height, width, 3) BGR
Levels = tuple[float, float]

# A 16-bit photograph is its 8-bit copy with more digits, so a model with these levels takes both.
WHOLE_RANGE: Levels = (0.0, 65536.0)

_LEAST_PHOTOGRAPH_SPAN = 2**14  # data of 14 bits or fewer never spans this much
_SENSOR_RANGES = (2.0**10, 2.0**12, 2.0**14, 2.0**16)
_OUTLIERS = 0.2  # per cent at each end, such as dead pixels or the sun
_HEADROOM = 0.25  # of the training pictures' span, at each end: other days are warmer and colder
_SAMPLED_SIDE = 256


class Spread(NamedTuple):
    """The values that most of a deep picture's pixels lie between."""

    low: float
    high: float
    is_integer: bool
    is_photograph: bool  # 16 bits, of which the high byte holds the picture


def spread_of(pixels: Pixels) -> Spread:
    """Measure a deep picture. Raises InputError if it holds no number."""
    values = _sampled(pixels)
    if not values.size:
        raise InputError("every pixel is NaN or infinite")
    # The extremes are often no measurement: zero outside a fisheye's circle, -9999 for no data, saturation.
    inner = values[(values > values.min()) & (values < values.max())]
    low, high = map(float, np.percentile(inner if inner.size else values, [_OUTLIERS, 100 - _OUTLIERS]))
    if pixels.dtype.kind == "f":
        return Spread(low, high, is_integer=False, is_photograph=False)
    was_8_bits = not (values % 257).any() or not (values % 256).any()
    return Spread(low, high, True, was_8_bits or high - low >= _LEAST_PHOTOGRAPH_SPAN)


def fit_levels(spreads: Sequence[Spread]) -> Levels:
    """The mapping for a camera whose pictures have these spreads."""
    if any(spread.is_photograph for spread in spreads):  # and the others are its dark or flat frames
        return WHOLE_RANGE
    low, high = min(spread.low for spread in spreads), max(spread.high for spread in spreads)
    room = _HEADROOM * (high - low) or max(1.0, abs(high) / 100)
    if not all(spread.is_integer for spread in spreads):
        return low - room, high + room
    # Data that reaches from black to near the top of 10, 12 or 14 bits has no use for room beyond.
    ceiling = next(top for top in _SENSOR_RANGES if high < top) if low < room else _SENSOR_RANGES[-1]
    return max(0.0, low - room), min(ceiling, high + room)


def check_depth(pixels: Pixels, levels: Levels | None) -> None:
    """Raise InputError unless pictures like this one suit `levels`, which is None for 8-bit pictures."""
    if pixels.dtype == np.uint8:
        if levels not in (None, WHOLE_RANGE):
            raise InputError(
                f"the picture has 8 bits, but the model is for 16-bit or floating-point values from "
                f"{_shown(levels)}; give it the camera's own values, or train a model on pictures like this"
            )
    elif levels in (None, WHOLE_RANGE):
        if pixels.dtype.kind == "f" or (levels is None and not spread_of(pixels).is_photograph):
            raise InputError(
                f"the picture has {_described(pixels)}, but the model is for ordinary photographs; "
                "train a model on pictures like this"
            )
    elif levels and not ((values := _sampled(pixels)) >= levels[0])[values <= levels[1]].any():
        raise InputError(
            f"the picture has {_described(pixels)}, all outside the model's {_shown(levels)}; "
            "check the camera's units, or add pictures like this to the training data"
        )


def to_8_bits(pixels: Pixels, levels: Levels | None) -> U8:
    """A picture as a model with these levels sees it, in BGR. NaN is black. Raises as `check_depth`."""
    check_depth(pixels, levels)
    if pixels.dtype != np.uint8:
        pixels = _mapped(pixels, *levels or WHOLE_RANGE)
    return cast(U8, np.dstack([pixels] * 3) if pixels.ndim == 2 or pixels.shape[2] == 1 else pixels)


def for_display(pixels: Pixels) -> U8:
    """BGR by the picture's own levels, for where no model or data set says how to map it."""
    return to_8_bits(pixels, None if pixels.dtype == np.uint8 else fit_levels([spread_of(pixels)]))


def _mapped(pixels: Pixels, low: float, high: float) -> U8:
    with np.errstate(over="ignore", invalid="ignore"):
        scaled: F32 = np.subtract(pixels, np.float32(low), dtype=np.float32)
        scaled *= np.float32(256 / (high - low))
    return np.minimum(np.fmax(scaled, 0, out=scaled), 255, out=scaled).astype(np.uint8)  # fmax drops NaN


def _sampled(pixels: Pixels) -> Pixels:
    values = pixels[:: 1 + len(pixels) // _SAMPLED_SIDE, :: 1 + pixels.shape[1] // _SAMPLED_SIDE].ravel()
    return values[np.isfinite(values)]


def _described(pixels: Pixels) -> str:
    spread = spread_of(pixels)
    return f"{'16-bit' if spread.is_integer else 'floating-point'} values from {_shown(spread[:2])}"


def _shown(levels: Levels | None) -> str:
    return " to ".join(f"{level:.5g}" for level in levels or ())
