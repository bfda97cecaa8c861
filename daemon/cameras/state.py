"""What the daemon knows about each camera: its counts, whether to believe it, its zones and rules."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from textond.client.protocol import Fields, FrameError
from textond.daemon.cameras.history import History
from textond.daemon.config.settings import Plan, Settings
from textond.daemon.logs import log
from textond.daemon.workers.tasks import Outcome
from textond.pipeline.result import is_unfamiliar
from textond.pipeline.rules.cadence import Cadence
from textond.pipeline.rules.state import UNKNOWN, RuleState, rule_value

OK, UNFAMILIAR, FROZEN, SILENT = STATUSES = "ok", "unfamiliar", "frozen", "silent"

_LOSSES_TO_BAR = 4
_BAR_SECONDS = 60
_MOST_FORGOTTEN = 20


class Fault(NamedTuple):
    """Something that went wrong, for the live page."""

    time: float  # monotonic
    cause: str


def judge(plan: Plan, outcome: Outcome) -> str:
    """The status of a frame on its own."""
    return UNFAMILIAR if is_unfamiliar(outcome.novelty, plan.camera.max_novelty) else OK


def reason_for(status: str, outcome: Outcome) -> str | None:
    """Why a frame that has this status is not believed, or None if it is."""
    return {UNFAMILIAR: outcome.reason, FROZEN: "the camera keeps sending the same picture"}.get(status)


def zone_report(plan: Plan, outcome: Outcome | None) -> dict[str, Fields]:
    """The `zones` of a result. Without an outcome to believe they hold no shares: zeros would be read."""
    if outcome is None:
        nothing = {"available": False, "coverage": {}, "unknown": 1.0, "margin": 1.0}
        return dict.fromkeys(plan.camera.zones, nothing)
    return {
        name: {
            "available": True,
            "coverage": dict(zip(plan.model.classes, shares.classes, strict=True)),
            "unknown": shares.unknown,
            "margin": outcome.zone_margins[name],
        }
        for name, shares in outcome.zones.items()
    }


@dataclass
class Counts:
    """received = published + dropped + rejected + the frames that are waiting or being labelled."""

    received: int = 0
    published: int = 0
    # One reason of each kind starts at 0, so that sums over reasons exist for every camera.
    dropped: Counter[str] = field(default_factory=lambda: Counter(superseded=0))
    rejected: Counter[str] = field(default_factory=lambda: Counter(bad_image=0))

    def copy(self) -> "Counts":
        """Counts that later frames will not change."""
        return Counts(self.received, self.published, self.dropped.copy(), self.rejected.copy())


class Camera:
    """One source of live frames. Every method takes the time, from a monotonic clock."""

    def __init__(self, name: str, plan: Plan, now: float) -> None:
        self.name = name
        self.plan = plan
        self.counts = Counts()
        self.status = SILENT
        self.cadence = Cadence(plan.camera)
        self.rules = {name: RuleState(rule) for name, rule in plan.camera.rules.items()}
        self.last_frame = now
        self.last_result: float | None = None
        self.latest: tuple[Plan, Outcome] | None = None
        self.stage_seconds: Counter[str] = Counter()
        self.history = History(plan)
        self.fault: Fault | None = None  # why a frame since the last result got none
        self.barred_until = now
        self._losses_in_a_row = 0
        self._event_numbers = itertools.count(1)

    def replan(self, plan: Plan, now: float) -> None:
        """Adopt new settings. A rule keeps its state if neither it nor its zone has changed.

        With another model, it is in doubt until that model has labelled a frame.
        """
        old, new = self.plan.camera, plan.camera
        kept = {
            name: state
            for name, state in self.rules.items()
            if new.rules.get(name) == state.rule
            and new.zones.get(state.rule.zone or "") == old.zones.get(state.rule.zone or "")
        }
        self.rules = {name: kept.get(name) or RuleState(rule) for name, rule in new.rules.items()}
        self.history.replan(plan)
        for name, state in self.rules.items():
            if name not in kept and name in old.rules:
                self.history.add_change(name, UNKNOWN, now)
            elif plan.model.id != self.plan.model.id:
                state.update(None, now)
        self.plan, self.cadence.config = plan, new

    def observe(self, plan: Plan, outcome: Outcome, now: float) -> list[Fields]:
        """Take in a frame that was labelled under `plan`. Returns the events that it causes."""
        events = self.tend(now) if self.cadence.is_silent(now) else []
        self.cadence.record(outcome.fingerprint, now)
        self.latest, self.last_result, self._losses_in_a_row = (plan, outcome), now, 0
        self.fault = None
        events += self._become(FROZEN if self.cadence.is_frozen else judge(plan, outcome), now)
        if plan.id != self.plan.id:  # a frame from before a reload fits no new rule
            return events
        self.history.add_frame(outcome, now, is_believed=self.status == OK)
        if self.status != OK:
            return events
        for name, state in self.rules.items():
            shares = outcome.whole if state.rule.zone is None else outcome.zones[state.rule.zone]
            value = rule_value(state.rule, shares, plan.model.classes, plan.camera.min_confidence)
            if previous := state.update(value, now, self.cadence.arrival_interval):
                events.append(self._rule_event(name, previous, now))
        return events

    def tend(self, now: float) -> list[Fields]:
        """Notice silence, and rules whose hold or doubt has run out. Returns the events."""
        events = self._become(SILENT, now) if self.cadence.is_silent(now) else []
        max_doubt = self.cadence.max_doubt
        for name, state in self.rules.items():
            if previous := state.tend(now, max_doubt):
                events.append(self._rule_event(name, previous, now))
        return events

    def lose_frame(self, now: float) -> None:
        """A worker was lost with this camera's frame. Repeated losses bar it, to protect other cameras."""
        self.counts.dropped["worker_lost"] += 1
        self.fault = Fault(now, "a worker died or was stuck on its frame")
        self._losses_in_a_row += 1
        if self._losses_in_a_row >= _LOSSES_TO_BAR:
            message = "frames from camera %r keep ending workers; barring it for %d s"
            log.error(message, self.name, _BAR_SECONDS, extra={"kind": self.name})
            self.barred_until = now + _BAR_SECONDS
            self.fault = Fault(
                now, f"its frames keep ending workers, so they are dropped for {_BAR_SECONDS} s"
            )

    @property
    def reason(self) -> str | None:
        """Why the camera is not believed, or None if it is."""
        if self.latest is None or self.status == SILENT:
            return self.fault.cause if self.fault else "no usable frame is coming"
        return reason_for(self.status, self.latest[1])

    @property
    def margin(self) -> float | None:
        """That of the latest frame, unless the camera is down."""
        return self.latest[1].margin if self.latest and self.status in (OK, UNFAMILIAR) else None

    def zones(self) -> dict[str, Fields]:
        """The zones' present shares, in the form that results have."""
        if self.status != OK or self.latest is None or self.latest[0].id != self.plan.id:
            return zone_report(self.plan, None)
        return zone_report(*self.latest)

    def rule_report(self) -> dict[str, Fields]:
        """The `rules` of a result. A camera that is down gives no verdict, not its last one."""
        down = self.status in (SILENT, FROZEN)
        return {
            name: {"state": UNKNOWN if down else state.state, "value": state.value}
            for name, state in self.rules.items()
        }

    def _become(self, status: str, now: float) -> list[Fields]:
        previous, self.status = self.status, status
        if status == previous:
            return []
        if status != OK:
            for state in self.rules.values():
                state.update(None, now)
        self.history.add_change(None, status, now, self.reason)
        described = f"{status}: {self.reason}" if self.reason else status
        log.info("camera %r is %s", self.name, described, extra={"kind": self.name})
        if not (self.plan.camera.zones or self.rules):
            return []
        return [self._event("status", previous, status) | {"reason": self.reason}]

    def _rule_event(self, name: str, previous: str, now: float) -> Fields:
        rule = self.rules[name]
        self.history.add_change(name, rule.state, now)
        log.info("camera %r: rule %r is %s", self.name, name, rule.state, extra={"kind": (self.name, name)})
        details = {"rule": name, "zone": rule.rule.zone, "value": rule.value}
        return self._event("rule", previous, rule.state) | details

    def _event(self, kind: str, previous: str, state: str) -> Fields:
        change = {"type": kind, "previous": previous, "state": state}
        return {"camera": self.name, "number": next(self._event_numbers), "time": time.time(), **change}


