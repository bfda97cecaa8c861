"""One camera's successive frames: recompute what changed, and keep the rest."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, NO_LABEL, U8, U16, Mask
from textond.pipeline.frame import Frame
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.segmenter import Labels, Segmentation, Segmenter, label

# A cell has changed if any one of its pixels has, so a thin object counts like a thick one.
GREY_CHANGE = 20
COLOUR_CHANGE = 40  # in one channel: a new colour may have the old one's grey level
MAX_FRAMES = 15  # between refreshes
MAX_SECONDS = 10.0
MAX_DRIFT = 2.0  # grey levels: the mean change of the cells that would be kept
MAX_DETAIL_DRIFT = 0.2  # of the fine detail in those cells, which focus and compression change
MAX_CHANGED = 0.35  # of the cells; beyond it, reuse saves too little
DAMPING = 2.0  # the score that an unchanged cell's last label is ahead by
_LEAST_DETAIL, _MOST_DETAIL = 0.5, 8  # grey levels from a pixel to the next
_RING = np.ones((3, 3), np.uint8)  # a change also reaches its neighbours' descriptors


@dataclass
class _Memory:
    bgr: U8  # each cell's pixels when it was last computed
    grey: U8
    texton_maps: list[U16] | None
    scores: F32
    labels: Labels
    refreshed: float
    age: int = 0


class Stream:
    """Made by `Segmenter.stream`. It is for one camera and one thread."""

    def __init__(self, segmenter: Segmenter, clock: Callable[[], float] = time.monotonic) -> None:
        self._segmenter, self._clock = segmenter, clock
        self._memory: _Memory | None = None
        self._shape: tuple[int, ...] = ()

    def segment(
        self, bgr: U8, *, full_size: bool = True, confidence: bool = False, min_confidence: float = 0.0
    ) -> Segmentation:
        """As `Segmenter.segment`, whose very labels the first frame and every refresh get."""
        with serial_opencv:
            frame = self._segmenter.prepare(bgr)
            # Forgotten meanwhile, so that an error cannot leave it half updated.
            memory, self._memory = self._memory if bgr.shape == self._shape else None, None
            changed = self._changes(frame, memory) if memory else None
            frame.lap("changes")
            if memory is None or changed is None:
                memory = self._refresh(frame)
            else:
                self._update(frame, memory, changed)
            self._memory, self._shape = memory, bgr.shape
            labels = memory.labels.pixels.copy()
            size = bgr.shape[:2] if full_size else labels.shape
            return self._segmenter.finish(frame, memory.scores, labels, size, confidence, min_confidence)

    def _changes(self, frame: Frame, memory: _Memory) -> Mask | None:
        """The cells that have changed, or None if it is time for a refresh."""
        if memory.age + 1 >= MAX_FRAMES or self._clock() - memory.refreshed >= MAX_SECONDS:
            return None
        changed, drift = _compare(frame.bgr, memory.bgr, frame.grey(1), memory.grey, frame.delta)
        worthwhile = np.count_nonzero(changed) <= MAX_CHANGED * changed.size and drift <= MAX_DRIFT
        if not worthwhile:
            return None
        now, then = (_detail(grey, changed, frame.delta) for grey in (frame.grey(1), memory.grey))
        return changed if abs(now - then) <= MAX_DETAIL_DRIFT * max(then, _LEAST_DETAIL) else None

    def _refresh(self, frame: Frame) -> _Memory:
        scores = self._segmenter.scores(frame)
        labels = label(frame, scores, self._segmenter.model.crf)
        return _Memory(frame.bgr, frame.grey(1), frame.texton_maps, scores, labels, self._clock())

    def _update(self, frame: Frame, memory: _Memory, changed: Mask) -> None:
        memory.age += 1
        frame.wanted = changed
        if not changed.any():
            return
        frame.wanted = cast(U8, cv2.dilate(changed.view(np.uint8), _RING)).view(np.bool_)
        frame.texton_maps = memory.texton_maps
        scores = self._segmenter.scores(frame)
        previous = _merge(frame.wanted, scores, memory.scores, memory.labels.cells, DAMPING)
        _remember(frame.wanted, frame.bgr, memory.bgr, frame.grey(1), memory.grey, frame.delta)
        # The CRF sees the remembered picture, so that noise cannot move the borders in unchanged cells.
        steady = frame.showing(memory.bgr)
        memory.labels = label(steady, scores, self._segmenter.model.crf, previous)
        frame.started = steady.started


@kernel
def _compare(bgr: U8, old_bgr: U8, grey: U8, old_grey: U8, delta: int) -> tuple[Mask, float]:
    """The cells in which a pixel has changed, and the mean change in grey level of the others."""
    height, width = grey.shape
    changed = np.zeros((height // delta, width // delta), np.bool_)
    colours, old_colours = bgr.reshape(height, -1), old_bgr.reshape(height, -1)
    colour_steps, grey_steps = np.empty(3 * width, np.uint8), np.empty(width, np.uint8)
    shifts = np.empty(width, np.int16)
    drift = kept = 0
    for row in range(len(changed)):
        colour_steps[:], grey_steps[:], shifts[:] = 0, 0, 0
        for y in range(row * delta, row * delta + delta):
            new, old = colours[y], old_colours[y]
            for x in range(3 * width):
                colour_steps[x] = max(colour_steps[x], np.uint8(max(new[x], old[x]) - min(new[x], old[x])))
            new, old = grey[y], old_grey[y]
            for x in range(width):
                grey_steps[x] = max(grey_steps[x], np.uint8(max(new[x], old[x]) - min(new[x], old[x])))
                shifts[x] += np.int16(new[x]) - np.int16(old[x])
        for x in range(width):
            largest = max(
                colour_steps[np.uint64(3 * x)],
                colour_steps[np.uint64(3 * x + 1)],
                colour_steps[np.uint64(3 * x + 2)],
            )
            grey_steps[x] = (grey_steps[x] >= GREY_CHANGE) | (largest >= COLOUR_CHANGE)
        for column in range(changed.shape[1]):
            hits = shift = 0
            for x in range(delta):
                hits += grey_steps[np.uint64(column * delta + x)]
                shift += shifts[np.uint64(column * delta + x)]
            changed[row, column] = hits > 0
            drift, kept = drift + abs(shift) * (hits == 0), kept + (hits == 0)
    return changed, drift / max(kept * delta * delta, 1)


@kernel
def _detail(grey: U8, changed: Mask, delta: int) -> float:
    """The mean step between neighbouring pixels, on one line through each unchanged cell.

    Steps are capped, so that faint texture counts: strong edges change a cell when they blur.
    """
    steps = count = 0
    for row in range(changed.shape[0]):
        line = grey[row * delta + delta // 2]
        for column in range(changed.shape[1]):
            if not changed[row, column]:
                for x in range(max(column * delta, 1), column * delta + delta):
                    steps += min(abs(int(np.int64(line[x]) - np.int64(line[x - 1]))), _MOST_DETAIL)
                    count += 1
    return steps / max(count, 1)


@kernel
def _merge(wanted: Mask, scores: F32, kept: F32, labels: U8, damping: float) -> U8:
    """Keep the wanted cells' new scores, and give the others their old ones, damped.

    Returns where the CRF starts: the others' last labels. A wanted cell owes nothing to its past.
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
