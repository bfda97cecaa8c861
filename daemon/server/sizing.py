"""Telling a sender how small its frames may be."""

from textond.client import protocol
from textond.client.protocol import Fields, FrameError
from textond.daemon.config.settings import Settings

# People label the frames that they save, and may then train a model that looks closer. So frames are sent
# larger than the model needs, and larger still where that is cheap or they are kept for labelling.
_LEAST_SIDE, _LEAST_SIDE_FOR_LABELLING = 448, 640
_CHEAP_FPS = 5


def answer(question: Fields, settings: Settings) -> bytes:
    """The reply to a message that has the key `ask`. Raises FrameError."""
    camera = question.get("camera")
    if question.get("v") != protocol.VERSION:
        raise FrameError("bad_version", f"'v' must be {protocol.VERSION}")
    if question["ask"] != protocol.LEAST_SIDE or not protocol.is_camera_name(camera):
        raise FrameError("bad_header", f"a question has a 'camera', and 'ask' is {protocol.LEAST_SIDE}")
    plan = settings.plan(str(camera))
    fps = question.get("fps")
    is_cheap = isinstance(fps, int | float) and fps <= _CHEAP_FPS
    floor = _LEAST_SIDE_FOR_LABELLING if is_cheap or plan.camera.keep_doubtful else _LEAST_SIDE
    # Without reuse, labels are exactly those of `segment()` on the whole frame.
    side = max(plan.model.useful_size, floor) if plan.camera.reuse else None
    return protocol.pack({"camera": camera, protocol.LEAST_SIDE: side})