class Cameras:
    """The cameras in the config, and a bounded number of others that have sent a frame lately."""

    def __init__(self, settings: Settings, now: float) -> None:
        self.unnamed = Counts()  # frames without a usable name, or from a camera over the limit
        self.stray_fault: Fault | None = None  # why the latest of those was rejected
        self.forgotten: dict[str, float] = {}  # the latest few, with the times of their last frames
        self._by_name: dict[str, Camera] = {}
        self.configure(settings, now)

    def __iter__(self) -> Iterator[Camera]:
        return iter(self._by_name.values())

    def get(self, name: str) -> Camera | None:
        """The camera of that name, if it is known."""
        return self._by_name.get(name)

    def configure(self, settings: Settings, now: float) -> None:
        """Adopt new settings, and add the cameras that they list."""
        self._settings = settings
        for camera in self:
            if (plan := settings.plan(camera.name)) != camera.plan:
                camera.replan(plan, now)
        for name in settings.plans:
            if name not in self._by_name:
                self._add(name, now)

    def admit(self, name: str, now: float) -> Camera:
        """The camera that has just sent a frame. Raises FrameError if it is one too many."""
        if (camera := self._by_name.get(name)) is None:
            limit = self._settings.config.limits.cameras
            if len(self._by_name) >= limit:
                raise FrameError("too_many_cameras", f"there are {limit} cameras already (limits.cameras)")
            camera = self._add(name, now)
        camera.last_frame = now
        return camera

    def overdue(self, now: float) -> list[Camera]:
        """The cameras outside the config that have sent nothing for `limits.forget_after`."""
        since = now - self._settings.config.limits.forget_after
        return [each for each in self if each.last_frame < since and each.name not in self._settings.plans]

    def forget(self, camera: Camera) -> None:
        """Drop a camera and its counts."""
        del self._by_name[camera.name]
        self.forgotten = dict([*self.forgotten.items(), (camera.name, camera.last_frame)][-_MOST_FORGOTTEN:])

    def _add(self, name: str, now: float) -> Camera:
        self.forgotten.pop(name, None)
        camera = self._by_name[name] = Camera(name, self._settings.plan(name), now)
        return camera
