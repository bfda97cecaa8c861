"""Each camera's latest frame and labels, for the live page.

Keeping one copies the labels alone. Decoding and drawing wait until a browser asks.
"""

from collections import OrderedDict
from typing import NamedTuple

from textond.client.protocol import Buffer, Header
from textond.daemon.config.schema import MEGABYTE
from textond.daemon.config.settings import Plan
from textond.daemon.workers.tasks import Outcome

# Some are kept even while nobody watches, or the page would open empty for a camera that is slow.
_UNWATCHED_BYTES = 32 * MEGABYTE
_WATCHED_BYTES = 256 * MEGABYTE
_WATCH_LASTS = 10.0


class LabelledFrame(NamedTuple):
    """A frame as it arrived, with the worker's outcome and its payload."""

    header: Header
    pixels: Buffer
    plan: Plan
    outcome: Outcome
    maps: bytes

    @property
    def size(self) -> int:
        """The bytes that keeping it takes."""
        return len(self.pixels) + len(self.maps)


class LatestFrames:
    """The main loop writes here; any thread may `get`, and set `last_watched`."""

    def __init__(self) -> None:
        self.last_watched = float("-inf")
        self._latest: OrderedDict[str, LabelledFrame] = OrderedDict()
        self._bytes = 0

    def get(self, camera: str) -> LabelledFrame | None:
        """The camera's latest frame, if there was room for it."""
        return self._latest.get(camera)

    def keep(self, frame: LabelledFrame, now: float) -> None:
        """Replace the camera's frame. Past the budget, the oldest frames of any camera go."""
        self.forget(frame.header.camera)
        self._latest[frame.header.camera] = frame
        self._bytes += frame.size
        room = _WATCHED_BYTES if now - self.last_watched < _WATCH_LASTS else _UNWATCHED_BYTES
        while self._bytes > room:
            self.forget(next(iter(self._latest)))

    def forget(self, camera: str) -> None:
        """Drop the camera's frame."""
        if frame := self._latest.pop(camera, None):
            self._bytes -= frame.size
