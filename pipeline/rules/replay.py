"""A camera's rules, played over recorded frames as the daemon would have judged them live."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from textond.pipeline.batch.series import TimedShares
from textond.pipeline.rules.cadence import Cadence
from textond.pipeline.rules.schema import Rule
from textond.pipeline.rules.state import RuleState, rule_value


class _RecordedTiming(NamedTuple):
    """A recording has a cadence of its own, often far slower than the live camera's."""

    max_doubt: float | None
    fps: None = None
    silent_after: None = None
    frozen_after: None = None


class RuleReplay:
    """Those of a camera's rules whose classes the model has."""

    def __init__(
        self,
        rules: Mapping[str, Rule],
        classes: Sequence[str],
        max_doubt: float | None = None,
        min_confidence: float = 0.0,
    ) -> None:
        self._min_confidence = min_confidence
        self._rules, self._classes, self._timing = rules, classes, _RecordedTiming(max_doubt)
        self.names = [name for name, rule in rules.items() if {*rule.classes, *rule.out_of} <= set(classes)]

    def states(self, readings: Iterable[TimedShares]) -> Iterator[list[str]]:
        """Each rule's state after each reading."""
        cadence, rules = Cadence(self._timing), [RuleState(self._rules[name]) for name in self.names]
        previous = None
        for now, shares in readings:
            cadence.record_arrival(now)
            for state in rules:
                if previous is not None:
                    silence = previous + cadence.silent_after
                    state.tend(min(now, silence), cadence.max_doubt)
                    if now > silence:
                        state.update(None, silence)
                        state.tend(now, cadence.max_doubt)
                value = (
                    rule_value(state.rule, shares[state.rule.zone], self._classes, self._min_confidence)
                    if shares
                    else None
                )
                state.update(value, now, cadence.arrival_interval)
                state.tend(now, cadence.max_doubt)
            cadence.record(None, previous := now)
            yield [state.state for state in rules]
