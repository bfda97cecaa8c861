"""A pixel's own features: colour, contrast at five scales, and ridges and edges at three.

All come from logarithms of the channels, so that only the first, the brightness, depends on the exposure.
"""

from typing import Any

import cv2
import numpy as np

from textond.pipeline.arrays import F32, I32, U8
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import PIXEL_FEATURES

WIDEST_BLUR = 32  # σ, in pixels
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + 16)  # the offset keeps dark noise small
_OPPONENTS = np.array([[0.114, 0.587, 0.299], [0, -1, 1], [-1, 0.5, 0.5]], np.float32)  # light, red, yellow

# The planes, by number. Light is blurred with σ of 1, 2 and 4; then all three opponents with 8 and 32.
_LIGHT, _BLURRED, _RED, _YELLOW, _TEXTURE, _NEAR, _WIDE, _PLANES = 0, 1, 4, 5, 6, 7, 10, 13


def pixel_planes(bgr: U8) -> F32:
    """The filtered planes that `describe_run` reads, with a margin for its neighbours and its last lanes."""
    bordered = cv2.copyMakeBorder(bgr, 1, 1, 1, FLOATS + 1, cv2.BORDER_REPLICATE)
    height, width = bordered.shape[:2]
    planes = np.empty((_PLANES, height, width), np.float32)
    opponents = cv2.transform(cv2.LUT(bordered, _LOGARITHM), _OPPONENTS)
    cv2.extractChannel(opponents, 0, planes[_LIGHT])
    for plane, sigma in enumerate((1, 3**0.5, 12**0.5), _BLURRED):  # variances add
        _blur(planes[plane - 1], sigma, planes[plane])
    for channel, plane in enumerate((_RED, _YELLOW), 1):
        _blur(cv2.extractChannel(opponents, channel), 1, planes[plane])
    texture = cv2.absdiff(planes[_LIGHT], planes[_BLURRED])
    small = [_quarter(plane) for plane in (planes[_BLURRED + 1], planes[_RED], planes[_YELLOW])]
    near = [_blur(plane, 2) for plane in small]
    wide = [_blur(_quarter(plane), 2) for plane in near]
    for plane, values in enumerate([np.sqrt(_blur(_quarter(texture), 0.8)), *near, *wide], _TEXTURE):
        cv2.resize(values, (width, height), planes[plane])
    return planes


def _blur(plane: Any, sigma: float, out: F32 | None = None) -> Any:
    side = 2 * round(2.2 * sigma) + 1
    return cv2.GaussianBlur(plane, (side, side), sigma, out, borderType=cv2.BORDER_REPLICATE)


def _quarter(plane: Any) -> Any:
    for _ in range(2):  # at exactly a half, bilinear scaling averages blocks of four
        plane = cv2.resize(plane, (-(-plane.shape[1] // 2), -(-plane.shape[0] // 2)))
    return plane


@inlined
def describe_run(planes: F32, y: int, x: int, out: F32) -> None:
    """Write the features of FLOATS pixels, from (y, x) to the right, into `out`: (PIXEL_FEATURES, FLOATS)."""
    _, height, pitch = planes.shape
    size, at = height * pitch, (y + 1) * pitch + x + 1
    finer = simd.load(planes, at, FLOATS)
    simd.store(out, 0, finer)
    for scale in range(3):
        centre = (_BLURRED + scale) * size + at
        here = simd.load(planes, centre, FLOATS)
        left, right = simd.load(planes, centre - 1, FLOATS), simd.load(planes, centre + 1, FLOATS)
        up, down = simd.load(planes, centre - pitch, FLOATS), simd.load(planes, centre + pitch, FLOATS)
        xy = simd.load(planes, centre + pitch + 1, FLOATS) + simd.load(planes, centre - pitch - 1, FLOATS)
        xy -= simd.load(planes, centre + pitch - 1, FLOATS) + simd.load(planes, centre - pitch + 1, FLOATS)
        xx, yy, dx, dy = left + right - here * 2.0, up + down - here * 2.0, right - left, down - up
        spread = simd.sqrt((xx - yy) * (xx - yy) + xy * xy * 0.25)  # between the Hessian's eigenvalues
        first = (1 + 4 * scale) * FLOATS
        simd.store(out, first, finer - here)
        simd.store(out, first + FLOATS, xx + yy + spread)
        simd.store(out, first + 2 * FLOATS, xx + yy - spread)
        simd.store(out, first + 3 * FLOATS, simd.sqrt(dx * dx + dy * dy))
        finer = here
    for channel in range(3):
        own = simd.load(planes, (_RED - 1 + channel) * size + at, FLOATS)  # the widest blur of light is first
        near = simd.load(planes, (_NEAR + channel) * size + at, FLOATS)
        wide = simd.load(planes, (_WIDE + channel) * size + at, FLOATS)
        simd.store(out, (13 + 2 * channel) * FLOATS, own - near)
        simd.store(out, (14 + 2 * channel) * FLOATS, near - wide)
        simd.store(out, (19 + channel) * FLOATS, simd.load(planes, (_RED + channel) * size + at, FLOATS))


@kernel
def describe_pixels(planes: F32, pixels: I32) -> F32:
    """(n, PIXEL_FEATURES), for (n, 2) rows and columns."""
    out = np.empty((len(pixels), PIXEL_FEATURES), np.float32)
    run = np.empty((PIXEL_FEATURES, FLOATS), np.float32)
    for index in range(len(pixels)):
        describe_run(planes, pixels[index, 0], pixels[index, 1], run)
        for feature in range(PIXEL_FEATURES):
            out[index, feature] = run[feature, 0]
    return out
