"""An exported model at work on the footage, with the margins and warnings that the daemon would give."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from textond.pipeline.arrays import NO_LABEL
from textond.pipeline.media.depth import Pixels
from textond.trainer.datasets.class_list import class_key
from textond.trainer.datasets.formats.painted import PaintedClass
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.footage import Footage
from textond.trainer.paint.labelling import FrameLabelling

if TYPE_CHECKING:
    from textond.pipeline.segmenter import Segmenter


def label_with(segmenter: "Segmenter", classes: Sequence[PaintedClass], pixels: Pixels) -> FrameLabelling:
    """The model's classes are matched to the project's by name. One that the project lacks is unknown."""
    by_name = {class_key(each.name): each.values[0] for each in classes}
    values = np.full(256, NO_LABEL, np.uint8)
    values[: len(segmenter.classes)] = [by_name.get(class_key(name), NO_LABEL) for name in segmenter.classes]
    result = segmenter.segment(pixels, full_size=False, confidence=True)
    assert result.confidence is not None
    warning = result.reason if result.unfamiliar else None
    return FrameLabelling(values[result.labels], ~result.confidence, result.margins, result.margin, warning)


class ServedModel:
    """Labels each frame once, and only when the page asks: a model is far slower than the live heads."""

    def __init__(
        self, segmenter: "Segmenter", classes: Sequence[PaintedClass], footage: Footage, changes: Changes
    ) -> None:
        self._segmenter, self._classes, self._footage, self._changes = segmenter, classes, footage, changes
        self._thread, self._asked = ThreadPoolExecutor(1), dict[str, Future[FrameLabelling]]()
        self.labellings: dict[str, FrameLabelling] = {}

    def labelling(self, frame: str) -> FrameLabelling:
        """What the model says of a frame or point."""
        if frame not in self.labellings:
            self.labellings[frame] = label_with(self._segmenter, self._classes, self._footage.pixels(frame))
            self._changes.announce()
        return self.labellings[frame]

    def ask_for(self, frames: Iterable[str]) -> None:
        """Label these in the background."""
        for frame in frames:
            if frame not in self._asked:
                self._asked[frame] = self._thread.submit(self.labelling, frame)

    def close(self) -> None:
        """Drop what is still to do."""
        self._thread.shutdown(wait=False, cancel_futures=True)
