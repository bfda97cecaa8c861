"""A camera's last day, in a fixed amount of memory: its shares, its doubt, and when its states changed."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from textond.client.protocol import Fields
from textond.daemon.config.settings import Plan
from textond.daemon.workers.tasks import Outcome

HOUR, DAY = 3600, 86_400
STEPS = {HOUR: 10, DAY: 300}  # for each span that can be asked for, the seconds that one point stands for
MOST_CHANGES = 200  # of the status, and of each rule
_SAMPLE_EVERY = 1.0  # seconds; the frames between cost nothing


class _Means:
    """The mean of some values in each step of the latest span, in a ring."""

    def __init__(self, span: int, width: int) -> None:
        self._step, length = STEPS[span], span // STEPS[span]
        self._steps, self._counts = np.zeros(length, np.int64), np.zeros(length, np.int32)
        self._sums = np.zeros((length, width), np.float32)

    def add(self, values: Sequence[float], now: float) -> None:
        step = int(now // self._step)
        slot = step % len(self._steps)
        if self._steps[slot] != step:
            self._steps[slot], self._counts[slot], self._sums[slot] = step, 0, 0
        self._counts[slot] += 1
        self._sums[slot] += values

    def report(self, now: float) -> Fields:
        """The middle of each step that has values, and a list of means for each of the values."""
        slots = np.flatnonzero((self._counts > 0) & (self._steps > now // self._step - len(self._steps)))
        slots = slots[np.argsort(self._steps[slots])]
        times = np.minimum((self._steps[slots] + 0.5) * self._step, now)
        return {
            "times": times.tolist(),
            "columns": (self._sums[slots].T / self._counts[slots]).round(4).tolist(),
        }


def _series(width: int) -> dict[int, _Means]:
    return {span: _Means(span, width) for span in STEPS}


class History:
    """Times are on the monotonic clock. An area is a zone's name, or None for the whole frame."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._doubt = _series(1)
        self._areas: dict[str | None, dict[int, _Means]] = {}
        self._changes: dict[str | None, deque[Fields]] = {}  # by rule, or None for the status
        self._next_sample = float("-inf")

    def replan(self, plan: Plan) -> None:
        """Keep only what still means the same."""
        old, new, same_classes = (
            self._plan.camera,
            plan.camera,
            self._plan.model.classes == plan.model.classes,
        )
        self._areas = {
            area: series
            for area, series in self._areas.items()
            if same_classes and (area is None or old.zones[area] == new.zones.get(area))
        }
        self._changes = {
            rule: kept for rule, kept in self._changes.items() if rule is None or rule in new.rules
        }
        self._plan = plan

    def add_frame(self, outcome: Outcome, now: float, *, is_believed: bool) -> None:
        """Take in a frame that was labelled under the present plan. Only believed shares are kept."""
        if now < self._next_sample:
            return
        self._next_sample = now + _SAMPLE_EVERY
        for means in self._doubt.values():
            means.add([outcome.margin], now)
        for area, shares in [(None, outcome.whole), *outcome.zones.items()] if is_believed else []:
            values = [outcome.margin if area is None else outcome.zone_margins[area], *shares.classes]
            if area not in self._areas:
                self._areas[area] = _series(len(values))
            for means in self._areas[area].values():
                means.add(values, now)

    def add_change(self, rule: str | None, state: str, now: float, reason: str | None = None) -> None:
        """A rule, or with None the camera's status, has a new state."""
        change = {"time": now, "rule": rule, "state": state, "reason": reason}
        self._changes.setdefault(rule, deque(maxlen=MOST_CHANGES)).append(change)

    def report(self, area: str | None, span: int, now: float) -> Fields:
        """One of the spans in STEPS. The columns of `shares` are the margin, then each class."""
        series = self._areas.get(area)
        return {
            "clock": now,
            "step": STEPS[span],
            "classes": self._plan.model.classes,
            "colours": self._plan.model.colours,
            "shares": series[span].report(now) if series else {"times": [], "columns": []},
            "doubt": self._doubt[span].report(now),
            "changes": [change for changes in self._changes.values() for change in changes],
        }
