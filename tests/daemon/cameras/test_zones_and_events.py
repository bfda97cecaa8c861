"""Zones, rules and camera statuses, through a real daemon."""

import time

import numpy as np
import pytest

CONFIG = """
[cameras.yard]
silent_after = {silent_after}
frozen_after = {frozen_after}
reuse = false
zones.top = [[0, 0], [1, 0], [1, 0.25], [0, 0.25]]
rules.open = {{ zone = "top", classes = "sky", out_of = ["sky", "grass", "brick"], above = 0.2, hold = 0 }}
"""


def test_results_events_and_metrics_agree_and_hold_at_night(start, segmenter, familiar):
    daemon = start(CONFIG.format(silent_after=60, frozen_after=60))
    results, events, sender = (
        daemon.subscriber(),
        daemon.subscriber("yard", events=True),
        daemon.sender("yard"),
    )
    sender.send(familiar[0])
    result, top = results.receive(30), segmenter.segment(familiar[0]).labels[:30]
    coverage = {name: np.mean(top == index) for index, name in enumerate(segmenter.classes)}
    alone = segmenter.segment(familiar[0])
    margin = pytest.approx(alone.margins[: len(alone.margins) // 4].mean(), rel=0.1)
    assert result.zones == {"top": {"available": True, "coverage": coverage, "unknown": 0, "margin": margin}}
    assert (result.margin, result.reason, result.teacher_age) == (alone.margin, None, None)
    assert daemon.metric("camera_margin_ratio") == result.margin
    assert daemon.metric("zone_margin_ratio") == margin
    assert result.rules == {"open": {"state": "on", "value": pytest.approx(coverage["sky"])}}
    assert daemon.metric("zone_coverage_ratio", zone="top", **{"class": "sky"}) == coverage["sky"]
    assert daemon.metric("rule_active", camera="yard", rule="open") == 1
    assert daemon.client().segment(familiar[0], camera="yard").zones == result.zones
    assert (events.receive(30).state, (event := events.receive(30)).rule) == ("ok", "open")
    assert (event.previous, event.state, event.zone) == ("unknown", "on", "top")

    sender.send(familiar[0] // 30)
    night = results.receive(30)
    assert (night.status, night.novelty > 1) == ("unfamiliar", True)
    assert night.zones == {"top": {"available": False, "coverage": {}, "unknown": 1, "margin": 1}}
    assert night.reason == segmenter.segment(familiar[0] // 30).reason
    assert f"is unfamiliar: {night.reason}" in daemon.log
    assert night.rules == {"open": {"state": "on", "value": None}}
    assert (daemon.metric("zone_coverage_ratio"), daemon.metric("camera_up")) == (None, 1)

    assert daemon.reload()  # keeps the rule's state, so it does not fire again
    sender.send(familiar[1])
    assert results.receive(30).rules["open"]["state"] == "on"
    heard = [events.receive(30) for _ in range(2)]
    assert [(event.state, event.reason) for event in heard] == [("unfamiliar", night.reason), ("ok", None)]
    with pytest.raises(TimeoutError):
        events.receive(0.2)


def test_silent_and_frozen_cameras_stop_reporting(start, familiar, eventually):
    daemon = start(CONFIG.format(silent_after=1, frozen_after=0.5))
    results, events, sender = daemon.subscriber(), daemon.subscriber(events=True), daemon.sender("yard")

    def is_unavailable():
        readings = [
            daemon.metric(name) for name in ("zone_coverage_ratio", "rule_active", "rule_value_ratio")
        ]
        return readings == [None] * 3 and daemon.metric("zone_available") == daemon.metric("camera_up") == 0

    assert is_unavailable()  # never seen
    stuck = familiar[0].copy()
    for tick in range(100):
        stuck[2:6, 2:6] = tick  # a burnt-in clock
        sender.send(stuck)
        if (result := results.receive(30)).status == "frozen":
            break
        time.sleep(0.05)
    assert (result.zones["top"]["available"], result.rules["open"]["state"]) == (False, "unknown")
    assert is_unavailable()

    sender.send(familiar[1])
    assert results.receive(30).zones["top"]["available"]
    eventually(is_unavailable)
    heard = [events.receive(30) for _ in range(5)]
    assert [event.state for event in heard if event.type == "status"] == ["ok", "frozen", "ok", "silent"]
