"""A frame tinted with its labels, for people to look at."""

from collections.abc import Sequence

import cv2
import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.media.lettering import LINE_HEIGHT, text_width, write

_TINT = 0.5
PAPER, INK = 32, 240  # the greys of a legend


def tint(bgr: U8, labels: U8, colours: Sequence[Sequence[int]]) -> U8:
    """Blend each class's colour (RGB) into the frame. Pixels without a label stay as they are."""
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(colours), 0] = np.asarray(colours)[:, ::-1]
    blended = cv2.addWeighted(bgr, 1 - _TINT, cv2.applyColorMap(labels, table), _TINT, 0)
    cv2.copyTo(bgr, (labels == NO_LABEL).view(np.uint8), blended)
    return np.asarray(blended, np.uint8)


def legend(shown: Sequence[int], classes: Sequence[str], colours: Sequence[Sequence[int]], width: int) -> U8:
    """A BGR strip with the swatch, id and name of each class in `shown`, in as many rows as it takes."""
    names = [f"{label} {classes[label]}" for label in shown]  # the host may lack a font for the name
    places, x, y = [], 0, 0
    for name in names:
        needed = LINE_HEIGHT + text_width(name) + 10
        if x and x + needed > width:
            x, y = 0, y + LINE_HEIGHT
        places.append((x, y))
        x += needed
    strip = np.full((y + LINE_HEIGHT, width, 3), PAPER, np.uint8)
    for name, label, (x, y) in zip(names, shown, places, strict=True):
        swatch = (x + 4, y + 4), (x + 17, y + 17)
        cv2.rectangle(strip, *swatch, [int(channel) for channel in colours[label][::-1]], cv2.FILLED)
        cv2.rectangle(strip, *swatch, (INK, INK, INK))
        write(strip, name, x + LINE_HEIGHT, y, INK)
    return strip


def overlay(bgr: U8, labels: U8, classes: Sequence[str], colours: Sequence[Sequence[int]]) -> U8:
    """The tinted frame (BGR) above a legend of the classes in it."""
    present = np.flatnonzero(cv2.calcHist([labels], [0], None, [len(classes)], [0, len(classes)])).tolist()
    width = bgr.shape[1]
    # Drawn for a frame of ordinary width and enlarged, so that it stays legible under a 4K frame.
    strip = legend(present, classes, colours, min(width, 960))
    enlarged = cv2.resize(strip, (width, len(strip) * width // strip.shape[1]))
    return np.vstack([tint(bgr, labels, colours), enlarged]).astype(np.uint8, copy=False)


def jpeg(bgr: U8, quality: int = 88) -> bytes:
    """A picture as the bytes of a JPEG file."""
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
