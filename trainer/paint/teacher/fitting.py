"""Heads from the strokes, in a fraction of a second, and their labels for a frame."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.frame import Frame, resize_labels
from textond.pipeline.model.schema import Heads
from textond.trainer.datasets.formats.painted import PaintedClass, class_ids
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.teacher.completion import guess
from textond.trainer.learning.teacher.examples import Example, make_example
from textond.trainer.learning.teacher.heads import Effort, fit_heads, unbalanced
from textond.trainer.paint.labelling import FrameLabelling
from textond.trainer.paint.project import MaskSummary

_EFFORT = Effort(tokens=5000, steps=500)
_PIXELS = 40_000  # sampled from all the frames together
_FOLDS = 3
_FINE_SHARE = 0.7
_MARGIN_CELL = 8  # pixels
_DOUBTFUL = 0.15  # the share of a frame that the teacher expects to have wrong


class HeadFitter:
    """Keeps each painted frame's example, so that a stroke costs only that of its own frame."""

    def __init__(self, options: Options, picture: Callable[[str], U8], values: Callable[[str], U8]) -> None:
        self._options, self._picture, self._values = options, picture, values
        self._examples: dict[str, tuple[object, Example | None]] = {}

    def fit(
        self, masks: Mapping[str, MaskSummary], classes: Sequence[PaintedClass], tokens: Callable[[str], F32]
    ) -> Heads | None:
        """None unless two classes have strokes that are left at working size."""
        count, examples = int(np.clip(_PIXELS // len(masks), 300, 4000)), []
        self._examples = {frame: kept for frame, kept in self._examples.items() if frame in masks}
        for frame in sorted(masks):
            key = masks[frame].checksum, [each.values for each in classes]
            if frame not in self._examples or self._examples[frame][0] != key:
                self._examples[frame] = key, self._example(frame, classes, tokens(frame), count)
            if example := self._examples[frame][1]:
                examples.append(replace(example, tokens=tokens(frame)))
        if np.count_nonzero(np.sum([example.class_areas for example in examples], axis=0)) < 2:
            return None
        # The same seed each time: an undo then brings back the very same prediction.
        folds, rng = [index % _FOLDS for index in range(len(examples))], np.random.default_rng(0)
        fitted = fit_heads(examples, folds, self._options.balance, _EFFORT, rng, fine_share=_FINE_SHARE)
        return unbalanced(fitted.whole, fitted.class_weights)

    def _example(
        self, frame: str, classes: Sequence[PaintedClass], tokens: F32, count: int
    ) -> Example | None:
        bgr = self._picture(frame)
        picture = Picture(bgr, class_ids(classes)[resize_labels(self._values(frame), *bgr.shape[:2])])
        if not picture.mass:
            return None
        return make_example(
            picture, tokens, self._options.delta, len(classes), count, 1.0, np.random.default_rng(0)
        )


def label(heads: Heads, values: U8, tokens: F32, frame: Frame) -> FrameLabelling:
    """`values` has the mask value of each of the heads' classes. The margins are the uncalibrated doubt."""
    pixels = guess(heads, tokens, frame)
    doubt = 1 - pixels.chances()
    cells = [max(1, side // _MARGIN_CELL) for side in (frame.width, frame.height)]
    margins, margin = (
        np.asarray(cv2.resize(doubt, cells, interpolation=cv2.INTER_AREA), np.float32),
        float(doubt.mean()),
    )
    warning = "the prediction is unsure of this frame" if margin > _DOUBTFUL else None
    return FrameLabelling(values[pixels.first], (255 * doubt).astype(np.uint8), margins, margin, warning)


def warm_up(options: Options) -> None:
    """Compile or load the kernels on a made-up frame, so that the first stroke is as quick as the rest."""
    rng, values = np.random.default_rng(0), np.arange(2, dtype=np.uint8)
    bgr, tokens = rng.integers(0, 256, (32, 32, 3), np.uint8), rng.standard_normal((4, 4, 16), np.float32)
    classes = [PaintedClass(name=str(value), colour="#000000", values=(value,)) for value in range(2)]
    fitter = HeadFitter(options, lambda _: bgr, lambda _: np.resize(values, (32, 32)))
    if heads := fitter.fit({"": MaskSummary(0, frozenset())}, classes, lambda _: tokens):
        label(heads, values, tokens, Frame(bgr, options.delta))
