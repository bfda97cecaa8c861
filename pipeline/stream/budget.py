"""The background thread on which streams run their teachers, and how they share it."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_PLACE_KEPT = 2.5  # seconds after its last request that a stream keeps its place in the queue


class TeacherBudget:
    """Runs one key frame at a time, for at most `share` of the time. The longest-waiting stream goes next.

    Streams ask again with every frame, so the frame that gets its turn is a fresh one.
    """

    def __init__(self, share: float = 0.5, clock: Callable[[], float] = time.monotonic) -> None:
        self.share, self._clock = share, clock
        self._thread = ThreadPoolExecutor(1, "textond-teacher")
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, float] = {}  # in order of first request: the time of the last
        self._free_at = 0.0

    def try_start(
        self, stream: Hashable, prepare: Callable[[], Callable[[], Result]]
    ) -> Future[Result] | None:
        """If it is this stream's turn, call `prepare` now, and what that returns in the background."""
        with self._lock:
            now = self._waiting[stream] = self._clock()
            while now - self._waiting[first := next(iter(self._waiting))] > _PLACE_KEPT:
                del self._waiting[first]
            if now < self._free_at or first != stream:
                return None
            work = prepare()
            del self._waiting[stream]
            self._free_at = float("inf")
        return self._thread.submit(self._run, work)

    def _run(self, work: Callable[[], Result]) -> Result:
        started = self._clock()
        try:
            return work()
        finally:
            self._free_at = started + (self._clock() - started) / self.share


SHARED_BUDGET = TeacherBudget()  # for the streams of this process that are given no other
