"""Pictures for the live page. Imported when the first is asked for, as it brings OpenCV with it."""

import cv2
import numpy as np

from textond.daemon.cameras.latest import LabelledFrame
from textond.daemon.workers.decoding import decode
from textond.pipeline.media.depth import Pixels, to_8_bits
from textond.pipeline.media.overlay import jpeg, tint

_LONGEST_SIDE = 800


def tinted_jpeg(frame: LabelledFrame) -> bytes:
    """The frame, made small and tinted with its labels' colours."""
    outcome = frame.outcome
    labels = np.frombuffer(frame.maps[: outcome.labels_bytes], np.uint8)
    if outcome.encoding == "png":
        labels = np.asarray(cv2.imdecode(labels, cv2.IMREAD_GRAYSCALE), np.uint8)
    scale = min(1.0, _LONGEST_SIDE / max(outcome.frame_size))
    size = [max(1, round(side * scale)) for side in outcome.frame_size]
    shown = cv2.resize(to_8_bits(_pixels(frame), frame.plan.model.levels), size)
    labelled = cv2.resize(labels.reshape(outcome.map_size[::-1]), size, interpolation=cv2.INTER_NEAREST_EXACT)
    return jpeg(tint(np.asarray(shown, np.uint8), np.asarray(labelled, np.uint8), frame.plan.model.colours))


def frame_png(frame: LabelledFrame) -> bytes:
    """The frame exactly as the model saw it."""
    return cv2.imencode(".png", _pixels(frame))[1].tobytes()


def _pixels(frame: LabelledFrame) -> Pixels:
    width, height = frame.outcome.frame_size
    return decode(frame.header, frame.pixels, width * height)
