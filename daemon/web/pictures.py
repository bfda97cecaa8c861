"""Each camera's latest frame and labels, for the live page.

Keeping one copies the labels alone. Decoding and drawing wait until a browser asks.
"""

from collections import OrderedDict
from typing import NamedTuple

from textond.client.protocol import Buffer, Header
from textond.daemon.config.schema import MEGABYTE
from textond.daemon.config.settings import Plan
from textond.daemon.server.scheduler import Job
from textond.daemon.workers.tasks import Outcome

# Some are kept even while nobody watches, or the page would open empty for a camera that is slow.
_UNWATCHED_BYTES = 32 * MEGABYTE
_WATCHED_BYTES = 256 * MEGABYTE
_WATCH_LASTS = 10.0


class Picture(NamedTuple):
    header: Header
    pixels: Buffer
    plan: Plan
    outcome: Outcome
    maps: bytes

    @property
    def size(self) -> int:
        return len(self.pixels) + len(self.maps)


class Pictures:
    def __init__(self) -> None:
        self.last_watched = float("-inf")
        self._latest: OrderedDict[str, Picture] = OrderedDict()
        self._bytes = 0

    def get(self, camera: str) -> Picture | None:
        return self._latest.get(camera)

    def keep(self, job: Job, plan: Plan, outcome: Outcome, maps: memoryview, now: float) -> None:
        self.forget(job.header.camera)
        picture = self._latest[job.header.camera] = Picture(
            job.header, job.pixels, plan, outcome, bytes(maps)
        )
        self._bytes += picture.size
        room = _WATCHED_BYTES if now - self.last_watched < _WATCH_LASTS else _UNWATCHED_BYTES
        while self._bytes > room:
            self.forget(next(iter(self._latest)))

    def forget(self, camera: str) -> None:
        if picture := self._latest.pop(camera, None):
            self._bytes -= picture.size
