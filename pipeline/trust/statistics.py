"""How unlike the training pictures a frame's light is: night, infrared, fog, a covered lens."""

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.model.schema import Familiar

_COMPLAINTS = (  # of each statistic: too low, too high
    ("is much darker", "is much brighter"),
    ("has much less contrast", "has much more contrast"),
    ("has much less detail", "has much more detail"),
    ("has much less colour", "has much more colour"),
    ("has much deeper shadows", "is much hazier"),
)


def statistics(frame: Frame) -> F32:
    """The logarithms of the measures that `schema.STATISTICS` names."""
    return _statistics(frame.shrunk(8))


@kernel
def _statistics(bgr: U8) -> F32:
    rows, columns, _ = bgr.shape
    count = rows * columns
    grey = np.empty((rows, columns), np.int32)
    darkest = np.zeros(256, np.int32)
    light = squares = detail = np.int64(0)
    warm = green = warm_squares = green_squares = np.int64(0)
    for y in range(rows):
        for x in range(columns):
            b, g, r = np.int64(bgr[y, x, 0]), np.int64(bgr[y, x, 1]), np.int64(bgr[y, x, 2])
            level = (b + 2 * g + r) >> 2
            grey[y, x] = level
            light, squares = light + level, squares + level * level
            detail += abs(level - grey[y, max(x - 1, 0)]) + abs(level - grey[max(y - 1, 0), x])
            warm, warm_squares = warm + r - b, warm_squares + (r - b) ** 2
            green, green_squares = green + g - level, green_squares + (g - level) ** 2
            darkest[min(b, g, r)] += 1
    mean = light / count
    contrast = np.sqrt(max(squares / count - mean * mean, 0.0))
    colourfulness = np.sqrt((warm_squares + 4 * green_squares) / count)
    shadows = seen = 0
    while seen + darkest[shadows] < 0.02 * count:
        seen += darkest[shadows]
        shadows += 1
    # Each offset is the level under which that measure is mostly noise.
    measures = (mean + 5, contrast + 2, detail / count + 1, colourfulness + 0.5, shadows + 40.0)
    logarithms: F32 = np.log(np.array(measures)).astype(np.float32)
    return logarithms


def excess(measured: F32, familiar: Familiar) -> tuple[float, str]:
    """How many margins the worst statistic lies outside the training range, and that in words."""
    worst, index, too_high = _worst(measured, familiar.low, familiar.high, familiar.margin)
    return worst, f"the picture {_COMPLAINTS[index][too_high]} than any that the model learnt from"


@kernel
def _worst(measured: F32, low: F32, high: F32, margin: F32) -> tuple[float, int, bool]:
    worst, found = 0.0, 0
    for index in range(len(measured)):
        beyond = max(low[index] - measured[index], measured[index] - high[index]) / margin[index]
        # A dark picture also lacks contrast and detail, so the first statistic that is out is named.
        found = index if worst < min(beyond, 1) else found
        worst = max(worst, beyond)
    return worst, found, measured[found] > high[found]
