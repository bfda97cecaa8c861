"""A kept frame as pictures. Imported only when one is wanted, as it brings OpenCV with it."""

import sys

import cv2
import numpy as np

from textond.daemon.cameras.latest import LabelledFrame
from textond.daemon.workers.decoding import decode
from textond.pipeline.arrays import U8
from textond.pipeline.frame import resize_labels, resize_picture
from textond.pipeline.media.depth import Pixels, to_8_bits
from textond.pipeline.media.images import decode_pixels, fitted_size
from textond.pipeline.media.overlay import jpeg

_ANY_SIZE = sys.maxsize  # a worker has held the frame to the limit already


def small_picture(frame: LabelledFrame, longest_side: int) -> U8:
    """The frame in BGR, scaled down to at most that size."""
    if frame.header.encoding == "jpeg":  # which decodes several times faster at a smaller size
        pixels = decode_pixels(bytes(frame.pixels), max_pixels=_ANY_SIZE, longest_side=longest_side)
    else:
        pixels = _pixels(frame)
    width, height = fitted_size(pixels.shape[1], pixels.shape[0], longest_side)
    return resize_picture(to_8_bits(pixels, frame.plan.model.levels), height, width)


def picture_and_labels(frame: LabelledFrame, longest_side: int) -> tuple[bytes, bytes]:
    """The small picture as a JPEG, and its class ids as a grey PNG that is no larger."""
    outcome, picture = frame.outcome, small_picture(frame, longest_side)
    labels = np.frombuffer(frame.labels, np.uint8)
    width, height = fitted_size(*outcome.working_size, longest_side)
    small = resize_labels(labels.reshape(outcome.working_size[::-1]), height, width)
    return jpeg(picture), cv2.imencode(".png", small)[1].tobytes()


def picture_file(frame: LabelledFrame, *, exact: bool) -> tuple[str, bytes]:
    """The suffix and bytes of a file with the whole frame. Deep values are always kept exactly."""
    pixels = _pixels(frame)
    if pixels.dtype == np.uint8 and not exact:
        return ".jpg", jpeg(np.asarray(pixels, np.uint8), quality=95)
    if pixels.dtype.kind == "f":  # OpenCV's default for floats in colour loses precision
        return ".tiff", cv2.imencode(".tiff", pixels, [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1].tobytes()
    return ".png", cv2.imencode(".png", pixels)[1].tobytes()


def _pixels(frame: LabelledFrame) -> Pixels:
    return decode(frame.header, frame.pixels, _ANY_SIZE)
