"""What a unary term says about a frame."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.frame import Frame
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.window import Window


class PixelScores(NamedTuple):
    """The two likeliest classes of each pixel of the padded frame."""

    first: U8
    second: U8
    lead: F32  # the first's score less the second's
    both: F32  # the probability that it is one of the two

    def chances(self) -> F32:
        """The probability that it is the first."""
        return np.asarray(self.both / (1 + np.exp(-self.lead)), np.float32)


@dataclass(frozen=True)
class Evidence:
    """A term's scores, before its weight. Nobody may change the arrays: a term may hand them out again."""

    scores: F32  # (rows, columns, padded classes); the padding is zero
    pixels: PixelScores | None = None  # from a term that also scores single pixels
    co_occurrence: F32 | None = None  # (classes, classes), from a term that knows which classes meet
    memory: Any = None  # the term's own, which a stream hands back with its next frame


class Update(NamedTuple):
    """A stream's request for a window's wanted cells alone. The scores of the others may be anything."""

    window: Window
    memory: Any


class Scorer(Protocol):
    """A term, ready to run. It keeps nothing between frames, so threads may share one."""

    def score(self, frame: Frame, watch: Stopwatch, update: Update | None = None) -> Evidence:
        """The term's evidence on a frame."""
