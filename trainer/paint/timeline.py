"""Each zone's shares and margins through the footage, and the states that the rules would have had."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from textond.pipeline.arrays import NO_LABEL
from textond.pipeline.rules.replay import RuleReplay
from textond.pipeline.rules.state import rule_value
from textond.pipeline.zones.coverage import measure
from textond.pipeline.zones.margins import zone_margins
from textond.pipeline.zones.polygons import Shares
from textond.trainer.datasets.formats.painted import Setup
from textond.trainer.paint.footage import TimelinePoint
from textond.trainer.paint.labelling import FrameLabelling

_UNDATED_GAP = 60.0  # seconds, between points that do not tell how far apart they are


def timeline(
    points: Sequence[TimelinePoint], labellings: Mapping[str, FrameLabelling], setup: Setup
) -> dict[str, Any]:
    """The points that have labels, as JSON. Its `areas` are the whole frame, then each zone."""
    points = [point for point in points if point.id in labellings]
    zones, names = {zone.name: zone.corners for zone in setup.zones}, [each.name for each in setup.classes]
    rows, readings = list[dict[str, Any]](), []
    for point in points:
        labelling = labellings[point.id]
        whole, in_zones = measure(labelling.values, NO_LABEL, zones)
        shares = {area: _by_class(own, setup) for area, own in [(None, whole), *in_zones.items()]}
        margins = [labelling.margin, *zone_margins(labelling.margins, zones).values()]
        readings.append(None if labelling.warning else shares)
        rows.append(
            {
                "id": point.id,
                "caption": point.caption,
                "warning": labelling.warning,
                "areas": [
                    {"shares": [round(share, 4) for share in own.classes], "margin": round(margin, 4)}
                    for own, margin in zip(shares.values(), margins, strict=True)
                ],
                "values": [rule_value(rule, shares[rule.zone], names) for rule in setup.rules],
            }
        )
    replay, times = RuleReplay({rule.name: rule for rule in setup.rules}, names), list(_times(points))
    states = replay.states((time, readings[index]) for index, time in times)
    for (index, _), state in zip(times, states, strict=True):
        rows[index]["states"] = state
    return {"points": rows}


def _by_class(by_value: Shares, setup: Setup) -> Shares:
    shares = [sum(by_value.classes[value] for value in each.values) for each in setup.classes]
    return Shares(shares, max(0.0, 1 - sum(shares)))


def _times(points: Sequence[TimelinePoint]) -> Iterator[tuple[int, float]]:
    """The index of a point, and a time at which the rules read it, all on one clock.

    A point stands for the frames that were passed over after it. So it is read again just before the next,
    and a hold time can run out in between.
    """
    gaps, now = [_gap(*pair) for pair in pairwise(points)], 0.0
    for index, (point, gap) in enumerate(zip(points, gaps + (gaps[-1:] or [_UNDATED_GAP]), strict=False)):
        yield index, now
        if point.is_thinned:
            yield index, now + 0.95 * gap
        now += gap


def _gap(point: TimelinePoint, following: TimelinePoint) -> float:
    both_pictures = point.moment.seconds is None and following.moment.seconds is None
    if (
        point.time is None
        or following.time is None
        or not (both_pictures or point.moment.path == following.moment.path)
    ):
        return _UNDATED_GAP
    return following.time - point.time if following.time > point.time else _UNDATED_GAP
