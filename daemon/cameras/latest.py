"""Each camera's latest frame with its labels and numbers, for the live page.

Keeping one copies the labels alone. Decoding and drawing wait until a browser asks.
"""

import math
from typing import NamedTuple

from textond.client.protocol import Buffer, Fields, Header
from textond.daemon.config.schema import MEGABYTE
from textond.daemon.config.settings import Plan
from textond.daemon.workers.tasks import Outcome

_MOST_BYTES = 256 * MEGABYTE
_WATCH_LASTS = 10.0  # seconds
_LINGERING = 5.0  # a frame that no other has replaced for this long may not be replaced soon


class LabelledFrame(NamedTuple):
    """A frame as it arrived, with the worker's outcome and label map, and what the daemon made of it."""

    header: Header
    pixels: Buffer
    plan: Plan
    outcome: Outcome
    labels: bytes  # raw, at working size
    status: str
    rules: dict[str, Fields]  # as in a published result
    time: float  # of its result, on the monotonic clock; it also tells one frame from the next
    taken: float  # in Unix seconds
    has_successor_soon: bool  # its camera is known to be fast

    @property
    def size(self) -> int:
        """The bytes that keeping it takes."""
        return len(self.pixels) + len(self.labels)


class LatestFrames:
    """The main loop writes here; any thread may `get`."""

    def __init__(self, most_bytes: float = _MOST_BYTES) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._latest: dict[str, LabelledFrame] = {}
        self._watched: dict[str, float] = {}  # when each known camera's frame was last asked for

    def get(self, camera: str, now: float) -> LabelledFrame | None:
        """The camera's latest frame, if there was room for it. If not, room is made for its next."""
        if camera in self._watched:
            self._watched[camera] = now
        return self._latest.get(camera)

    def keep(self, frame: LabelledFrame) -> None:
        """Replace the camera's frame. Past the budget, fast cameras that nobody watches lose theirs first."""
        camera, now = frame.header.camera, frame.time
        replaced = self._latest.get(camera)
        self._latest[camera] = frame
        self._bytes += frame.size - (replaced.size if replaced else 0)
        self._watched.setdefault(camera, -math.inf)

        def worth(name: str) -> tuple[bool, bool, float]:
            kept = self._latest[name]
            is_rare = not kept.has_successor_soon or now - kept.time > _LINGERING
            return now - self._watched[name] < _WATCH_LASTS, is_rare, kept.time

        while self._bytes > self._most_bytes:
            self._bytes -= self._latest.pop(min(self._latest, key=worth)).size

    def forget(self, camera: str) -> None:
        """Drop all that is kept about the camera."""
        self._watched.pop(camera, None)
        if frame := self._latest.pop(camera, None):
            self._bytes -= frame.size
