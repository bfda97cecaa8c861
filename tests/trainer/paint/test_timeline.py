from pathlib import Path

import numpy as np
import pytest

from textond.pipeline.media.footage import Moment
from textond.trainer.datasets.formats.painted import Setup
from textond.trainer.paint.footage import TimelinePoint, coarse_to_fine
from textond.trainer.paint.labelling import FrameLabelling
from textond.trainer.paint.timeline import timeline

SETUP = Setup(
    classes=[
        {"name": "snow", "colour": "#ffffff", "values": [7, 2]},
        {"name": "ground", "colour": "#000000", "values": [0]},
    ],
    zones=[{"name": "top", "corners": [[0, 0], [1, 0], [1, 0.5], [0, 0.5]]}],
    rules=[{"name": "deep", "zone": "top", "classes": ["snow"], "above": 0.5, "hold": 5}],
)


def follow(snowy_rows, gap, is_thinned=True):
    """Each point has snow in that many of ten rows; a negative number is a doubtful point."""
    points, labellings = [], {}
    for index, rows in enumerate(snowy_rows):
        values, margins = np.zeros((10, 10), np.uint8), np.zeros((10, 10), np.float32)
        values[: abs(rows), :5], values[: abs(rows), 5:], margins[:5] = 7, 2, 0.2
        points.append(TimelinePoint(str(index), Moment(Path(f"{index}.jpg")), "", index * gap, is_thinned))
        labellings[str(index)] = FrameLabelling(values, values, margins, 0.1, "unsure" if rows < 0 else None)
    return timeline(points, labellings, SETUP)["points"]


def states(*arguments, **keywords):
    return " ".join(point["states"][0] for point in follow(*arguments, **keywords))


def test_shares_and_margins_are_those_of_each_zone_with_merged_classes_added_up():
    whole, top = follow([4], 60)[0]["areas"]
    assert (whole["shares"], top["shares"]) == ([0.4, 0.6], [0.8, 0.2])
    assert (whole["margin"], top["margin"]) == pytest.approx((0.1, 0.2), abs=0.04)


def test_a_rule_waits_for_its_hold_time():
    assert states([0, 0, 0, 4, 0, 4, 4, 4], gap=2) == "unknown unknown off off off off off on"


def test_a_point_stands_for_the_frames_that_were_passed_over():
    assert states([0, 4, 0], gap=60) == "off on off"
    assert states([0, 0, 4, 4], gap=60, is_thinned=False) == "unknown off on on"  # as a slow camera's would


def test_a_doubtful_point_switches_nothing():
    assert states([0, -4, 0], gap=60) == "off off off"


def test_the_first_points_to_be_read_are_spread_over_all():
    order = coarse_to_fine(160)
    assert sorted(order) == list(range(160))
    assert np.diff([*sorted(order[:10]), 160]).max() <= 16
