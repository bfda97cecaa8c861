import tracemalloc
from types import SimpleNamespace

import pytest

from textond.daemon.cameras.history import DAY, HOUR, MOST_CHANGES, History
from textond.daemon.config.schema import CameraConfig
from textond.daemon.config.settings import Plan
from textond.pipeline.zones.polygons import Shares

TRIANGLE = ((0, 0), (1, 0), (1, 1))


def plan(classes=("snow", "road"), **zones):
    return Plan(
        CameraConfig(zones={"drive": TRIANGLE, **zones}), SimpleNamespace(classes=classes, colours=())
    )


def outcome(snow, margin=0.05):
    shares = Shares([snow, 1 - snow], 0)
    return SimpleNamespace(whole=shares, zones={"drive": shares}, margin=margin, zone_margins={"drive": 0.1})


def test_points_are_means_of_believed_frames_and_doubt_covers_all():
    history = History(plan())
    for now, snow in [(0, 0.2), (5, 0.4), (25, 0.6)]:
        history.add_frame(outcome(snow), now, is_believed=True)
    history.add_frame(outcome(1, margin=0.5), 45, is_believed=False)
    hour = history.report("drive", HOUR, 50)
    assert hour["shares"] == {"times": [5, 25], "columns": [[0.1, 0.1], [0.3, 0.6], [0.7, 0.4]]}
    assert hour["doubt"] == {"times": [5, 25, 45], "columns": [[0.05, 0.05, 0.5]]}
    assert history.report(None, DAY, 50)["shares"] == {"times": [50], "columns": [[0.05], [0.4], [0.6]]}
    assert history.report(None, HOUR, 2 * HOUR)["shares"]["times"] == []


def test_days_of_frames_and_changes_take_no_more_memory_than_one():
    history = History(plan())

    def run(day):
        for now in range(day * DAY, (day + 1) * DAY, 100):
            history.add_frame(outcome(day / 10), now, is_believed=True)
            history.add_change(None, "ok", now)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    first, *_, last = map(run, range(3))
    tracemalloc.stop()
    report = history.report(None, DAY, 3 * DAY - 1)
    assert last - first < 10_000
    assert (report["shares"]["columns"][1], len(report["changes"])) == ([0.2] * 288, MOST_CHANGES)


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        (plan(more=TRIANGLE), [1, 1]),
        (plan(drive=((0, 0), (1, 0), (0, 1))), [1, 0]),
        (plan(("a", "b")), [0, 0]),
    ],
)
def test_a_reload_keeps_the_shares_that_mean_the_same(new, kept):
    history = History(plan())
    history.add_frame(outcome(0.5), 0, is_believed=True)
    history.replan(new)
    assert [len(history.report(area, HOUR, 1)["shares"]["times"]) for area in (None, "drive")] == kept
