"""The new model beside the one that it would replace."""

import base64
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.errors import InputError
from textond.pipeline.frame import resize_labels
from textond.pipeline.segmenter import Segmenter
from textond.trainer.datasets.formats.painted import class_ids
from textond.trainer.learning.progress import Progress, reported
from textond.trainer.paint.export.served_model import label_with
from textond.trainer.paint.footage import TimelinePoint, coarse_to_fine
from textond.trainer.paint.labelling import tinted_jpeg
from textond.trainer.paint.project import Project
from textond.trainer.summaries.verdict import verdict

_PAINTED, _UNPAINTED = 12, 16  # frames that both models label
_SHOWN = 3
_SHOWN_SIDE = 480


def compare(
    old: Segmenter, new: Segmenter, project: Project, points: Sequence[TimelinePoint], progress: Progress
) -> dict[str, Any]:
    """As JSON: each model's figures, and the frames on which they differ most."""
    classes, painted = project.setup.classes, project.painted()
    ids = class_ids(classes)
    unpainted = [point for point in points if point.id not in painted]
    # The newest painted frames are those that the old model got wrong.
    chosen: list[str | TimelinePoint] = [*list(painted)[-_PAINTED:]]
    chosen += [unpainted[index] for index in coarse_to_fine(len(unpainted))[:_UNPAINTED]]
    right, withheld, margins, differences = [], [], [], []
    for frame in reported(progress, "Comparing", chosen, len(chosen)):
        try:
            pixels = project.pixels(frame.moment if isinstance(frame, TimelinePoint) else frame)
        except InputError:  # the daemon replaces its doubtful frames as it goes
            continue
        bgr, both = project.shown(pixels), [label_with(model, classes, pixels) for model in (old, new)]
        maps = [ids[resize_labels(each.values, *bgr.shape[:2])] for each in both]
        if isinstance(frame, TimelinePoint):
            withheld.append([each.warning is not None for each in both])
            margins.append([each.margin for each in both])
        else:
            strokes = ids[project.values(frame)]
            right.append([_agreement(labels, strokes) for labels in maps])
        pictures = [
            base64.b64encode(tinted_jpeg(bgr, each.values, classes, _SHOWN_SIDE)).decode() for each in both
        ]
        caption = frame.caption if isinstance(frame, TimelinePoint) else project.manifest.frames[frame]
        differences.append(
            {"caption": caption, "share": float((maps[0] != maps[1]).mean()), "pictures": pictures}
        )

    def figures(side: int, model: Segmenter) -> dict[str, Any]:
        means = {
            name: fmean(pair[side] for pair in pairs) if pairs else None
            for name, pairs in (("strokes", right), ("withheld", withheld), ("margin", margins))
        }
        return {"verdict": asdict(verdict(model.info)), "preset": model.info.options.get("preset"), **means}

    return {
        "models": [figures(0, old), figures(1, new)],
        "painted": len(right),
        "unpainted": len(withheld),
        "lost_classes": [name for name in old.classes if name not in new.classes],
        "differences": sorted(differences, key=lambda each: -each["share"])[:_SHOWN],  # type: ignore[operator]
    }


def _agreement(labels: U8, strokes: U8) -> float:
    return float((labels == strokes)[strokes != NO_LABEL].mean())
