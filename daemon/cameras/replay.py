"""A camera's rules, played over recorded frames as the daemon would have judged them live."""

from collections.abc import Iterable, Iterator, Sequence

from textond.daemon.cameras.cadence import Cadence
from textond.daemon.cameras.rules import RuleState, rule_value
from textond.daemon.config.schema import CameraConfig
from textond.pipeline.batch.series import Reading


class RuleReplay:
    """Those of a camera's rules whose classes the model has."""

    def __init__(self, camera: CameraConfig, classes: Sequence[str]) -> None:
        # An archive has a cadence of its own, often far slower than the live camera's.
        self._camera = camera.model_copy(update={"fps": None, "silent_after": None})
        self._classes = classes
        self.names = [
            name for name, rule in camera.rules.items() if {*rule.classes, *rule.out_of} <= set(classes)
        ]

    def states(self, readings: Iterable[Reading]) -> Iterator[list[str]]:
        """Each rule's state after each reading."""
        cadence, rules = Cadence(self._camera), [RuleState(self._camera.rules[name]) for name in self.names]
        previous = None
        for now, shares in readings:
            for state in rules:
                if previous is not None and cadence.is_silent(now):
                    state.update(None, previous + cadence.silent_after)
                    state.expire(now, cadence.max_doubt)
                value = rule_value(state.rule, shares[state.rule.zone], self._classes) if shares else None
                state.update(value, now)
                state.expire(now, cadence.max_doubt)
            cadence.record(None, previous := now)
            yield [state.state for state in rules]
