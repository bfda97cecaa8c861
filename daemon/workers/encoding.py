"""From a label or confidence map at working size to the form in which it leaves the worker."""

import cv2
import numpy as np

from textond.client.protocol import Buffer
from textond.pipeline.arrays import U8
from textond.pipeline.frame import nearest_indices, resize_labels

# Label maps shrink a hundredfold with no filter, and are then five times quicker to decode.
_PNG_OPTIONS = [cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE]
_LONG_ROW = 512  # pixels; shorter rows are quicker to copy together than one by one


def encode(planes: list[U8], size: tuple[int, int], encoding: str) -> tuple[list[Buffer], list[int]]:
    """Each plane at that (width, height), and `Outcome.row_repeats`."""
    (width, height), rows = size, len(planes[0])
    if encoding == "png":
        scaled = (resize_labels(plane, height, width) for plane in planes)
        return [cv2.imencode(".png", plane, _PNG_OPTIONS)[1].data for plane in scaled], []
    repeats = []
    if height > rows and width >= _LONG_ROW:
        repeats, height = np.bincount(nearest_indices(rows, height), minlength=rows).tolist(), rows
    return [resize_labels(plane, height, width).ravel().data for plane in planes], repeats
