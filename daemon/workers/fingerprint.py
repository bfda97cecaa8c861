"""Telling whether a camera has sent the same picture again."""

import zlib

import numpy as np

from textond.pipeline.arrays import U8

_COLUMNS = 509  # of 8 bytes; a prime, so that no shift by whole rows of a frame maps them onto themselves
_DARK_LEVELS = bytes(range(33))  # video's black is 16, and sensors add an offset
_BLACK_SPREAD = 3
_BLACK_SHARE = 0.98  # the rest may be a caption, a lamp or hot pixels


def fingerprint(bgr: U8) -> int | None:
    """A checksum that is the same for each frame of a frozen camera, or None for a black frame.

    It leaves out the top and bottom eighths, where a burnt-in clock ticks on over a frozen picture.
    Black frames are identical even when the camera works, so they are no evidence of freezing.
    """
    margin = len(bgr) // 8
    middle = bgr[margin : len(bgr) - margin]
    if _is_black(middle):
        return None
    # A CRC of the whole frame would be many times slower than adding it up in columns first.
    flat = middle.ravel()
    whole_rows = flat.size - flat.size % (8 * _COLUMNS)
    sums = flat[:whole_rows].view(np.uint64).reshape(-1, _COLUMNS).sum(axis=0)
    return zlib.crc32(flat[whole_rows:].data, zlib.crc32(sums))


def _is_black(bgr: U8) -> bool:
    """Dark and flat. A dark picture with noise or detail never repeats unless the camera is frozen."""
    green = bgr[:: 1 + len(bgr) // 16, :: 1 + bgr.shape[1] // 16, 1].tobytes()
    enough = _BLACK_SHARE * len(green)
    if len(green) - len(green.translate(None, _DARK_LEVELS)) < enough:
        return False
    median = sorted(green)[len(green) // 2]
    return sum(abs(level - median) <= _BLACK_SPREAD for level in green) >= enough
