"""From a frame's bytes to BGR pixels."""

import cv2
import numpy as np

from textond.client.protocol import Buffer, FrameError, Header
from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import TooLarge, decode_image

# The channels of each raw encoding, and OpenCV's conversion from it.
_RAW = {
    "bgr8": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "gray8": (1, cv2.COLOR_GRAY2BGR),
    "nv12": (1, cv2.COLOR_YUV2BGR_NV12),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
}


def decode(header: Header, pixels: Buffer, max_pixels: int) -> U8:
    """Decode a frame that has passed `protocol.check_frame`, to shape (height, width, 3)."""
    if header.encoding in _RAW:
        channels, conversion = _RAW[header.encoding]
        raw = np.frombuffer(pixels, np.uint8).reshape(-1, header.width or 0, channels)
        return raw if conversion is None else np.asarray(cv2.cvtColor(raw, conversion), np.uint8)
    try:
        return decode_image(bytes(pixels), max_pixels=max_pixels, formats=[header.encoding.upper()])
    except InputError as error:
        raise FrameError("too_large" if isinstance(error, TooLarge) else "bad_image", str(error)) from None


def fingerprint(bgr: U8) -> int:
    """A checksum that is the same for each frame of a frozen camera.

    It leaves out the top and bottom eighths, where a burnt-in clock ticks on over a frozen picture.
    """
    margin = len(bgr) // 8
    middle = bgr[margin : len(bgr) - margin].ravel()
    return int(middle[: middle.size // 8 * 8].view(np.uint64).sum())
