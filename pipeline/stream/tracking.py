"""Keeping a labelled frame up to date: later frames are labelled only where they differ from it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from textond.pipeline.arrays import F32, NO_LABEL, U8, Mask
from textond.pipeline.crf.inference import Labels, Unaries, infer, sum_evidence
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Model, PixelStumps, Stumps
from textond.pipeline.stages import Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.changes import compare, copy_cells, exposed, exposure_gain, with_ring
from textond.pipeline.stream.correction import ColourCorrection
from textond.pipeline.terms.evidence import Update
from textond.pipeline.terms.pixels.features import WIDEST_BLUR
from textond.pipeline.trust.doubt import Prediction, weigh_labels
from textond.pipeline.window import Window

DAMPING = 2.0  # the score that an unchanged cell's last label is ahead by


@dataclass(frozen=True)
class Labelled:
    """What a stream keeps of a frame. Its arrays are never changed."""

    memories: list[Any]  # of the terms
    scores: F32
    labels: Labels

    @classmethod
    def afresh(cls, stages: Stages, frame: Frame, watch: Stopwatch) -> Self:
        """Label all of a frame."""
        model, evidence = stages.model, stages.evidence(frame, watch)
        unaries = sum_evidence(model.terms, evidence, model.crf, frame)
        labels = infer(frame, unaries, model.crf, watch)
        return cls([said and said.memory for said in evidence], unaries.scores, labels)

    def prediction(self, frame: Frame, model: Model) -> Prediction:
        """The labels, with the doubt that the scores leave."""
        return weigh_labels(frame, Unaries(self.scores, []), self.labels, model.trust.sharpness)

    def relabelled(
        self,
        stages: Stages,
        frame: Frame,
        wanted: Mask,
        watch: Stopwatch,
        correction: ColourCorrection | None = None,
    ) -> Self:
        """These labels, with those of a later frame in the `wanted` cells."""
        model, window = stages.model, Window(frame, wanted, _texton_stride(stages.model))
        evidence = stages.evidence(frame, watch, [Update(window, kept) for kept in self.memories])
        if any(isinstance(term, PixelStumps) for term in model.terms):
            window = window.with_margin(-(-WIDEST_BLUR // frame.delta))
        parts = [said and replace(said, scores=window.cut(said.scores)) for said in evidence]
        unaries = sum_evidence(model.terms, parts, model.crf, window.frame)
        if correction:
            correction(window.frame, unaries.scores)
        cells, inside = window.cut(self.labels.cells), window.wanted_inside
        damped, start = _merge(inside, unaries.scores, window.cut(self.scores), cells, DAMPING)
        new = infer(window.frame, unaries._replace(scores=damped), model.crf, watch, start)
        scores, labels = self.scores.copy(), Labels(self.labels.pixels.copy(), self.labels.cells.copy())
        window.paste(unaries.scores, scores)
        window.paste(np.where(inside, new.cells, cells), labels.cells)
        pixels = window.cut(labels.pixels, 1)
        copy_cells(inside, new.pixels, pixels, frame.delta)
        window.paste(pixels, labels.pixels, 1)
        watch.lap("borders")
        return type(self)([said and said.memory for said in evidence], scores, labels)


class Change(NamedTuple):
    """How a frame differs from what a `Tracker` remembers."""

    gain: float  # of its exposure
    as_exposed: Frame  # at the first frame's exposure
    cells: Mask
    drift: float  # see `compare`


class Tracker:
    """Starts from one labelled frame, and remembers each cell's pixels as they were when it was labelled."""

    def __init__(self, first: Frame, labelled: Labelled) -> None:
        self.first, self.labelled = first.showing(first.bgr), labelled  # without the caller's original
        self._bgr, self.grey = first.bgr.copy(), first.grey(1).copy()

    def change_in(self, frame: Frame) -> Change:
        """Compare a frame of the first one's size."""
        gain = exposure_gain(frame, self.first)
        frame = exposed(frame, 1 / gain)
        return Change(gain, frame, *compare(frame.bgr, self._bgr, frame.grey(1), self.grey, frame.delta))

    def follow(
        self,
        stages: Stages,
        frame: Frame,
        change: Change,
        watch: Stopwatch,
        correction: ColourCorrection | None = None,
    ) -> float:
        """Label the changed cells and their neighbours again. Returns their share of the grid."""
        if not change.cells.any():
            return 0.0
        wanted = with_ring(change.cells)
        self.labelled = self.labelled.relabelled(stages, frame, wanted, watch, correction)
        copy_cells(wanted, change.as_exposed.bgr, self._bgr, frame.delta)
        copy_cells(wanted, change.as_exposed.grey(1), self.grey, frame.delta)
        return np.count_nonzero(wanted) / wanted.size


def _texton_stride(model: Model) -> int:
    """The coarsest lattice of textons. The others divide it, as all are powers of two."""
    stumps = (term for term in model.terms if isinstance(term, Stumps))
    return max((kind.stride for term in stumps for kind in term.textons), default=1)


@kernel
def _merge(wanted: Mask, scores: F32, kept: F32, labels: U8, damping: float) -> tuple[F32, U8]:
    """Give the cells that are not wanted their `kept` scores again.

    Returns a copy in which their labels are ahead by `damping` more, and where the CRF starts: from those
    labels, and in a wanted cell from its own winner.
    """
    rows, columns, depth = scores.shape
    damped, start = np.empty_like(scores), np.full((rows, columns), NO_LABEL, np.uint8)
    for row in range(rows):
        for column in range(columns):
            first = (row * columns + column) * depth
            for at in range(first, first + depth, FLOATS):
                own = simd.load(scores, at, FLOATS) if wanted[row, column] else simd.load(kept, at, FLOATS)
                simd.store(scores, at, own)
                simd.store(damped, at, own)
            if not wanted[row, column]:
                start[row, column] = labels[row, column]
                damped[row, column, labels[row, column]] += damping
    return damped, start.reshape(-1)
