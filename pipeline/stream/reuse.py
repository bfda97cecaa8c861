"""One camera's successive frames: recompute what changed, and keep the rest."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textond.pipeline.arrays import F32, NO_LABEL, U8, Mask
from textond.pipeline.crf.inference import Labels, infer, infer_from, sum_evidence
from textond.pipeline.frame import Frame
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.media.depth import Pixels
from textond.pipeline.result import Segmentation
from textond.pipeline.stages import OutputForm, Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.changes import compare, fine_detail, with_ring
from textond.pipeline.terms.evidence import Update
from textond.pipeline.trust.doubt import Prediction, weigh_labels

MAX_FRAMES = 15  # between refreshes
MAX_SECONDS = 10.0
MAX_DRIFT = 2.0  # levels: the mean change of the cells that would be kept
MAX_DETAIL_DRIFT = 0.2  # of the fine detail in those cells, which focus and compression change
MAX_CHANGED = 0.35  # of the cells; beyond it, reuse saves too little
DAMPING = 2.0  # the score that an unchanged cell's last label is ahead by
_LEAST_DETAIL = 0.5  # grey levels from a pixel to the next


@dataclass
class _Memory:
    bgr: U8  # each cell's pixels when it was last computed
    grey: U8
    terms: list[Any]  # what each term remembers
    scores: F32
    labels: Labels
    prediction: Prediction
    refreshed: float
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
        changed = self._changes(frame, memory) if memory else None
        watch.lap("changes")
        if memory is None or changed is None:
            memory, recomputed = self._refresh(frame, watch), 1.0
        else:
            memory.age += 1
            recomputed = self._update(frame, memory, with_ring(changed), watch) if changed.any() else 0.0
        self._memory = memory
        return memory.prediction, recomputed

    def _changes(self, frame: Frame, memory: _Memory) -> Mask | None:
        """The cells that have changed, or None if it is time for a refresh."""
        if memory.age + 1 >= MAX_FRAMES or self._clock() - memory.refreshed >= MAX_SECONDS:
            return None
        changed, drift = compare(frame.bgr, memory.bgr, frame.grey(1), memory.grey, frame.delta)
        if np.count_nonzero(changed) > MAX_CHANGED * changed.size or drift > MAX_DRIFT:
            return None
        now, then = (fine_detail(grey, changed, frame.delta) for grey in (frame.grey(1), memory.grey))
        return changed if abs(now - then) <= MAX_DETAIL_DRIFT * max(then, _LEAST_DETAIL) else None

    def _refresh(self, frame: Frame, watch: Stopwatch) -> _Memory:
        model, evidence = self._stages.model, self._stages.evidence(frame, watch)
        unaries = sum_evidence(model.terms, evidence, model.crf, frame)
        labels = infer(frame, unaries, model.crf, watch)
        prediction = weigh_labels(frame, unaries, labels, model.trust.sharpness)
        terms = [said and said.memory for said in evidence]
        return _Memory(frame.bgr, frame.grey(1), terms, unaries.scores, labels, prediction, self._clock())

    def _update(self, frame: Frame, memory: _Memory, wanted: Mask, watch: Stopwatch) -> float:
        model = self._stages.model
        evidence = self._stages.evidence(frame, watch, [Update(wanted, kept) for kept in memory.terms])
        memory.terms, unaries = (
            [said and said.memory for said in evidence],
            sum_evidence(model.terms, evidence, model.crf, frame),
        )
        start = _merge(wanted, unaries.scores, memory.scores, memory.labels.cells, DAMPING)
        _remember(wanted, frame.bgr, memory.bgr, frame.grey(1), memory.grey, frame.delta)
        # The CRF sees the remembered picture, so that noise cannot move the borders in unchanged cells.
        steady, earlier = frame.showing(memory.bgr), (memory.labels, wanted)
        memory.labels = infer_from(start, earlier, steady, unaries, model.crf, watch)
        undamped = unaries._replace(scores=memory.scores)
        memory.prediction = weigh_labels(steady, undamped, memory.labels, model.trust.sharpness)
        return np.count_nonzero(wanted) / wanted.size


@kernel
def _merge(wanted: Mask, scores: F32, kept: F32, labels: U8, damping: float) -> U8:
    """Keep the wanted cells' new scores, and give the others their old ones, damped.

    Returns where the CRF starts: the others' last labels. A wanted cell starts from its own winner.
    """
    rows, columns, depth = scores.shape
    previous = np.full((rows, columns), NO_LABEL, np.uint8)
    for row in range(rows):
        for column in range(columns):
            if wanted[row, column]:
                for lane in range(depth):
                    kept[row, column, lane] = scores[row, column, lane]
            else:
                for lane in range(depth):
                    scores[row, column, lane] = kept[row, column, lane]
                previous[row, column] = labels[row, column]
                scores[row, column, previous[row, column]] += damping
    return previous.reshape(-1)


@kernel
def _remember(wanted: Mask, bgr: U8, old_bgr: U8, grey: U8, old_grey: U8, delta: int) -> None:
    for row in range(wanted.shape[0]):
        for column in range(wanted.shape[1]):
            if wanted[row, column]:
                for y in range(row * delta, row * delta + delta):
                    for x in range(column * delta, column * delta + delta):
                        old_grey[y, x] = grey[y, x]
                        for channel in range(3):
                            old_bgr[y, x, channel] = bgr[y, x, channel]
