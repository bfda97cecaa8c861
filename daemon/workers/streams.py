"""The streams of the cameras that one worker has served lately."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

from textond.pipeline import Segmenter
from textond.pipeline.stream.budget import TeacherBudget
from textond.pipeline.stream.guided import GuidedStream, Pacing
from textond.pipeline.stream.reuse import MAX_SECONDS, Stream

_MOST_STREAMS = 64


class _Kept(NamedTuple):
    number: int
    segmenter: Segmenter
    stream: Stream | GuidedStream
    used: float


class Streams:
    """One stream for each camera. Those with a teacher share this worker's budget for key frames."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.budget = TeacherBudget(clock=clock)
        # Dropped frames would make a fast camera look slow from here, so the daemon decides which are.
        self._pacing = Pacing(clock, self.budget, slow_after=math.inf)
        self._kept: OrderedDict[str, _Kept] = OrderedDict()  # by camera, least recently used first

    def get(self, camera: str, number: int, segmenter: Segmenter) -> Stream | GuidedStream:
        """The camera's stream: a new one if the number or the model has changed, or after a long pause."""
        now = self._pacing.clock()
        while self._kept and self._should_go(next(iter(self._kept.values())), now):
            self._kept.popitem(last=False)
        kept = self._kept.pop(camera, None)
        if kept and kept.number == number and kept.segmenter is segmenter:
            stream = kept.stream
        else:
            stream = segmenter.stream(self._pacing)
        self._kept[camera] = _Kept(number, segmenter, stream, now)
        return stream

    def _should_go(self, oldest: _Kept, now: float) -> bool:
        # A new guided stream costs a teacher run, so those are never dropped merely to make room.
        is_spare = len(self._kept) > _MOST_STREAMS and isinstance(oldest.stream, Stream)
        return is_spare or now - oldest.used > MAX_SECONDS
