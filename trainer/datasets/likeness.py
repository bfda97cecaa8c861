"""How alike pictures are, judged from thumbnails."""

from collections.abc import Sequence

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8

_SIZE = (16, 12)
# Distances. Unrelated photographs are 0.5 or more apart.
NEAR_DUPLICATE = 0.12  # saved again, brightened or moved by a pixel or two; the next frame of a video
SIMILAR = 0.45  # the same view a second later


def thumbnail(bgr: U8) -> U8:
    step = max(1, min(bgr.shape[:2]) // 240)  # averaging all of a 4K frame would take longer than decoding it
    return np.asarray(cv2.resize(bgr[::step, ::step], _SIZE, interpolation=cv2.INTER_AREA), np.uint8)


def fingerprints(thumbnails: Sequence[U8]) -> F32:
    """A row for each picture. The distance between two rows is about the pictures' RMS difference, as a share
    of their contrast; exposure and mirroring make no difference to it."""
    pictures = np.array(thumbnails, np.float32)
    pictures -= pictures.mean(axis=(1, 2, 3), keepdims=True)
    pictures /= np.maximum(
        pictures.std(axis=(1, 2, 3), keepdims=True), 8
    )  # keeps a flat picture's noise small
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
