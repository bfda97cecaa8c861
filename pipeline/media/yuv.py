"""A decoded video frame as smaller BGR, by the exact halvings with which a model would begin."""

from functools import cache
from typing import cast

import av
import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.frame import halved

_PLANAR = ("yuv420p", "yuvj420p")
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
# The weights of red and blue in luma, by FFmpeg's AVColorSpace: BT.709, unspecified, and BT.601 twice.
_LUMA_WEIGHTS = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 5: (0.299, 0.114), 6: (0.299, 0.114)}


def halved_from_yuv(frame: av.VideoFrame, times: int) -> U8 | None:
    """A decoded frame as BGR, halved once or more; None if its format is not the usual one of cameras.

    Chroma is already at half size, and only the small picture is converted: a third of swscale's time.
    """
    if frame.format.name not in _PLANAR or frame.colorspace not in _LUMA_WEIGHTS or frame.rotation:
        return None
    luma, *chroma = (
        np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size) for plane in frame.planes
    )
    rows, columns = frame.height // 2, frame.width // 2
    planes = [halved(luma[: frame.height, : frame.width], 1), *(each[:rows, :columns] for each in chroma)]
    is_full_range = frame.color_range == _FULL_RANGE or frame.format.name == "yuvj420p"
    yuv = cv2.merge([halved(plane, times - 1) for plane in planes])
    return cast(U8, cv2.transform(yuv, _to_bgr(*_LUMA_WEIGHTS[frame.colorspace], is_full_range)))


@cache
def _to_bgr(red: float, blue: float, is_full_range: bool) -> F32:
    """The affine map from Y, Cb and Cr (ITU-T H.273, eq. 38 to 40)."""
    green, to_blue, to_red = 1 - red - blue, 2 * (1 - blue), 2 * (1 - red)
    matrix = np.array([[1, to_blue, 0], [1, -to_blue * blue / green, -to_red * red / green], [1, 0, to_red]])
    matrix *= 1 if is_full_range else (255 / 219, 255 / 224, 255 / 224)
    offsets = -matrix @ (0 if is_full_range else 16, 128, 128)
    return np.column_stack([matrix, offsets]).astype(np.float32)
