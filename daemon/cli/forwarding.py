"""From a source's shots to the daemon, each in the cheapest form that the daemon takes."""

from collections.abc import Iterator

import av
import cv2

from textond.client import Sender, protocol
from textond.client.sizing import SizeAdvice
from textond.daemon.logs import log
from textond.pipeline.errors import InputError
from textond.pipeline.media.shots import Shot, ShotConverter

_LARGE_WIDTH = 1280


def forward_shots(
    shots: Iterator[Shot], sender: Sender, advice: SizeAdvice | None, encoding: str, *, endless: bool
) -> int:
    """Send every shot, and count those that the daemon took. Raises InputError if a file finds no daemon."""
    convert, count, misses = ShotConverter(), 0, 0
    for shot in shots:
        if not (advice or count or misses) and isinstance(shot, av.VideoFrame) and shot.width >= _LARGE_WIDTH:
            log.info("frames are sent whole; with --requests, they would be scaled to what the model can use")
        try:
            taken = _send(shot, sender, advice, convert, encoding)
        except InputError as error:
            log.warning("a frame of camera %r was dropped: %s", sender.camera, error)
            continue
        del shot  # or it would hold one of the decoder's buffers while the next is decoded
        if taken:
            count, misses = count + 1, 0
            continue
        misses += 1
        if not endless:
            raise InputError(f"no daemon takes frames at {sender.endpoint}: is `textond serve` running?")
        if misses == 10:  # a few go missing whenever a connection is being made
            log.warning("no daemon takes frames at %s; they are discarded until one does", sender.endpoint)
    return count


def _send(
    shot: Shot, sender: Sender, advice: SizeAdvice | None, convert: ShotConverter, encoding: str
) -> bool:
    if isinstance(shot, bytes) and protocol.compressed_encoding(shot):
        return sender.send(shot)  # as the camera made it: the daemon decodes no more of it than it needs
    pixels, size = convert(shot, advice.least_side() if advice and isinstance(shot, av.VideoFrame) else None)
    if encoding == "bgr8" or pixels.dtype.kind == "f":
        return sender.send(pixels, frame_size=size)
    suffix = f".{encoding}" if pixels.itemsize == 1 else ".png"  # JPEG would lose a deep picture's values
    return sender.send(cv2.imencode(suffix, pixels)[1].data, frame_size=size)
