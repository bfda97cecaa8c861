"""JPEG decoding that tells lost picture data from the harmless flaws that cameras leave.

libjpeg fills in what is missing and only warns. OpenCV and Pillow hide the warning; simplejpeg raises it.
"""

import cv2
import numpy as np
import simplejpeg  # type: ignore[import-untyped,unused-ignore]

from textond.pipeline.arrays import U8

_END_MARKER = b"\xff\xd9"
_LOST_DATA = ("premature end", "bad huffman code", "bad arithmetic code", "instead of rst")
_FILLER = 128  # the grey of a block without data


def decode_jpeg(data: bytes, least_size: tuple[int, int]) -> U8 | None:
    """BGR pixels as stored, or None if some are lost. Decodes at a reduced size, down to `least_size`."""
    if not data.endswith(_END_MARKER):  # some cameras leave it out
        data += _END_MARKER
    bgr, complaint = _decode_strictly(data, least_size)
    if "extraneous bytes before marker 0xd9" in complaint:
        # Zeros at the end are padding, or else stand where the rest of the picture should be.
        unpadded = data.removesuffix(_END_MARKER).rstrip(b"\0") + bytes(8) + _END_MARKER
        bgr, complaint = _decode_strictly(unpadded, least_size)
    if bgr is not None or any(words in complaint for words in _LOST_DATA):
        return bgr
    # Only the first warning is raised, so a harmless one can hide a loss. Filler in the last block shows it.
    lenient = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if lenient is None or (complaint.startswith("corrupt") and (lenient[-1, -4:] == _FILLER).all()):
        return None
    return np.asarray(lenient, np.uint8)


def _decode_strictly(data: bytes, least_size: tuple[int, int]) -> tuple[U8 | None, str]:
    width, height = least_size
    try:
        return simplejpeg.decode_jpeg(data, "BGR", min_width=width, min_height=height), ""
    except ValueError as error:
        return None, str(error).lower()
