"""The margins that a new model will give live, which say more than its error on a few strokes."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any

from textond.pipeline.errors import InputError
from textond.pipeline.media.footage import Moment
from textond.pipeline.segmenter import Segmenter
from textond.pipeline.zones.margins import zone_margins
from textond.trainer.learning.progress import Progress, reported
from textond.trainer.paint.footage import TimelinePoint, coarse_to_fine
from textond.trainer.paint.project import Project

_FRAMES = 16


def live_margins(
    model: Segmenter, project: Project, points: Sequence[TimelinePoint], progress: Progress
) -> dict[str, Any]:
    """As JSON: the usual and the widest margin of each zone, then of the whole frame (the zone None).

    They are those of frames from all over the footage, or without footage, of the project's own. Frames
    that the model withholds are only counted, as the daemon gives no shares for them.
    """
    zones = {zone.name: zone.corners for zone in project.setup.zones}
    sources: Sequence[Moment | str] = [point.moment for point in points] or [*project.manifest.frames]
    chosen = [sources[index] for index in coarse_to_fine(len(sources))[:_FRAMES]]
    margins, withheld = defaultdict[str | None, list[float]](list), 0
    for source in reported(progress, "Margins", chosen, len(chosen)):
        try:
            result = model.segment(project.pixels(source), full_size=False)
        except InputError:  # the daemon replaces its doubtful frames as it goes
            continue
        if result.unfamiliar:
            withheld += 1
            continue
        for zone, margin in [*zone_margins(result.margins, zones).items(), (None, result.margin)]:
            margins[zone].append(margin)
    areas = [{"zone": zone, "usual": median(own), "widest": max(own)} for zone, own in margins.items()]
    return {"areas": areas, "believed": len(margins[None]), "withheld": withheld}
