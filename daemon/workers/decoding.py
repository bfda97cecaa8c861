"""From a frame's bytes to its pixels."""

from typing import cast

import cv2
import numpy as np

from textond.client.encodings import RAW
from textond.client.protocol import Buffer, FrameError, Header
from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import Pixels
from textond.pipeline.media.images import TooLarge, decode_pixels, decode_reduced_jpeg


def decode(header: Header, pixels: Buffer, max_pixels: int) -> Pixels:
    """Decode a frame that has passed `protocol.check_frame`: to BGR, or to its deep values."""
    return decode_sized(header, pixels, max_pixels)[0]


def decode_sized(
    header: Header, pixels: Buffer, max_pixels: int, least_side: int | None = None
) -> tuple[Pixels, tuple[int, int]]:
    """As `decode`, with the (width, height) that results are to have.

    A JPEG is decoded at a half, a quarter or an eighth, if its longest side stays at least `least_side`.
    """
    try:
        if header.encoding == "jpeg" and least_side:
            picture, size = decode_reduced_jpeg(bytes(pixels), least_side, max_pixels)
        else:
            picture = _decode_whole(header, pixels, max_pixels)
            size = picture.shape[1], picture.shape[0]
    except InputError as error:
        raise FrameError("too_large" if isinstance(error, TooLarge) else "bad_image", str(error)) from None
    return picture, (header.frame_width or size[0], header.frame_height or size[1])


def _decode_whole(header: Header, pixels: Buffer, max_pixels: int) -> Pixels:
    if layout := RAW.get(header.encoding):
        raw = np.frombuffer(pixels, layout.dtype).reshape(-1, header.width or 0, layout.channels)
        return cast(Pixels, cv2.cvtColor(raw, getattr(cv2, layout.to_bgr)) if layout.to_bgr else raw)
    return decode_pixels(bytes(pixels), max_pixels=max_pixels, formats=[header.encoding.upper()])
