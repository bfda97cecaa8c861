"""Whether pictures are the same, and how alike they are, judged from thumbnails."""

import math
import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8, Mask

_SIZE = (16, 12)
_LEAST_CONTRAST = 8  # grey levels; keeps a flat picture's noise small
# Distances. Unrelated photographs are 0.5 or more apart.
NEAR_DUPLICATE = 0.12  # saved again, brightened or moved by a pixel or two; the next frame of a video
SIMILAR = 0.45  # the same view a second later
_SIGNATURE_BYTES, _SIGNATURE_UNIT = 48, 32  # the unit is one standard deviation
_SAME_SIGNATURE = 0.05  # saved again, scaled or a little brighter; other days of one camera are further apart


def checksum(data: bytes) -> str:
    """Identifies a picture's very file. Models store those of the pictures that they learnt from."""
    return f"{zlib.crc32(data):08x}"


def thumbnail(bgr: U8) -> U8:
    """The small copy from which a picture's fingerprint and signature are made."""
    step = max(1, min(bgr.shape[:2]) // 240)  # averaging all of a 4K frame would take longer than decoding it
    return np.asarray(cv2.resize(bgr[::step, ::step], _SIZE, interpolation=cv2.INTER_AREA), np.uint8)


def fingerprints(thumbnails: Sequence[U8]) -> F32:
    """A row for each picture. The distance between two rows is about the pictures' RMS difference, as a share
    of their contrast; exposure and mirroring make no difference to it."""
    pictures = np.array(thumbnails, np.float32)
    pictures -= pictures.mean(axis=(1, 2, 3), keepdims=True)
    pictures /= np.maximum(pictures.std(axis=(1, 2, 3), keepdims=True), _LEAST_CONTRAST)
    half = _SIZE[0] // 2
    left, right = pictures[:, :, :half], pictures[:, :, : half - 1 : -1]
    rows = np.concatenate([left + right, np.abs(left - right)], axis=2).reshape(len(pictures), -1)
    return np.asarray(rows / np.sqrt(2 * rows.shape[1]), np.float32)


def distance_to_nearest(rows: F32, others: F32) -> F32:
    """For each of `rows`, how far the closest of `others` is."""
    lengths = (others**2).sum(axis=1)
    blocks = np.array_split(rows, len(rows) // 256 + 1)
    squared = [(lengths - 2 * block @ others.T).min(axis=1) + (block**2).sum(axis=1) for block in blocks]
    return np.asarray(np.sqrt(np.maximum(np.concatenate(squared), 0)), np.float32)


def signatures(thumbnails: Sequence[U8]) -> bytes:
    """48 bytes for each picture: its grey levels at 8x6, whatever the exposure. Models store them."""
    weighted = np.array(thumbnails, np.float64) * (0.114, 0.587, 0.299)
    grey = weighted.reshape(-1, 6, 2, 8, 2, 3).sum(axis=(2, 4, 5)).reshape(-1, _SIGNATURE_BYTES) / 4
    grey = (grey - grey.mean(axis=1, keepdims=True)) / np.maximum(
        grey.std(axis=1, keepdims=True), _LEAST_CONTRAST
    )
    return bytes(np.rint(_SIGNATURE_UNIT * grey).clip(-127, 127).astype(np.int8).tobytes())


def signed_among(thumbnails: Sequence[U8], recorded: bytes) -> Mask:
    """For each picture, whether it is one of those with the `recorded` signatures, or a copy of one."""
    if not recorded:
        return np.zeros(len(thumbnails), np.bool_)
    rows, others = (
        np.frombuffer(each, np.int8).reshape(-1, _SIGNATURE_BYTES).astype(np.float32)
        for each in (signatures(thumbnails), recorded)
    )
    return np.less(
        distance_to_nearest(rows, others) / _SIGNATURE_UNIT / math.sqrt(_SIGNATURE_BYTES), _SAME_SIGNATURE
    )
