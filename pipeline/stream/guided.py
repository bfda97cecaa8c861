"""Two speeds in one stream: stumps on every frame, corrected and checked by the teacher on key frames.

After Mullapudi et al., "Online Model Distillation for Efficient Video Inference" (2019).
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from textond.pipeline.arrays import U8, Mask
from textond.pipeline.crf.inference import in_pixels, sum_evidence
from textond.pipeline.frame import Frame
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.media.depth import Pixels
from textond.pipeline.result import Segmentation
from textond.pipeline.stages import OutputForm, Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.budget import SHARED_BUDGET, TeacherBudget
from textond.pipeline.stream.changes import compare, with_ring
from textond.pipeline.stream.correction import ColourCorrection
from textond.pipeline.stream.reuse import MAX_CHANGED, Stream
from textond.pipeline.trust.doubt import Prediction

KEY_SECONDS = 6.0  # between key frames while nothing happens
# Events bring a key frame forward, but on average no more often than this, with two saved up.
_BUSY_KEY_SECONDS, _SAVED_UP = 4.0, 2
_SHIFT = 0.02  # of the pixels: with more labelled otherwise than in the key frame, the teacher is asked


@dataclass(frozen=True)
class Pacing:
    """When a stream runs its teacher."""

    clock: Callable[[], float] = time.monotonic  # for a recording, give the time of the frame at hand
    # None runs key frames in the caller's thread, so that the labels depend on the frames and clock alone.
    budget: TeacherBudget | None = SHARED_BUDGET
    slow_after: float = 2.0  # a frame that comes this long after the last one waits for the teacher


@dataclass(frozen=True)
class _KeyFrame:
    bgr: U8
    grey: U8
    prediction: Prediction
    correction: ColourCorrection
    time: float
    seconds: float  # that it took


class GuidedStream:
    """Made by `Segmenter.stream` for a model with a teacher. It is for one camera and one thread."""

    def __init__(self, whole: Stages, student: Stages, pacing: Pacing) -> None:
        self._whole, self._student, self._pacing = whole, student, pacing
        self._stumps = Stream(student, pacing.clock)
        self._key: _KeyFrame | None = None
        self._next_key: Future[_KeyFrame] | None = None
        self._shape: tuple[int, ...] = ()
        self._last_frame = self._allowed_from = -math.inf

    def segment(
        self, bgr: Pixels, *, full_size: bool = True, confidence: bool = False, min_confidence: float = 0.0
    ) -> Segmentation:
        """As `Segmenter.segment`, whose very labels the first frame gets."""
        watch, now, last_key = Stopwatch(), self._pacing.clock(), self._key
        with serial_opencv:
            frame = self._whole.prepare(bgr, watch)
            if (
                self._key is None
                or bgr.shape != self._shape
                or now - self._last_frame >= self._pacing.slow_after
            ):
                self._stumps, self._next_key = Stream(self._student, self._pacing.clock), None
                self._key, self._shape = self._check(frame, now, watch), bgr.shape
                prediction, recomputed = self._key.prediction, 1.0
            else:
                if self._next_key and self._next_key.done():
                    finished, self._next_key = self._next_key, None
                    self._key = finished.result()
                prediction, recomputed, eventful = self._between_keys(frame, self._key, watch)
                if self._is_due(now, self._key, eventful) and self._start_key(bgr, now):
                    prediction, recomputed = self._key.prediction, 1.0
            self._last_frame = self._pacing.clock()
            prediction = prediction._replace(
                labels=prediction.labels.copy()
            )  # the caller may change its result
            form = OutputForm(full_size, confidence, min_confidence)
            return replace(
                self._whole.finish(frame, prediction, bgr.shape, form, watch),
                recomputed=recomputed,
                teacher_age=now - self._key.time,
                teacher_seconds=0.0 if self._key is last_key else self._key.seconds,
            )

    def _between_keys(self, frame: Frame, key: _KeyFrame, watch: Stopwatch) -> tuple[Prediction, float, bool]:
        """The prediction, the share recomputed, and whether the light or the answer has shifted."""
        changed, _ = compare(frame.bgr, key.bgr, frame.grey(1), key.grey, frame.delta)
        if not changed.any():
            watch.lap("changes")
            return key.prediction, 0.0, False
        fresh, recomputed = self._stumps.advance(frame, watch, key.correction)
        prediction = _combine(key.prediction, fresh, with_ring(changed), frame)
        shift = np.count_nonzero(prediction.labels != key.prediction.labels) / prediction.labels.size
        return prediction, recomputed, bool(shift > _SHIFT or changed.mean() > MAX_CHANGED)

    def _is_due(self, now: float, key: _KeyFrame, eventful: bool) -> bool:
        wanted = eventful or now - key.time >= KEY_SECONDS
        return wanted and self._next_key is None and now >= self._allowed_from

    def _start_key(self, bgr: Pixels, now: float) -> bool:
        """Have the teacher check this frame, if the budget allows. Returns whether it has done so already."""
        budget = self._pacing.budget
        if budget is None:
            self._key = self._check_picture(bgr, now)
        else:
            self._next_key = budget.try_start(id(self), lambda: partial(self._check_picture, bgr.copy(), now))
        if budget is None or self._next_key:
            earliest = now - (_SAVED_UP - 1) * _BUSY_KEY_SECONDS
            self._allowed_from = max(self._allowed_from, earliest) + _BUSY_KEY_SECONDS
        return budget is None

    def _check_picture(self, bgr: Pixels, now: float) -> _KeyFrame:
        with serial_opencv:
            return self._check(self._whole.prepare(bgr, watch := Stopwatch()), now, watch)

    def _check(self, frame: Frame, now: float, watch: Stopwatch) -> _KeyFrame:
        started, evidence = time.perf_counter(), self._whole.evidence(frame, watch)
        model, student = self._whole.model, self._student.model
        taught = sum_evidence(model.terms, evidence, model.crf, frame)
        others = [said for term, said in zip(model.terms, evidence, strict=True) if term.kind != "teacher"]
        alone = sum_evidence(student.terms, others, student.crf, frame)
        prediction = self._whole.predict(frame, taught, watch)
        correction = ColourCorrection(frame, alone.scores, taught.scores)
        return _KeyFrame(frame.bgr, frame.grey(1), prediction, correction, now, time.perf_counter() - started)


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
