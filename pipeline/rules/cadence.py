"""A camera's rhythm, learnt from its frames: whether it is fast, silent or frozen."""

import itertools
import statistics
from collections import deque
from typing import Protocol

SLOW_INTERVAL = 2.5  # seconds between frames: a camera as slow as this gets the teacher on each one

_GAPS_KEPT = 16
_GAPS_TO_SPOT_AN_OUTAGE = 4
_INTERVALS_OF_PATIENCE = 2.5  # one picture may go missing, and the next be late

# Seconds. These are the limits for a fast camera; a slow one's grow with its interval.
_LEAST_SILENCE = 30.0
_LEAST_FREEZE = 120.0
_LEAST_DOUBT = 120.0
# A camera that has sent one picture and no second is more likely slow than dead.
_FIRST_SILENCE = 600.0
_REPEATS_TO_FREEZE = 2  # a sender that restarts may send its last picture once more


class Timing(Protocol):
    """The keys of a camera's config that overrule what is learnt. None leaves it to the cadence."""

    @property
    def fps(self) -> float | None:
        """The most frames a second that it sends."""

    @property
    def silent_after(self) -> float | None:
        """Seconds without a frame until it is silent."""

    @property
    def frozen_after(self) -> float | None:
        """Seconds of the same picture until it is frozen."""

    @property
    def max_doubt(self) -> float | None:
        """Seconds without a reading until a rule is unknown."""


class _Interval:
    """The usual time between the occurrences of something."""

    def __init__(self) -> None:
        self.seconds: float | None = None
        self.last: float | None = None
        self._gaps: deque[float] = deque(maxlen=_GAPS_KEPT)

    def record(self, now: float) -> None:
        if self.last is not None:
            self._gaps.append(now - self.last)
            # A long gap that came once was an outage. One that came twice is part of the rhythm, as it
            # is for a camera that sends bursts, or that slows down at night.
            self.seconds = sorted(self._gaps)[-2 if len(self._gaps) >= _GAPS_TO_SPOT_AN_OUTAGE else -1]
        self.last = now


class Cadence:
    """How often one camera's frames come and change. A limit in the config wins over a learnt one."""

    def __init__(self, config: Timing) -> None:
        self.config = config
        self._frames, self._changes = _Interval(), _Interval()
        self._arrivals: deque[float] = deque(maxlen=4)
        self._fingerprint: int | None = None
        self._repeats = 0
        self._unchanged_for = 0.0

    def record_arrival(self, now: float) -> None:
        """Take in a frame that has come, whether or not it will be labelled."""
        self._arrivals.append(now)

    @property
    def arrival_interval(self) -> float | None:
        """The seconds between the latest frames that came, which one pause does not change."""
        gaps = [later - earlier for earlier, later in itertools.pairwise(self._arrivals)]
        return statistics.median_low(gaps) if gaps else None

    @property
    def is_fast(self) -> bool:
        """Whether frames come too often for each to wait for a teacher. Assumed until the second one."""
        return (self.arrival_interval or (1 / self.config.fps if self.config.fps else 0)) < SLOW_INTERVAL

    def record(self, fingerprint: int | None, now: float) -> None:
        """Take in a labelled frame. A black one has no fingerprint, and never counts as a repeat."""
        if fingerprint is None or fingerprint != self._fingerprint:
            self._fingerprint, self._repeats, self._unchanged_for = fingerprint, 0, 0.0
            self._changes.record(now)
        elif self._frames.last is not None:
            self._repeats += 1
            if not self.is_silent(now):  # an outage says nothing about the picture
                self._unchanged_for += now - self._frames.last
        self._frames.record(now)

    def is_silent(self, now: float) -> bool:
        """Whether the next frame is overdue, or none has ever come."""
        return self._frames.last is None or now - self._frames.last > self.silent_after

    @property
    def is_frozen(self) -> bool:
        """Whether the latest frame has been repeated for too long."""
        if self._repeats < _REPEATS_TO_FREEZE:
            return False
        # A snapshot address may be fetched far more often than its picture is renewed.
        usual = max(self._patience, _INTERVALS_OF_PATIENCE * (self._changes.seconds or 0))
        return self._unchanged_for > (self.config.frozen_after or max(_LEAST_FREEZE, usual))

    @property
    def silent_after(self) -> float:
        """The seconds without a frame after which the camera is silent."""
        is_known = self._frames.seconds is not None or self.config.fps is not None
        return self.config.silent_after or max(_LEAST_SILENCE if is_known else _FIRST_SILENCE, self._patience)

    @property
    def max_doubt(self) -> float:
        """The seconds for which a rule keeps its state without a reading to support it."""
        return self.config.max_doubt or max(_LEAST_DOUBT, self._patience)

    @property
    def _patience(self) -> float:
        least = 1 / self.config.fps if self.config.fps else 0
        return _INTERVALS_OF_PATIENCE * max(self._frames.seconds or 0, least)
