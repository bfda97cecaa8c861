"""The one path from a frame to its labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from textond.pipeline.arrays import F32, NO_LABEL, U8
from textond.pipeline.crf.borders import label_pixels
from textond.pipeline.crf.grid import label_grid
from textond.pipeline.crf.regions import label_regions
from textond.pipeline.errors import InputError, ModelError
from textond.pipeline.frame import Frame, resize_labels
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.model import model_file
from textond.pipeline.model.schema import Crf, Model
from textond.pipeline.novelty import novelty, statistics
from textond.pipeline.scores import IMPOSSIBLE, confidence_of, new_scores, pad_classes, softmax
from textond.pipeline.terms.scorers import scorer_for

if TYPE_CHECKING:
    from textond.pipeline.stream import Stream

_CRF_SWITCHES: dict[str, dict[str, object]] = {
    "colour": {"colour_power": 0.0},
    "edges": {"edge_contrast": 0.0, "edge_constant": 0.0},
    "borders": {"borders": "blocks"},
    "context": {"context": 0.0},
    "regions": {"regions": False},
}


class Labels(NamedTuple):
    pixels: U8  # at working size
    cells: U8  # (rows, columns) of the grid


def label(frame: Frame, scores: F32, crf: Crf, previous: U8 | None = None) -> Labels:
    """From the unary scores to labels. See `label_grid` for `previous`."""
    if crf.regions:
        pixels = label_regions(frame, scores, crf)
        return Labels(pixels, resize_labels(pixels, frame.rows, frame.columns))
    grid = label_grid(frame, scores, crf, previous)
    return Labels(label_pixels(frame, grid, crf), grid.labels.reshape(frame.rows, frame.columns))


@dataclass(frozen=True)
class Segmentation:
    labels: U8  # class ids at the frame's size, or at working size if that was asked for
    working_labels: U8
    timings: dict[str, float]  # seconds in each stage
    novelty: float  # above 1, the frame is unlike the training pictures
    confidence: U8 | None = None  # 0 to 255 for each of `labels`
    recomputed: float = 1.0  # the share of the grid's cells that a stream worked on

    @property
    def unfamiliar(self) -> bool:
        return self.novelty > 1


class Segmenter:
    """A loaded model. It keeps no state between frames, so threads may share one."""

    def __init__(self, model: Model, model_id: str = "") -> None:
        self.model = model
        self.info = model_file.describe(model, model_id)
        self.classes = list(model.classes)
        self.colours = list(model.colours)
        self._bias = pad_classes(model.crf.class_bias, IMPOSSIBLE)
        self._scorers = [scorer_for(term) for term in model.terms]

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(model_file.decode(data), model_file.identify(data))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        data = model_file.read_model_bytes(path)
        try:
            return cls.from_bytes(data)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error

    @property
    def switches(self) -> list[str]:
        """The names that `without` takes."""
        crf = self.model.crf
        in_use = [name for name, off in _CRF_SWITCHES.items() if any(getattr(crf, k) != off[k] for k in off)]
        return [*self.info.terms, *in_use]

    def without(self, *names: str) -> Self:
        """The same model with some terms switched off, for an ablation."""
        known = [*self.info.terms, *_CRF_SWITCHES]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"this model has no term {unknown[0]!r}; it has {', '.join(self.switches)}")
        changes = {key: value for name in names for key, value in _CRF_SWITCHES.get(name, {}).items()}
        terms = tuple(term for term in self.model.terms if term.kind not in names)
        return type(self)(
            self.model.replace(terms=terms, crf=self.model.crf.replace(**changes)), self.info.id
        )

    def segment(
        self, bgr: U8, *, full_size: bool = True, confidence: bool = False, min_confidence: float = 0.0
    ) -> Segmentation:
        """Label each pixel of a uint8 (height, width, 3) BGR frame, or of a grey one.

        `confidence` adds a confidence map. Pixels under `min_confidence` (0 to 1) get the label 255.
        """
        with serial_opencv:
            frame = self.prepare(bgr)
            scores = self.scores(frame)
            labels = label(frame, scores, self.model.crf).pixels
            size = bgr.shape[:2] if full_size else labels.shape
            return self.finish(frame, scores, labels, size, confidence, min_confidence)

    def stream(self) -> "Stream":
        """A segmenter for one camera's successive frames, which reuses work between them."""
        from textond.pipeline.stream import Stream

        return Stream(self)

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first real frame is as quick as the rest."""
        size, stream = self.model.working_size, self.stream()
        picture = np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)
        stream.segment(picture, confidence=True)
        picture[0, 0] ^= 128
        stream.segment(picture)
        # A frame of one class skips the CRF, so it gets scores in which several win.
        with serial_opencv:
            frame = self.prepare(picture)
            scores = new_scores(frame.rows, frame.columns, self._bias)
            scores[0, 0, 0] = scores[-1, -1, 1] = 1e5
            label(frame, scores, self.model.crf)

    def prepare(self, bgr: U8) -> Frame:
        """Check a frame, and bring it to working size."""
        if not isinstance(bgr, np.ndarray) or bgr.dtype != np.uint8:
            found = bgr.dtype if isinstance(bgr, np.ndarray) else type(bgr).__name__
            raise InputError(f"a frame must be a numpy array of uint8, not {found}")
        if bgr.ndim == 2 or bgr.shape[2:] == (1,):
            bgr = np.dstack([bgr] * 3)
        if bgr.shape[2:] != (3,) or not bgr.size:
            raise InputError(
                f"a frame must be (height, width, 3) BGR or (height, width) grey, not {bgr.shape}"
            )
        return Frame.at_working_size(bgr, self.model.working_size, self.model.delta)

    def scores(self, frame: Frame) -> F32:
        """The sum of the unary terms, valid in the frame's wanted cells."""
        scores = new_scores(frame.rows, frame.columns, self._bias)
        for scorer in self._scorers:
            scorer.add_scores(frame, scores)
        return scores

    def finish(
        self,
        frame: Frame,
        scores: F32,
        labels: U8,
        size: tuple[int, ...],
        confidence: bool,
        min_confidence: float,
    ) -> Segmentation:
        """Working-size labels, as the result that the caller asked for."""
        if not 0 <= min_confidence <= 1:
            raise InputError(f"min_confidence must be from 0 to 1, not {min_confidence}")
        sureness = None
        if confidence or min_confidence:
            probabilities = softmax(scores.reshape(-1, scores.shape[2])).reshape(scores.shape)
            sureness = confidence_of(labels, probabilities, frame.delta)
            labels = np.where(sureness < min_confidence * 255, np.uint8(NO_LABEL), labels)
            sureness = resize_labels(sureness, *size) if confidence else None
        strangeness = novelty(statistics(frame), self.model.familiar)
        full = resize_labels(labels, *size)
        frame.lap("output")
        recomputed = np.count_nonzero(frame.wanted) / frame.wanted.size
        return Segmentation(full, labels, frame.timings, strangeness, sureness, recomputed)
