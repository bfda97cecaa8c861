"""What the daemon knows about each camera: its counts, whether to believe it, its zones and rules."""

import time
from collections import Counter
from collections.abc import Iterator

from textond.client.protocol import Fields, FrameError
from textond.daemon.cameras.rules import UNKNOWN, RuleState, rule_value
from textond.daemon.config.settings import Plan, Settings
from textond.daemon.logs import log
from textond.daemon.workers.tasks import Outcome

OK, UNFAMILIAR, FROZEN, SILENT = STATUSES = "ok", "unfamiliar", "frozen", "silent"

_LOSSES_TO_BAR = 4
_BAR_SECONDS = 60


def judge(plan: Plan, outcome: Outcome) -> str:
    """The status of a frame on its own."""
    return OK if outcome.novelty <= plan.camera.max_novelty else UNFAMILIAR


def zone_report(plan: Plan, outcome: Outcome | None) -> dict[str, Fields]:
    """The `zones` of a result. Without an outcome to believe they hold no shares: zeros would be read."""
    if outcome is None:
        return {name: {"available": False, "coverage": {}, "unknown": 1.0} for name in plan.camera.zones}
    return {
        name: {
            "available": True,
            "coverage": dict(zip(plan.model.classes, shares.classes, strict=True)),
            "unknown": shares.unknown,
        }
        for name, shares in outcome.zones.items()
    }


class Counts:
    """received = published + dropped + rejected + the frames that are waiting or being labelled."""

    def __init__(self) -> None:
        self.received = 0
        self.published = 0
        # One reason of each kind starts at 0, so that sums over reasons exist for every camera.
        self.dropped = Counter({"superseded": 0})
        self.rejected = Counter({"bad_image": 0})


class Camera:
    def __init__(self, name: str, plan: Plan, now: float) -> None:
        self.name = name
        self.plan = plan
        self.counts = Counts()
        self.status = SILENT
        self.rules = {name: RuleState(rule) for name, rule in plan.camera.rules.items()}
        self.last_frame = now
        self.last_result: float | None = None
        self.latest: tuple[Plan, Outcome] | None = None
        self.stage_seconds: Counter[str] = Counter()
        self.barred_until = now
        self._losses_in_a_row = 0
        self._last_change = now

    def replan(self, plan: Plan) -> None:
        """Adopt new settings. A rule keeps its state if neither it nor its zone has changed."""
        old, new = self.plan.camera, plan.camera
        kept = {
            name: state
            for name, state in self.rules.items()
            if new.rules.get(name) == state.rule
            and new.zones.get(state.rule.zone or "") == old.zones.get(state.rule.zone or "")
        }
        self.rules = {name: kept.get(name) or RuleState(rule) for name, rule in new.rules.items()}
        self.plan = plan

    def observe(self, plan: Plan, outcome: Outcome, now: float) -> list[Fields]:
        """Take in a frame that was labelled under `plan`. Returns the events that it causes."""
        if self.latest is None or outcome.fingerprint != self.latest[1].fingerprint:
            self._last_change = now
        self.latest, self.last_result, self._losses_in_a_row = (plan, outcome), now, 0
        frozen = now - self._last_change > plan.camera.frozen_after
        events = self._become(FROZEN if frozen else judge(plan, outcome))
        if self.status != OK or plan is not self.plan:  # a frame from before a reload fits no new rule
            return events
        for name, state in self.rules.items():
            shares = outcome.whole if state.rule.zone is None else outcome.zones[state.rule.zone]
            if previous := state.update(rule_value(state.rule, shares, plan.model.classes), now):
                log.info("camera %r: rule %r is %s", self.name, name, state.state)
                details = {"rule": name, "zone": state.rule.zone, "value": state.value}
                events.append(self._event("rule", previous, state.state) | details)
        return events

    def lose_frame(self, now: float) -> None:
        """A worker was lost with this camera's frame. If it is to blame, it must not take all the others."""
        self.counts.dropped["worker_lost"] += 1
        self._losses_in_a_row += 1
        if self._losses_in_a_row >= _LOSSES_TO_BAR:
            log.error(
                "frames from camera %r keep ending workers; barring it for %d s", self.name, _BAR_SECONDS
            )
            self.barred_until = now + _BAR_SECONDS

    def check_silence(self, now: float) -> list[Fields]:
        if self.last_result is not None and now - self.last_result > self.plan.camera.silent_after:
            return self._become(SILENT)
        return []

    def zones(self) -> dict[str, Fields]:
        if self.status != OK or self.latest is None or self.latest[0] is not self.plan:
            return zone_report(self.plan, None)
        return zone_report(*self.latest)

    def rule_report(self) -> dict[str, Fields]:
        """The `rules` of a result. A camera that is down gives no verdict, not its last one."""
        down = self.status in (SILENT, FROZEN)
        return {
            name: {"state": UNKNOWN if down else state.state, "value": state.value}
            for name, state in self.rules.items()
        }

    def _become(self, status: str) -> list[Fields]:
        previous, self.status = self.status, status
        if status == previous:
            return []
        if status != OK:
            for state in self.rules.values():
                state.update(None, 0.0)
        log.info("camera %r is %s", self.name, status)
        if not (self.plan.camera.zones or self.rules):
            return []
        return [self._event("status", previous, status)]

    def _event(self, kind: str, previous: str, state: str) -> Fields:
        return {"camera": self.name, "type": kind, "previous": previous, "state": state, "time": time.time()}


class Cameras:
    """The cameras in the config, and a bounded number of others that have sent a frame lately."""

    def __init__(self, settings: Settings, now: float) -> None:
        self.unnamed = Counts()  # frames without a usable name, or from a camera over the limit
        self._by_name: dict[str, Camera] = {}
        self.configure(settings, now)

    def __iter__(self) -> Iterator[Camera]:
        return iter(self._by_name.values())

    def get(self, name: str) -> Camera | None:
        return self._by_name.get(name)

    def configure(self, settings: Settings, now: float) -> None:
        self._settings = settings
        for camera in self:
            if (plan := settings.plan(camera.name)) != camera.plan:
                camera.replan(plan)
        for name in settings.plans:
            self._by_name.setdefault(name, Camera(name, settings.plans[name], now))

    def admit(self, name: str, now: float) -> Camera:
        """The camera that has just sent a frame. Raises FrameError if it is one too many."""
        if (camera := self._by_name.get(name)) is None:
            limit = self._settings.config.limits.cameras
            if len(self._by_name) >= limit:
                raise FrameError("too_many_cameras", f"there are {limit} cameras already (limits.cameras)")
            camera = self._by_name[name] = Camera(name, self._settings.default_plan, now)
        camera.last_frame = now
        return camera

    def overdue(self, now: float) -> list[Camera]:
        """The cameras outside the config that have sent nothing for `limits.forget_after`."""
        since = now - self._settings.config.limits.forget_after
        return [each for each in self if each.last_frame < since and each.name not in self._settings.plans]

    def forget(self, camera: Camera) -> None:
        del self._by_name[camera.name]
