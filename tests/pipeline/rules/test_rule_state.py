import pytest

from textond.pipeline.rules.schema import Rule
from textond.pipeline.rules.state import RuleState, rule_value
from textond.pipeline.zones.polygons import Shares


def states(values, **rule):
    """The state after each reading, one a second."""
    state = RuleState(Rule(classes="snow", **rule))
    return " ".join((state.update(value, now), state.state)[1] for now, value in enumerate(values))


def test_hysteresis():
    assert states([0.25, 0.31, 0.25, 0.21, 0.2, 0.29], above=0.3, clear=0.2, hold=0) == "off on on on off off"
    assert states([0.15, 0.05, 0.15, 0.2, 0.15], below=0.1, clear=0.2, hold=0) == "off on on off off"


def test_the_default_hysteresis_can_always_clear():
    assert states([0.011, 0.009, 0.007], above=0.01, hold=0) == "on on off"
    assert states([0.001, 0.0], above=0, hold=0) == "on off"
    assert states([0.98, 0.991, 1.0], below=0.99, hold=0) == "on on off"


def test_a_verdict_must_last_for_the_hold_time():
    assert states([0, 0, 0, 1, 1, 0, 1, 1, 1], above=0.5, hold=2) == "unknown unknown " + "off " * 6 + "on"


def test_a_missing_reading_holds_the_state_and_restarts_the_wait():
    assert states([1, 1, 0, None, None, 0, 0], above=0.5, hold=1) == "unknown on on on on on off"


def after(readings, now, hold=5):
    """The state at `now`, with time passing between (time, value) readings as it does in the daemon."""
    state = RuleState(Rule(classes="snow", above=0.5, hold=hold))
    for time, value in readings:
        state.tend(time, 120)
        state.update(value, time)
    state.tend(now, 120)
    return state.state


def test_a_still_or_a_burst_stands_until_its_hold_has_run_out():
    burst = [(0.1 * number, value) for number, value in enumerate([0, 0, 1, 1, 1])]
    assert [after(burst, now) for now in (5.1, 5.3)] == ["unknown", "on"]
    assert [after([*burst, (20, 0)], now) for now in (24, 25)] == ["on", "off"]
    assert after([(0, 1), (1, None)], 10) == "unknown"


def test_the_last_frame_before_a_stream_stalls_switches_nothing():
    assert after([*((second, 0) for second in range(10)), (10, 1)], 25) == "off"


@pytest.mark.parametrize(("interval", "expected"), [(None, "unknown"), (4, "unknown"), (5, "on")])
def test_a_picture_that_will_outlast_the_hold_acts_at_once(interval, expected):
    state = RuleState(Rule(classes="snow", above=0.5, hold=5))
    state.update(1, 0, interval)
    assert state.state == expected


def test_a_change_reports_the_previous_state_once():
    state = RuleState(Rule(classes="snow", above=0.5, hold=0))
    assert [state.update(value, 0) for value in (1, 1, 0, 0)] == ["unknown", None, "on", None]


@pytest.mark.parametrize(
    "rule, shares, expected",
    [
        ({"classes": ["cloud", "roof", "cloud"]}, Shares([0.125, 0.375, 0.5], 0), 0.625),
        ({"classes": "cloud", "out_of": ["cloud", "sky"]}, Shares([0.125, 0.375, 0.5], 0), 0.25),
        ({"classes": "cloud", "out_of": ["cloud", "sky"]}, Shares([0.001, 0, 0.999], 0), None),
        ({"classes": "cloud"}, Shares([0.125, 0.25, 0.125], 0.5), 0.25),
        ({"classes": "cloud"}, Shares([0.125, 0.125, 0], 0.75), 0.5),  # a fisheye in a wide frame
        ({"classes": "cloud"}, Shares([0, 0, 0], 1), None),
    ],
)
def test_values(rule, shares, expected):
    assert rule_value(Rule(above=0.5, **rule), shares, ["cloud", "sky", "roof"]) == expected


def test_doubtful_pixels_stay_part_of_the_zone():
    assert (
        rule_value(Rule(classes="snow", above=0.5), Shares([0.6], 0.4), ["snow"], min_confidence=0.8) == 0.6
    )


def test_a_zone_that_stays_mostly_unknown_ends_the_state():
    state = RuleState(Rule(classes="snow", above=0.5, hold=0))
    state.update(1, 0)
    state.update(rule_value(state.rule, Shares([0.3], 0.7), ["snow"], min_confidence=0.8), 10)
    assert [state.tend(now, 60) for now in (70, 71, 72)] == [None, "on", None]
    assert state.state == "unknown"
