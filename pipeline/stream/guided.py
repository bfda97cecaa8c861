"""Two speeds in one stream: stumps on every frame, corrected and checked by the teacher on key frames.

After Mullapudi et al., "Online Model Distillation for Efficient Video Inference" (2019).
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

from textond.pipeline.frame import Frame
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.media.depth import Pixels
from textond.pipeline.result import Segmentation
from textond.pipeline.stages import OutputForm, Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.budget import SHARED_BUDGET, TeacherBudget
from textond.pipeline.stream.key_frame import Carried, KeyFrame
from textond.pipeline.stream.tracking import Tracker

KEY_SECONDS = 6.0  # between key frames while nothing happens
# Events bring a key frame forward, but on average no more often than this, with two saved up.
_BUSY_KEY_SECONDS, _SAVED_UP = 5.0, 2


@dataclass(frozen=True)
class Pacing:
    """When a stream runs its teacher."""

    clock: Callable[[], float] = time.monotonic  # for a recording, give the time of the frame at hand
    # None runs key frames in the caller's thread, so that the labels depend on the frames and clock alone.
    budget: TeacherBudget | None = SHARED_BUDGET
    slow_after: float = 2.0  # a frame that comes this long after the last one waits for the teacher


class GuidedStream:
    """Made by `Segmenter.stream` for a model with a teacher. It is for one camera and one thread."""

    def __init__(self, whole: Stages, student: Stages, pacing: Pacing) -> None:
        self._whole, self._student, self._pacing = whole, student, pacing
        self._key: KeyFrame | None = None
        self._next_key: Future[KeyFrame] | None = None
        self._tracker: Tracker | None = None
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
                self._next_key, self._shape = None, bgr.shape
                self._key = KeyFrame.check(self._whole, self._student, frame, now, watch)
                prediction, recomputed = self._key.prediction, 1.0
            else:
                if self._next_key and self._next_key.done():
                    finished, self._next_key = self._next_key, None
                    self._key = finished.result()
                prediction, recomputed, eventful = self._carry(self._key, frame, watch)
                if self._is_due(now, self._key, eventful) and self._start_key(bgr, now):
                    prediction, recomputed = self._key.prediction, 1.0
            self._last_frame = self._pacing.clock()
            # A copy, since the caller may change its result.
            prediction = prediction._replace(labels=prediction.labels.copy())
            form = OutputForm(full_size, confidence, min_confidence)
            return replace(
                self._whole.finish(frame, prediction, bgr.shape, form, watch),
                recomputed=recomputed,
                teacher_age=now - self._key.time,
                teacher_seconds=0.0 if self._key is last_key else self._key.seconds,
            )

    def _carry(self, key: KeyFrame, frame: Frame, watch: Stopwatch) -> Carried:
        if self._tracker is None or self._tracker.first.bgr is not key.frame.bgr:
            self._tracker = Tracker(key.frame, key.labelled)
        return key.carry_to(frame, self._tracker, self._student, watch)

    def _is_due(self, now: float, key: KeyFrame, eventful: bool) -> bool:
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

    def _check_picture(self, bgr: Pixels, now: float) -> KeyFrame:
        with serial_opencv:
            frame = self._whole.prepare(bgr, watch := Stopwatch())
            return KeyFrame.check(self._whole, self._student, frame, now, watch)
