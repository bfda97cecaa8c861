"""From a frame's bytes to its pixels."""

from typing import cast

import cv2
import numpy as np

from textond.client.encodings import RAW
from textond.client.protocol import Buffer, FrameError, Header
from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import Pixels
from textond.pipeline.media.images import TooLarge, decode_pixels


def decode(header: Header, pixels: Buffer, max_pixels: int) -> Pixels:
    """Decode a frame that has passed `protocol.check_frame`: to BGR, or to its deep values."""
    if layout := RAW.get(header.encoding):
        raw = np.frombuffer(pixels, layout.dtype).reshape(-1, header.width or 0, layout.channels)
        return cast(Pixels, cv2.cvtColor(raw, getattr(cv2, layout.to_bgr)) if layout.to_bgr else raw)
    try:
        return decode_pixels(bytes(pixels), max_pixels=max_pixels, formats=[header.encoding.upper()])
    except InputError as error:
        raise FrameError("too_large" if isinstance(error, TooLarge) else "bad_image", str(error)) from None
