"""The library's front door: a loaded model that labels frames."""

from pathlib import Path
from typing import Self

import numpy as np

from textond.pipeline.errors import InputError, ModelError
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.media.depth import Pixels
from textond.pipeline.model import model_file
from textond.pipeline.model.schema import Model
from textond.pipeline.result import Segmentation
from textond.pipeline.stages import OutputForm, Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream.guided import GuidedStream, Pacing
from textond.pipeline.stream.reuse import Stream

__all__ = ["Segmentation", "Segmenter"]

_CRF_SWITCHES: dict[str, dict[str, object]] = {
    "colour": {"colour_power": 0.0},
    "edges": {"edge_contrast": 0.0, "edge_constant": 0.0},
    "borders": {"borders": "blocks"},
    "context": {"context": 0.0},
    "regions": {"regions": False},
}


class Segmenter:
    """A loaded model. It keeps no state between frames, so threads may share one."""

    def __init__(self, model: Model, model_id: str = "", loaded: Stages | None = None) -> None:
        self.model, self.stages = model, Stages(model, loaded)
        self.info = model_file.describe(model, model_id)
        self.classes = list(model.classes)
        self.colours = list(model.colours)
        has_both = {"teacher", "stumps"} <= set(self.info.terms)
        self._student = self.without("teacher").stages if has_both else None

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Load the bytes of a model file. Raises ModelError."""
        return cls(model_file.decode(data), model_file.identify(data))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Load a model file. Raises ModelError."""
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
        return [*dict.fromkeys(self.info.terms), *in_use]

    def without(self, *names: str) -> Self:
        """The same model with some terms switched off, for an ablation."""
        known = [*self.info.terms, *_CRF_SWITCHES]
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"this model has no term {unknown[0]!r}; it has {', '.join(self.switches)}")
        changes = {key: value for name in names for key, value in _CRF_SWITCHES.get(name, {}).items()}
        terms = tuple(term for term in self.model.terms if term.kind not in names)
        return type(self)(
            self.model.replace(terms=terms, crf=self.model.crf.replace(**changes)), self.info.id, self.stages
        )

    def segment(
        self, bgr: Pixels, *, full_size: bool = True, confidence: bool = False, min_confidence: float = 0.0
    ) -> Segmentation:
        """Label each pixel of a uint8 (height, width, 3) BGR frame, or of a grey one.

        A model that was trained on deep pictures takes their own values, as uint16 or float32.
        `confidence` adds a confidence map. Pixels under `min_confidence` (0 to 1) get the label 255.
        """
        stages, watch = self.stages, Stopwatch()
        with serial_opencv:
            frame = stages.prepare(bgr, watch)
            prediction = stages.predict(frame, stages.unaries(frame, watch), watch)
            return stages.finish(
                frame, prediction, bgr.shape, OutputForm(full_size, confidence, min_confidence), watch
            )

    def stream(self, pacing: Pacing | None = None) -> Stream | GuidedStream:
        """A segmenter for one camera's successive frames, which reuses work between them."""
        pacing = pacing or Pacing()
        if self._student:
            return GuidedStream(self.stages, self._student, pacing)
        return Stream(self.stages, pacing.clock)

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that the first real frame is as quick as the rest."""
        if self.model.levels:  # the kernels are the same, and the pictures below have 8 bits
            type(self)(self.model.replace(levels=None), loaded=self.stages).warm_up()
            return
        size, stream = self.model.working_size, self.stream()
        picture = np.random.default_rng(0).integers(0, 256, (size * 3 // 4, size, 3), np.uint8)
        for _ in range(3):  # a whole frame, then partial updates
            stream.segment(picture, confidence=True)
            picture[0, 0] += np.uint8(85)
        # A frame of one class skips the CRF, so it gets scores in which several win.
        with serial_opencv:
            for stages in filter(None, (self.stages, self._student)):
                frame = stages.prepare(picture, watch := Stopwatch())
                unaries = stages.unaries(frame, watch)
                unaries.scores[0, 0, 0] = unaries.scores[-1, -1, 1] = 1e5
                stages.predict(frame, unaries, watch)
