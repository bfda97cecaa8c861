"""What every format is read into."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from PIL import Image

from textond.pipeline.arrays import I64, U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import Colour, decode_image

Size = tuple[int, int]  # width, height
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Reading:
    """The user's answers to what a format leaves open."""

    background: Literal["class", "unknown"] | None = None  # None: as is usual for the format
    ignore_strays: bool = False  # mask values of no listed class are unknown instead of an error


class Source(Protocol):
    """Where a picture's bytes are."""

    @property
    def name(self) -> str: ...

    def read(self) -> bytes: ...


class Annotation(Protocol):
    """One picture's labels, in the form that the tool saved."""

    @property
    def name(self) -> str: ...

    @property
    def size(self) -> Size | None:
        """The size of the picture that was labelled, where the format records it."""

    def draw(self, size: Size) -> U8:
        """Class ids, shape (height, width)."""

    def count(self, size: Size) -> I64:
        """The pixels that `draw` gives each value, shape (256,)."""


def count_labels(labels: U8) -> I64:
    return np.array(Image.fromarray(labels).histogram(), np.int64)  # exact, and faster than bincount


@dataclass(frozen=True, eq=False)
class Sample:
    """A labelled picture that has been checked but is not held in memory."""

    name: str
    size: Size  # upright
    picture: Source
    annotation: Annotation
    pixels: I64 = field(repr=False)  # for each class
    thumbnail: U8 = field(repr=False)  # to find near-duplicates
    checksum: str  # of the picture's file
    model_labelled: bool = False  # an uncorrected suggestion, which can measure no accuracy

    def load(self) -> tuple[U8, U8]:
        """The picture (BGR) and its class ids, where 255 is unknown."""
        try:
            return decode_image(self.picture.read()), self.annotation.draw(self.size)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    colours: list[Colour]
    splits: dict[str, list[Sample]]  # keys from SPLITS; none is empty
    format: str = ""
    notes: tuple[str, ...] = ()  # readings that were taken, and files that were left out
    problems: tuple[str, ...] = ()  # only `survey_dataset` returns any

    @property
    def samples(self) -> list[Sample]:
        return [sample for split in self.splits.values() for sample in split]

    def pixels(self, split: str | None = None) -> I64:
        """Labelled pixels for each class, in one split or in all."""
        samples = self.samples if split is None else self.splits[split]
        return sum((sample.pixels for sample in samples), np.zeros(len(self.classes), np.int64))
