"""What the live teacher, or an exported model, says of one frame, and the pictures that show it."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from textond.pipeline.arrays import F32, NO_LABEL, U8
from textond.pipeline.frame import resize_labels, resize_picture
from textond.pipeline.media.images import fitted_size
from textond.trainer.datasets.formats.painted import PaintedClass, class_ids

_TINT = 0.35


class FrameLabelling(NamedTuple):
    """At working size. Classes are known by their mask values, which outlast a change of name or order."""

    values: U8
    doubt: U8  # for each pixel, the chance that it is wrong, from 0 to 255
    margins: F32  # as `Segmentation.margins`
    margin: float
    warning: str | None  # why a rule would not act on this frame
    generation: int = 0  # of the teacher


def _palette(classes: Sequence[PaintedClass]) -> U8:
    """RGBA for each of the 256 values. Those of no class are transparent."""
    colours = np.zeros((256, 4), np.uint8)
    for index, each in enumerate(classes):
        colours[index] = (*each.rgb, 255)
    return colours[class_ids(classes)]


def strokes_png(values: U8, classes: Sequence[PaintedClass]) -> bytes:
    """A mask in its classes' colours."""
    image, buffer = Image.fromarray(_hollowed(values)), io.BytesIO()
    image.putpalette(_palette(classes).tobytes(), "RGBA")
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _hollowed(values: U8) -> U8:
    """Of wide painted areas, only a rim, dots and the borders between classes: the picture must show."""
    width = values.shape[1]
    wide, rim, spacing = width // 48 + 1, width // 300 + 1, width // 70 + 3  # pixels

    def square(reach: int) -> U8:
        return np.ones((2 * reach + 1,) * 2, np.uint8)

    cores = cv2.erode((values != NO_LABEL).view(np.uint8), square(wide))
    if not cores.any():
        return values
    hidden = np.asarray(cv2.dilate(cores, square(wide - rim)), np.uint8)
    hidden[cv2.morphologyEx(values, cv2.MORPH_GRADIENT, square(width // 2000 + 1)) > 0] = 0
    hidden[np.ix_(*(np.arange(side) % spacing < rim for side in values.shape))] = 0
    return np.where(hidden, np.uint8(NO_LABEL), values)


def tinted_jpeg(bgr: U8, values: U8 | None, classes: Sequence[PaintedClass], longest_side: int) -> bytes:
    """A small picture, tinted with labels if there are any."""
    shape = fitted_size(bgr.shape[1], bgr.shape[0], longest_side)[::-1]
    bgr = resize_picture(bgr, *shape)
    if values is not None:
        values = resize_labels(values, *shape)
        tinted = cv2.addWeighted(bgr, 1 - _TINT, _palette(classes)[values, 2::-1], _TINT, 0)
        bgr = np.where((class_ids(classes)[values] == NO_LABEL)[..., None], bgr, tinted).astype(np.uint8)
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()
