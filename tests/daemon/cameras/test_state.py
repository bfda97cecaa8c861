"""A camera's status and rules over hours, on a clock that the test moves."""

import itertools
from types import SimpleNamespace

import pytest

from textond.daemon.cameras.state import Camera
from textond.daemon.config.schema import CameraConfig
from textond.daemon.config.settings import Plan
from textond.daemon.workers.tasks import Outcome
from textond.pipeline.zones.polygons import Shares

NEW = object()


class Watched:
    """A camera with one rule, tended every second as the daemon would, and the events that it has made."""

    def __init__(self, hold=5, **config):
        rules = {"snowy": {"classes": "snow", "above": 0.5, "hold": hold}}
        self.plan = Plan(
            CameraConfig(rules=rules, **config), SimpleNamespace(id="first", classes=["snow", "road"])
        )
        self.camera, self.now, self.events = Camera("yard", self.plan, 0), 0, []
        self._fingerprints = itertools.count(1)

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.events += self.camera.tend(self.now)

    def send(self, count=1, every=0, snow=0.9, novelty=0.0, fingerprint=NEW):
        """Each picture comes after a wait of `every` seconds."""
        for _ in range(count):
            self.wait(every)
            checksum = next(self._fingerprints) if fingerprint is NEW else fingerprint
            shares = Shares([snow, 1 - snow], 0)
            outcome = Outcome(
                shares,
                {},
                (1, 1),
                (1, 1),
                (1, 1),
                "raw",
                [],
                [],
                novelty,
                1,
                checksum,
                {},
                "too dark",
                0.1,
                {},
            )
            self.events += self.camera.observe(self.plan, outcome, self.now)

    def heard(self, kind):
        return " ".join(event["state"] for event in self.events if event["type"] == kind)


@pytest.mark.parametrize("interval", [1, 35, 300])
def test_a_steady_camera_fires_its_rule_and_is_silent_only_when_it_stops(interval):
    yard = Watched()
    yard.send(20, every=interval)
    yard.send(every=2 * interval)  # one picture went missing
    yard.send(5, every=interval)
    assert (yard.heard("status"), yard.heard("rule")) == ("ok", "on")
    yard.wait(max(31, 3 * interval))
    assert yard.heard("status") == "ok silent"


def test_an_hourly_camera_is_silent_once_or_never_if_the_config_gives_its_rate():
    for config, heard in [({}, ("ok silent ok", "on unknown on")), ({"fps": 1 / 3600}, ("ok", "on"))]:
        yard = Watched(**config)
        yard.send(5, every=3600)
        assert (yard.heard("status"), yard.heard("rule")) == heard


def test_an_outage_is_not_taken_for_the_cadence():
    yard = Watched()
    yard.send(10, every=1)
    yard.send(every=3600)
    yard.wait(31)
    assert yard.heard("status") == "ok silent ok silent"


def test_bursts_and_a_slower_night_are_learnt():
    yard = Watched()
    yard.send(50, every=2)
    for _ in range(10):
        yard.send(every=120)
        yard.send(2, every=1)
    assert yard.heard("status") == "ok silent ok silent ok"


def test_limits_in_the_config_win():
    yard = Watched(hold=0, silent_after=10, max_doubt=float("inf"))
    yard.send(5, every=35)
    yard.wait(1000)
    assert (yard.heard("status"), yard.heard("rule")) == (" ".join(["ok silent"] * 5), "on")


@pytest.mark.parametrize("interval, repeats", [(1, 121), (300, 3)])
def test_a_picture_that_keeps_coming_is_frozen(interval, repeats):
    yard = Watched()
    yard.send(10, every=interval)
    yard.send(repeats, every=interval, fingerprint=0)
    assert yard.heard("status") == "ok"
    yard.send(every=interval, fingerprint=0)
    yard.send(every=interval)
    assert yard.heard("status") == "ok frozen ok"


@pytest.mark.parametrize("interval", [1, 300])
def test_a_restarted_sender_may_resend_and_a_night_may_be_black(interval):
    yard = Watched()
    yard.send(10, every=interval)
    yard.send(fingerprint=0)
    yard.send(every=2000, fingerprint=0)
    yard.send(every=1, fingerprint=0)
    yard.send(200, every=interval, fingerprint=None)
    assert "frozen" not in yard.heard("status")


def test_a_snapshot_that_is_fetched_more_often_than_it_changes_is_learnt():
    yard = Watched()
    for picture in range(6):
        yard.send(30, every=10, fingerprint=picture)
    assert yard.heard("status") == "ok frozen ok"


@pytest.mark.parametrize("interval, held", [(1, 120), (300, 2)])
def test_a_rule_holds_through_doubt_for_a_while_and_is_then_unknown(interval, held):
    yard = Watched()
    yard.send(10, every=interval)
    for _ in range(2):  # a good picture in between starts the time afresh
        yard.send(every=interval)
        yard.send(held, every=interval, novelty=2)
    assert yard.camera.rule_report() == {"snowy": {"state": "on", "value": None}}
    yard.send(2, every=interval, novelty=2)
    assert yard.camera.rule_report() == {"snowy": {"state": "unknown", "value": None}}
    assert yard.events[-1].items() >= {"rule": "snowy", "previous": "on", "value": None}.items()
    yard.send(10, every=interval, snow=0)
    assert yard.heard("rule") == "on unknown off"
    assert [event["number"] for event in yard.events] == list(range(1, len(yard.events) + 1))


def test_scattered_contrary_readings_do_not_keep_a_state_alive():
    yard = Watched()
    yard.send(10, every=1)
    for _ in range(70):
        yard.send(every=1, snow=0)
        yard.send(every=1, novelty=2)
    assert yard.heard("rule") == "on unknown"


def test_another_model_puts_rules_in_doubt_until_it_has_labelled_a_frame():
    yard = Watched()
    yard.send(10, every=1)
    yard.camera.replan(
        Plan(yard.plan.camera, SimpleNamespace(id="second", classes=["snow", "road"])), yard.now
    )
    yard.send(every=1)  # was in a worker's hands
    assert yard.camera.rule_report() == {"snowy": {"state": "on", "value": None}}


def test_a_rule_outlasts_a_short_outage_but_not_a_long_one():
    yard = Watched()
    yard.send(10, every=1)
    yard.send(every=60)
    assert yard.camera.rule_report()["snowy"]["state"] == "on"
    yard.send(every=600)
    assert yard.camera.rule_report()["snowy"]["state"] == "unknown"
