"""A picture of how a model gets to its labels, stage by stage."""

from typing import cast

import cv2
import numpy as np

from textond.pipeline import Segmenter
from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.crf.regions import partition
from textond.pipeline.crf.segmentations import segment_many
from textond.pipeline.media.depth import Pixels
from textond.pipeline.media.lettering import write
from textond.pipeline.media.overlay import legend, tint
from textond.pipeline.stopwatch import Stopwatch
from textond.trainer.evaluation.ablation import segment_with_each

# The order in which the papers add them to the unary terms.
_STEPS = ("location", "regions", "edges", "colour", "context", "borders", "detail")
_COLUMNS = 3


def stages_of(segmenter: Segmenter) -> dict[str, Segmenter]:
    """The model with its unary terms alone, then with each further step in turn."""
    later = [step for step in _STEPS if step in segmenter.switches]
    unaries = " + ".join(term for term in segmenter.switches if term not in later)
    titles = [unaries, *(f"+ {step}" for step in later)]
    return {title: segmenter.without(*later[done:]) for done, title in enumerate(titles)}


def draw_stages(segmenter: Segmenter, bgr: Pixels) -> U8:
    """A sheet (BGR) with the picture, and its labels after each stage."""
    frame = segmenter.stages.prepare(bgr, watch := Stopwatch())
    picture = frame.bgr[: frame.height, : frame.width]
    panels, seen = {"frame": picture}, set[int]()
    stages = stages_of(segmenter)
    for title, result in zip(stages, segment_with_each(segmenter, [*stages.values()], bgr), strict=True):
        if title == "+ regions":
            scores = segmenter.stages.unaries(frame, watch).scores
            found = partition(segment_many(frame), scores, len(segmenter.classes), frame.delta)
            entropy = found.entropies[found.regions[: frame.height, : frame.width]]
            doubt = cv2.convertScaleAbs(entropy, alpha=255 / np.log(len(segmenter.classes)))
            panels["entropy of regions"] = cast(U8, cv2.applyColorMap(doubt, cv2.COLORMAP_MAGMA))
        labels = result.working_labels
        panels[title] = tint(picture, labels, segmenter.colours)
        seen.update(np.unique(labels).tolist())
    tiles = [_captioned(panel, title) for title, panel in panels.items()]
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % _COLUMNS)
    sheet = np.vstack(
        [np.hstack(tiles[start : start + _COLUMNS]) for start in range(0, len(tiles), _COLUMNS)]
    )
    return np.vstack(
        [sheet, legend(sorted(seen - {NO_LABEL}), segmenter.classes, segmenter.colours, sheet.shape[1])]
    )


def _captioned(panel: U8, title: str) -> U8:
    tile = cast(U8, cv2.copyMakeBorder(panel, 24, 2, 2, 2, cv2.BORDER_CONSTANT, value=(255, 255, 255)))
    write(tile, title, 4, 1, 0)
    return tile
