"""Thresholds on class shares, with hysteresis and a hold time."""

import math
from collections.abc import Sequence

from textond.pipeline.rules.schema import Rule
from textond.pipeline.zones.polygons import Shares

ON, OFF, UNKNOWN = "on", "off", "unknown"

# A ratio of two slivers is noise: cloud / (cloud + sky) means nothing when a zone holds neither.
_SMALLEST_WHOLE = 0.01
_DEFAULT_HYSTERESIS = 0.2


def rule_value(
    rule: Rule, shares: Shares, classes: Sequence[str], min_confidence: float = 0.0
) -> float | None:
    """The share or ratio that the rule watches, or None if too little of the zone is known to say.

    With no `min_confidence`, only places that belong to no class lack a label, such as a fisheye's
    corners. They are no part of the zone. With one, a pixel without a label may be of any class.
    """
    if min_confidence and shares.unknown > rule.max_unknown:
        return None
    part, whole = (
        sum(shares.classes[classes.index(name)] for name in set(names))
        for names in (rule.classes, rule.out_of)
    )
    if not rule.out_of:
        whole = 1.0 if min_confidence else 1 - shares.unknown
    return min(part / whole, 1.0) if whole >= _SMALLEST_WHOLE else None


class RuleState:
    """One rule of one camera. It stays UNKNOWN until the first verdict has lasted for the hold time.

    A still, or the last of a short burst, stands until the next one, so the clock can end its hold. In a
    stream only frames can: the last one before a stall is often damaged, and must not switch anything.
    """

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.state = UNKNOWN
        self.value: float | None = None
        self._candidate: str | None = None
        self._candidate_since = 0.0
        self._doubted_since: float | None = None
        # The first and the last of the latest readings that came within the hold time of each other.
        self._run_start = self._run_end = -math.inf

    def update(self, value: float | None, now: float, interval: float | None = None) -> str | None:
        """Take a reading, or None for doubt, which holds the state. Returns the old state if it changes.

        `interval` is the camera's time between frames. If the hold would end before the next one could
        contradict this one, there is nothing to wait for.
        """
        self.value = value
        verdict = None if value is None else self._verdict(value)
        if verdict != self._candidate:
            self._candidate, self._candidate_since = verdict, now
        if verdict is None:
            if self._doubted_since is None:
                self._doubted_since = now
            return None
        if now - self._run_end >= self.rule.hold:
            self._run_start = now
        self._run_end = now
        # A contrary reading does not end the doubt: scattered ones would keep the old state for ever.
        if verdict != self.state and max(now - self._candidate_since, interval or 0) < self.rule.hold:
            return None
        return self._become(verdict)

    def tend(self, now: float, max_doubt: float) -> str | None:
        """Let time pass, which may end a hold or a doubt. Returns the old state if it changes."""
        if self._candidate is None:
            is_overdue = self._doubted_since is not None and now - self._doubted_since > max_doubt
            return self._become(UNKNOWN) if is_overdue else None
        is_stream = self._run_end - self._run_start >= self.rule.hold
        if not is_stream and now - self._candidate_since >= self.rule.hold:
            return self._become(self._candidate)
        return None

    def _become(self, state: str) -> str | None:
        if state != UNKNOWN:
            self._doubted_since = None
        previous, self.state = self.state, state
        return None if previous == state else previous

    def _verdict(self, value: float) -> str:
        rule = self.rule
        sign, threshold = (1, rule.above) if rule.above is not None else (-1, rule.below or 0.0)
        if self.state == ON:
            margin = _DEFAULT_HYSTERESIS * min(threshold, 1 - threshold)
            threshold = threshold - sign * margin if rule.clear is None else rule.clear
        return ON if sign * value > sign * threshold else OFF
