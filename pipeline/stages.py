"""The one path from a frame to its labels, stage by stage. `Segmenter` and the streams both take it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import NO_LABEL
from textond.pipeline.crf.inference import Unaries, infer, sum_evidence
from textond.pipeline.errors import InputError
from textond.pipeline.frame import Frame, resize_labels
from textond.pipeline.media.depth import Pixels, to_8_bits
from textond.pipeline.model.schema import Model
from textond.pipeline.result import Segmentation
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Evidence, Scorer, Update
from textond.pipeline.terms.scorers import SCORERS
from textond.pipeline.trust.doubt import Prediction, weigh_labels
from textond.pipeline.trust.verdict import Judge


class OutputForm(NamedTuple):
    """What the caller wants of a result. See `Segmenter.segment`."""

    full_size: bool = True
    confidence: bool = False
    min_confidence: float = 0.0


class Stages:
    """A model, ready to run. It keeps nothing between frames."""

    def __init__(self, model: Model, loaded: "Stages | None" = None) -> None:
        """Terms that `loaded` also has are not loaded again."""
        self.model = model
        shared = dict(zip(map(id, loaded.model.terms), loaded._scorers, strict=True)) if loaded else {}
        self._scorers: list[Scorer | None] = [
            shared.get(id(term)) or SCORERS[term.kind](term) if term.kind in SCORERS else None
            for term in model.terms
        ]
        self._judge = Judge(model.trust)

    def prepare(self, pixels: Pixels, watch: Stopwatch) -> Frame:
        """Check a frame, and bring it to 8 bits and to working size."""
        if not isinstance(pixels, np.ndarray) or pixels.dtype not in (np.uint8, np.uint16, np.float32):
            found = pixels.dtype if isinstance(pixels, np.ndarray) else type(pixels).__name__
            raise InputError(f"a frame must be a numpy array of uint8, uint16 or float32, not {found}")
        if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,)) or not pixels.size:
            raise InputError(
                f"a frame must be (height, width, 3) BGR or (height, width) grey, not {pixels.shape}"
            )
        bgr = to_8_bits(pixels, self.model.levels)
        frame = Frame.at_working_size(bgr, self.model.working_size, self.model.delta)
        watch.lap("scale")
        return frame

    def evidence(
        self, frame: Frame, watch: Stopwatch, updates: Sequence[Update] | None = None
    ) -> list[Evidence | None]:
        """What each term says, or None if it scores no cell. A stream gives each an update."""
        return [
            scorer.score(frame, watch, updates[index] if updates else None) if scorer else None
            for index, scorer in enumerate(self._scorers)
        ]

    def unaries(self, frame: Frame, watch: Stopwatch) -> Unaries:
        """The terms' weighted sum."""
        return sum_evidence(self.model.terms, self.evidence(frame, watch), self.model.crf, frame)

    def predict(self, frame: Frame, unaries: Unaries, watch: Stopwatch) -> Prediction:
        """The CRF's labels, and the doubt in them."""
        labels = infer(frame, unaries, self.model.crf, watch)
        return weigh_labels(frame, unaries, labels, self.model.trust.sharpness)

    def finish(
        self, frame: Frame, prediction: Prediction, size: tuple[int, ...], form: OutputForm, watch: Stopwatch
    ) -> Segmentation:
        """Judge a prediction, and give it the form that was asked for. `size` is the caller's frame's."""
        if not 0 <= form.min_confidence <= 1:
            raise InputError(f"min_confidence must be from 0 to 1, not {form.min_confidence}")
        verdict, labels, confidence = self._judge(frame, prediction), prediction.labels, None
        size = size[:2] if form.full_size else labels.shape
        if verdict.classless is not None:
            labels = np.where(verdict.classless, np.uint8(NO_LABEL), labels)
        if form.confidence or form.min_confidence:
            sure = self._judge.temper(prediction.confidence(), verdict, len(self.model.classes))
            labels = np.where(sure < form.min_confidence * 255, np.uint8(NO_LABEL), labels)
            confidence = resize_labels(sure, *size) if form.confidence else None
        full = resize_labels(labels, *size)
        watch.lap("output")
        return Segmentation(
            full,
            labels,
            watch.timings,
            verdict.novelty,
            verdict.reason,
            verdict.margin,
            verdict.margins,
            confidence,
            teacher_age=0.0 if any(term.kind == "teacher" for term in self.model.terms) else None,
        )
