"""From a frame's bytes to BGR pixels."""

import cv2
import numpy as np

from textond.client.encodings import RAW
from textond.client.protocol import Buffer, FrameError, Header
from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import TooLarge, decode_image


def decode(header: Header, pixels: Buffer, max_pixels: int) -> U8:
    """Decode a frame that has passed `protocol.check_frame`, to shape (height, width, 3)."""
    if layout := RAW.get(header.encoding):
        raw = np.frombuffer(pixels, np.uint8).reshape(-1, header.width or 0, layout.channels)
        return np.asarray(cv2.cvtColor(raw, getattr(cv2, layout.to_bgr)), np.uint8) if layout.to_bgr else raw
    try:
        return decode_image(bytes(pixels), max_pixels=max_pixels, formats=[header.encoding.upper()])
    except InputError as error:
        raise FrameError("too_large" if isinstance(error, TooLarge) else "bad_image", str(error)) from None
