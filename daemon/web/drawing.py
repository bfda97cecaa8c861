"""Pictures for the live page. Imported when the first is asked for, as it brings OpenCV with it."""

import cv2
import numpy as np

from textond.daemon.web.pictures import Picture
from textond.daemon.workers.decoding import decode
from textond.pipeline.arrays import U8
from textond.pipeline.media.overlay import jpeg, tint

_LONGEST_SIDE = 800


def tinted_jpeg(picture: Picture) -> bytes:
    outcome = picture.outcome
    labels = np.frombuffer(picture.maps[: outcome.labels_bytes], np.uint8)
    if outcome.encoding == "png":
        labels = np.asarray(cv2.imdecode(labels, cv2.IMREAD_GRAYSCALE), np.uint8)
    scale = min(1.0, _LONGEST_SIDE / max(outcome.frame_size))
    size = [max(1, round(side * scale)) for side in outcome.frame_size]
    shown = cv2.resize(_frame(picture), size)
    labelled = cv2.resize(labels.reshape(outcome.map_size[::-1]), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return jpeg(tint(np.asarray(shown, np.uint8), np.asarray(labelled, np.uint8), picture.plan.model.colours))


def frame_png(picture: Picture) -> bytes:
    """The frame exactly as the model saw it."""
    return cv2.imencode(".png", _frame(picture))[1].tobytes()


def _frame(picture: Picture) -> U8:
    width, height = picture.outcome.frame_size
    return decode(picture.header, picture.pixels, width * height)
