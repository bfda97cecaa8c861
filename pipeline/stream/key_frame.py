"""A frame that the teacher has checked, and how later frames are labelled from it."""

import copy
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple, Self, cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8, Mask
from textond.pipeline.crf.inference import Labels, in_pixels, infer, infer_from, sum_evidence
from textond.pipeline.frame import Frame
from textond.pipeline.stages import Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.changes import compare, with_ring
from textond.pipeline.stream.correction import ColourCorrection
from textond.pipeline.stream.reuse import MAX_CHANGED
from textond.pipeline.terms.evidence import Update
from textond.pipeline.trust.doubt import Prediction, weigh_labels

_SAME_EXPOSURE = 0.015
_GAINS = (0.4, 2.5)  # beyond these, the picture is lit anew and not just exposed differently
# Any of these, or a change in many cells, is an event, which the teacher should look at.
_SHIFT = 0.02  # of the pixels, labelled otherwise than in the key frame
_NEW_LIGHT = 0.15  # in the logarithm of the gain


class Carried(NamedTuple):
    """A later frame's prediction."""

    prediction: Prediction
    recomputed: float  # the share of its cells that the stumps labelled
    eventful: bool


@dataclass(frozen=True)
class KeyFrame:
    """It is never changed, so a background thread can make it while the last one is in use."""

    frame: Frame
    scores: F32
    labels: Labels
    prediction: Prediction
    memories: list[Any]  # of the student's terms
    correction: ColourCorrection
    time: float  # on the stream's clock
    seconds: float  # that it took

    @classmethod
    def check(cls, whole: Stages, student: Stages, frame: Frame, now: float, watch: Stopwatch) -> Self:
        """Run the `whole` model. `student` is the same without its teacher."""
        started, model, evidence = perf_counter(), whole.model, whole.evidence(frame, watch)
        taught = sum_evidence(model.terms, evidence, model.crf, frame)
        others = [said for term, said in zip(model.terms, evidence, strict=True) if term.kind != "teacher"]
        alone = sum_evidence(student.model.terms, others, model.crf, frame)
        labels = infer(frame, taught, model.crf, watch)
        return cls(
            frame.showing(frame.bgr),  # without the caller's original
            taught.scores,
            labels,
            weigh_labels(frame, taught, labels, model.trust.sharpness),
            [said and said.memory for said in others],
            ColourCorrection(frame, alone.scores, taught.scores),
            now,
            perf_counter() - started,
        )

    def carry_to(self, frame: Frame, student: Stages, watch: Stopwatch) -> Carried:
        """These labels where a later frame looks the same, exposure apart; elsewhere the stumps'."""
        gain = _exposure_gain(frame, self.frame)
        before = self.frame
        if abs(gain - 1) > _SAME_EXPOSURE:
            before = before.showing(cast(U8, cv2.convertScaleAbs(before.bgr, alpha=gain)))
        changed, _ = compare(frame.bgr, before.bgr, frame.grey(1), before.grey(1), frame.delta)
        watch.lap("changes")
        new_light = bool(abs(np.log(gain)) > _NEW_LIGHT)
        if not changed.any():
            return Carried(self.prediction, 0.0, new_light)
        model, wanted = student.model, with_ring(changed)
        evidence = student.evidence(
            frame, watch, [Update(wanted, copy.deepcopy(kept)) for kept in self.memories]
        )
        unaries = sum_evidence(model.terms, evidence, model.crf, frame)
        self.correction(frame, unaries.scores)
        unaries.scores[~wanted] = self.scores[~wanted]
        labels = infer_from(None, (self.labels, wanted), frame, unaries, model.crf, watch)
        fresh = weigh_labels(frame, unaries, labels, model.trust.sharpness)
        prediction = _combine(self.prediction, fresh, wanted, frame)
        shift = np.count_nonzero(prediction.labels != self.labels.pixels) / prediction.labels.size
        return Carried(
            prediction,
            np.count_nonzero(wanted) / wanted.size,
            new_light or bool(shift > _SHIFT or changed.mean() > MAX_CHANGED),
        )


def _exposure_gain(now: Frame, before: Frame) -> float:
    """The median ratio of their brightness, which objects on less than half of the picture do not move."""
    ratios = (now.grey(8)[::2, ::2] + np.float32(1)) / (before.grey(8)[::2, ::2] + np.float32(1))
    gain = float(np.partition(ratios.ravel(), ratios.size // 2)[ratios.size // 2])
    return gain if _GAINS[0] < gain < _GAINS[1] else 1.0


def _combine(key: Prediction, fresh: Prediction, changed: Mask, frame: Frame) -> Prediction:
    """The key frame's prediction where the picture is the same, and the stumps' where it has changed."""
    pixels = in_pixels(changed, frame)
    # The stumps learnt from the teacher, so they are never taken to be surer than it was.
    doubt = np.where(changed, np.maximum(fresh.doubt, key.doubt.mean()), key.doubt)
    return Prediction(
        np.where(pixels, fresh.labels, key.labels),
        doubt,
        lambda: np.where(pixels, fresh.confidence(), key.confidence()),
    )
