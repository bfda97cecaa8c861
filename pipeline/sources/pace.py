"""Holds frames to a rate."""

import math
import time

_JITTER = 0.1  # of an interval: a frame that is this early is on time


class Pace:
    """At most `fps` frames a second on average, without a burst after a pause."""

    def __init__(self, fps: float | None) -> None:
        self.interval = 1 / fps if fps else 0.0
        self._due = -math.inf

    def is_due(self, now: float) -> bool:
        """Whether to send a frame of that time, on any one clock. A yes uses up the turn."""
        if self.interval and now < self._due - _JITTER * self.interval:
            return False
        is_first = self._due == -math.inf
        self._due = (now if is_first else max(self._due, now - self.interval / 2)) + self.interval
        return True

    def wait(self) -> None:
        """Sleep until the next turn on the monotonic clock, and use it up."""
        time.sleep(max(0.0, self._due - time.monotonic()))
        self.is_due(time.monotonic())
