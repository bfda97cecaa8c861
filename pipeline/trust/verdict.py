"""A frame's margin, and the one decision on whether to act on its shares."""

from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, U8, Mask
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Trust
from textond.pipeline.result import is_unfamiliar
from textond.pipeline.trust import view
from textond.pipeline.trust.doubt import Prediction
from textond.pipeline.trust.palette import distance_to_nearest, palette
from textond.pipeline.trust.statistics import excess, statistics


class Judgement(NamedTuple):
    """See `Segmentation` for the first four."""

    novelty: float
    reason: str
    margin: float
    margins: F32
    doubt: float  # the mean over the frame
    distance: float  # of its colours from the nearest training picture's, from 0 to 1
    classless: Mask | None  # the pixels that get no label


class Judge:
    """Applies a model's calibration. Each test has a novelty of 1 at its limit, and the worst counts."""

    def __init__(self, trust: Trust) -> None:
        self._trust = trust
        self._has_classless = bool(trust.view and (trust.view.darkest <= trust.view.lightest).any())

    def __call__(self, frame: Frame, prediction: Prediction) -> Judgement:
        trust, classless = self._trust, None
        findings = [excess(statistics(frame), trust.familiar)]
        distance = 0.0 if trust.palettes is None else distance_to_nearest(palette(frame), trust.palettes)
        if trust.view:
            small = view.thumbnail(frame)
            moved = view.change_of_view(small, frame.width / frame.height, trust.view)
            findings.append((moved, "the view has changed: the camera may be moved, swapped or covered"))
            if self._has_classless:
                classless = view.classless_pixels(small, trust.view, frame.height, frame.width)
        doubt = prediction.doubt
        if classless is not None:  # no share is claimed there
            doubt = doubt.copy()
            unknown = classless[:: frame.delta, :: frame.delta]
            doubt[unknown] = 0 if unknown.all() else doubt[~unknown].mean()
        base = trust.least_margin + trust.margin_per_distance * distance
        margins = np.float32(base) + np.float32(trust.margin_per_doubt) * doubt
        mean_doubt = float(doubt.sum()) / doubt.size
        margin = min(base + trust.margin_per_doubt * mean_doubt, 1.0)
        unsure = f"the model is unsure: its shares may be off by {100 * margin:.0f} points"
        # A fault of the picture also makes the model unsure, and is the more useful thing to say.
        novelty, reason = max(findings)
        if margin / trust.widest_margin > novelty:
            novelty, reason = margin / trust.widest_margin, reason if is_unfamiliar(novelty) else unsure
        return Judgement(novelty, reason, margin, margins, mean_doubt, distance, classless)

    def temper(self, confidence: U8, verdict: Judgement, classes: int) -> U8:
        """Scores stay high far from the training pictures, so confidence there is drawn towards a guess."""
        guessing = min(self._trust.margin_per_distance * verdict.distance, 1.0)
        levels = np.arange(256)
        table = np.minimum(levels, np.rint(levels * (1 - guessing) + guessing * 255 / classes))
        tempered: U8 = table.astype(np.uint8)[confidence] if guessing else confidence
        return tempered if verdict.classless is None else np.where(verdict.classless, np.uint8(0), tempered)
