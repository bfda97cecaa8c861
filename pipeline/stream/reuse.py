"""One camera's successive frames: recompute what changed, and keep the rest."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from textond.pipeline.frame import Frame
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.media.depth import Pixels
from textond.pipeline.result import Segmentation
from textond.pipeline.stages import OutputForm, Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.changes import NEW_LIGHT, fine_detail
from textond.pipeline.stream.tracking import Change, Labelled, Tracker
from textond.pipeline.trust.doubt import Prediction

MAX_FRAMES = 50  # between refreshes
MAX_SECONDS = 10.0
MAX_DRIFT = 2.0  # levels: the mean change of the cells that would be kept, exposure apart
MAX_DETAIL_DRIFT = 0.2  # of the fine detail in those cells, which focus and compression change
MAX_CHANGED = 0.35  # of the cells; beyond it, reuse saves too little
_LEAST_DETAIL = 0.5  # grey levels from a pixel to the next


@dataclass
class _Memory:
    tracker: Tracker
    prediction: Prediction
    refreshed: float  # on the stream's clock
    age: int = 0


class Stream:
    """Made by `Segmenter.stream`. It is for one camera and one thread."""

    def __init__(self, stages: Stages, clock: Callable[[], float] = time.monotonic) -> None:
        self._stages, self._clock = stages, clock
        self._memory: _Memory | None = None
        self._shape: tuple[int, ...] = ()

    def segment(
        self, bgr: Pixels, *, full_size: bool = True, confidence: bool = False, min_confidence: float = 0.0
    ) -> Segmentation:
        """As `Segmenter.segment`, whose very labels the first frame and every refresh get."""
        watch, form = Stopwatch(), OutputForm(full_size, confidence, min_confidence)
        with serial_opencv:
            frame = self._stages.prepare(bgr, watch)
            if bgr.shape != self._shape:
                self._memory, self._shape = None, bgr.shape
            prediction, recomputed = self._advance(frame, watch)
            prediction = prediction._replace(
                labels=prediction.labels.copy()
            )  # the caller may change its result
            return replace(
                self._stages.finish(frame, prediction, bgr.shape, form, watch), recomputed=recomputed
            )

    def _advance(self, frame: Frame, watch: Stopwatch) -> tuple[Prediction, float]:
        """The prediction of the next frame, of the last one's size, and the share recomputed."""
        # The memory is put back only on success, so that an error cannot leave it half updated.
        memory, self._memory = self._memory, None
        change = self._small_change(frame, memory) if memory else None
        watch.lap("changes")
        model = self._stages.model
        if memory is None or change is None:
            labelled, recomputed = Labelled.afresh(self._stages, frame, watch), 1.0
            tracker = Tracker(frame, labelled)
            memory = _Memory(tracker, labelled.prediction(tracker.first, model), self._clock())
        else:
            memory.age += 1
            if recomputed := memory.tracker.follow(self._stages, frame, change, watch):
                memory.prediction = memory.tracker.labelled.prediction(memory.tracker.first, model)
        self._memory = memory
        return memory.prediction, recomputed

    def _small_change(self, frame: Frame, memory: _Memory) -> Change | None:
        """None if it is time for a refresh."""
        if memory.age + 1 >= MAX_FRAMES or self._clock() - memory.refreshed >= MAX_SECONDS:
            return None
        gain, as_exposed, cells, drift = change = memory.tracker.change_in(frame)
        if (
            abs(np.log(gain)) > NEW_LIGHT
            or drift > MAX_DRIFT
            or np.count_nonzero(cells) > MAX_CHANGED * cells.size
        ):
            return None
        now, then = (
            fine_detail(grey, cells, frame.delta) for grey in (as_exposed.grey(1), memory.tracker.grey)
        )
        return change if abs(now - then) <= MAX_DETAIL_DRIFT * max(then, _LEAST_DETAIL) else None
