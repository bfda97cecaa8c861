"""One camera's successive frames: recompute what changed, and keep the rest."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from textond.pipeline.arrays import U8, Mask
from textond.pipeline.crf.inference import Unaries
from textond.pipeline.frame import Frame
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.media.depth import Pixels
from textond.pipeline.result import Segmentation
from textond.pipeline.stages import OutputForm, Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.changes import (
    NEW_LIGHT,
    compare,
    copy_cells,
    exposed,
    exposure_gain,
    fine_detail,
    with_ring,
)
from textond.pipeline.stream.relabelling import Labelled
from textond.pipeline.trust.doubt import Prediction, weigh_labels

MAX_FRAMES = 50  # between refreshes
MAX_SECONDS = 10.0
MAX_DRIFT = 2.0  # levels: the mean change of the cells that would be kept, exposure apart
MAX_DETAIL_DRIFT = 0.2  # of the fine detail in those cells, which focus and compression change
MAX_CHANGED = 0.35  # of the cells; beyond it, reuse saves too little
_LEAST_DETAIL = 0.5  # grey levels from a pixel to the next


@dataclass
class _Memory:
    refresh: Frame
    refreshed: float  # on the stream's clock
    bgr: U8  # each cell's pixels when it was last computed, at the exposure of the refresh
    grey: U8
    labelled: Labelled
    prediction: Prediction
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
        change = self._change(frame, memory) if memory else None
        watch.lap("changes")
        if memory is None or change is None:
            memory, recomputed = self._refresh(frame, watch), 1.0
        else:
            memory.age += 1
            recomputed = self._update(frame, memory, *change, watch)
        self._memory = memory
        return memory.prediction, recomputed

    def _change(self, frame: Frame, memory: _Memory) -> tuple[Frame, Mask] | None:
        """The frame at the remembered exposure and its changed cells, or None if it is time for a refresh."""
        if memory.age + 1 >= MAX_FRAMES or self._clock() - memory.refreshed >= MAX_SECONDS:
            return None
        gain = exposure_gain(frame, memory.refresh)
        if abs(np.log(gain)) > NEW_LIGHT:
            return None
        frame = exposed(frame, 1 / gain)
        changed, drift = compare(frame.bgr, memory.bgr, frame.grey(1), memory.grey, frame.delta)
        if np.count_nonzero(changed) > MAX_CHANGED * changed.size or drift > MAX_DRIFT:
            return None
        now, then = (fine_detail(grey, changed, frame.delta) for grey in (frame.grey(1), memory.grey))
        return (frame, changed) if abs(now - then) <= MAX_DETAIL_DRIFT * max(then, _LEAST_DETAIL) else None

    def _refresh(self, frame: Frame, watch: Stopwatch) -> _Memory:
        labelled = Labelled.afresh(self._stages, frame, watch)
        pixels = frame.bgr.copy(), frame.grey(1).copy()
        kept = frame.showing(frame.bgr)  # without the caller's original
        return _Memory(kept, self._clock(), *pixels, labelled, self._weigh(kept, labelled))

    def _update(
        self, frame: Frame, memory: _Memory, as_exposed: Frame, changed: Mask, watch: Stopwatch
    ) -> float:
        if not changed.any():
            return 0.0
        wanted = with_ring(changed)
        memory.labelled = memory.labelled.relabelled(self._stages, frame, wanted, watch)
        memory.prediction = self._weigh(memory.refresh, memory.labelled)
        copy_cells(wanted, as_exposed.bgr, memory.bgr, frame.delta)
        copy_cells(wanted, as_exposed.grey(1), memory.grey, frame.delta)
        return np.count_nonzero(wanted) / wanted.size

    def _weigh(self, frame: Frame, labelled: Labelled) -> Prediction:
        unaries = Unaries(labelled.scores, [])
        return weigh_labels(frame, unaries, labelled.labels, self._stages.model.trust.sharpness)
