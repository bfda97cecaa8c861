"""A frame that the teacher has checked, and how later frames are labelled from it."""

from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple, Self

import numpy as np

from textond.pipeline.arrays import U8, Mask
from textond.pipeline.crf.inference import infer, sum_evidence
from textond.pipeline.frame import Frame
from textond.pipeline.stages import Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.changes import NEW_LIGHT, compare, copy_cells, with_ring
from textond.pipeline.stream.correction import ColourCorrection
from textond.pipeline.stream.reuse import MAX_CHANGED
from textond.pipeline.stream.tracking import Labelled, Tracker
from textond.pipeline.trust.doubt import Prediction, weigh_labels

# This, a new light, or a change in many cells is an event, which the teacher should look at.
_SHIFT = 0.02  # of the pixels, labelled otherwise than in the key frame


class Carried(NamedTuple):
    """A later frame's prediction."""

    prediction: Prediction
    recomputed: float  # the share of its cells that the stumps labelled
    eventful: bool


@dataclass(frozen=True)
class KeyFrame:
    """It is never changed, so a background thread can make it while the last one is in use."""

    frame: Frame
    labelled: Labelled  # with the memories of the student's terms
    prediction: Prediction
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
            Labelled([said and said.memory for said in others], taught.scores, labels),
            weigh_labels(frame, taught, labels, model.trust.sharpness),
            ColourCorrection(frame, alone.scores, taught.scores),
            now,
            perf_counter() - started,
        )

    def carry_to(self, frame: Frame, tracker: Tracker, student: Stages, watch: Stopwatch) -> Carried:
        """These labels where a later frame looks the same, exposure apart; elsewhere the stumps'.

        `tracker` started from this key frame, and has followed the frames since.
        """
        change = tracker.change_in(frame)
        watch.lap("changes")
        recomputed = tracker.follow(student, frame, change, watch, self.correction)
        now, before = change.as_exposed, self.frame
        changed, _ = compare(now.bgr, before.bgr, now.grey(1), before.grey(1), frame.delta)
        new_light = bool(abs(np.log(change.gain)) > NEW_LIGHT)
        if not changed.any():
            return Carried(self.prediction, recomputed, new_light)
        fresh = tracker.labelled.prediction(frame, student.model)
        prediction = _combine(self.prediction, fresh, with_ring(changed), frame.delta)
        shift = np.count_nonzero(prediction.labels != self.prediction.labels) / prediction.labels.size
        is_busy = shift > _SHIFT or np.count_nonzero(changed) > MAX_CHANGED * changed.size
        return Carried(prediction, recomputed, new_light or bool(is_busy))


def _combine(key: Prediction, fresh: Prediction, changed: Mask, delta: int) -> Prediction:
    """The key frame's prediction where the picture is the same, and the stumps' where it has changed."""

    def pasted(new: U8, old: U8) -> U8:
        copy_cells(changed, new, old, delta)
        return old

    # The stumps learnt from the teacher, so they are never taken to be surer than it was.
    doubt = np.where(changed, np.maximum(fresh.doubt, key.doubt.mean()), key.doubt)
    labels = pasted(fresh.labels, key.labels.copy())
    return Prediction(labels, doubt, lambda: pasted(fresh.confidence(), key.confidence()))
