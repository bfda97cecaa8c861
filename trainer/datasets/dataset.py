"""What every format is read into."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from PIL import Image

from textond.pipeline.arrays import I64, U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import Levels, Pixels, Spread, to_8_bits
from textond.pipeline.media.images import Colour, decode_frame

Size = tuple[int, int]  # width, height
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Reading:
    """The user's answers to what a format leaves open."""

    background: Literal["class", "unknown"] | None = None  # None: as is usual for the format
    ignore_strays: bool = False  # mask values of no listed class are unknown instead of an error
    boxes: bool = False  # boxes without an outline count as rectangles (COCO, YOLO)
    renames: tuple[tuple[str, str], ...] = ()  # (old name, new name) of classes
    images: str | None = None  # the folder or file pattern of the pictures
    masks: str | None = None  # and that of their masks


class PictureSource(Protocol):
    """Where a picture's bytes are."""

    @property
    def name(self) -> str:
        """The file's path within the data set."""

    def read(self) -> bytes:
        """The picture as it is stored, not yet decoded."""


class Annotation(Protocol):
    """One picture's labels, in the form that the tool saved."""

    @property
    def name(self) -> str:
        """The path, within the data set, of the file that holds the labels."""

    @property
    def size(self) -> Size | None:
        """The size of the picture that was labelled, where the format records it."""

    def draw(self, size: Size) -> U8:
        """Class ids, shape (height, width)."""

    def count(self, size: Size) -> I64:
        """The pixels that `draw` gives each value, shape (256,)."""


def count_labels(labels: U8) -> I64:
    """How many pixels of a label map have each value, shape (256,)."""
    return np.array(Image.fromarray(labels).histogram(), np.int64)  # exact, and faster than bincount


@dataclass(frozen=True, eq=False)
class Sample:
    """A labelled picture that has been checked but is not held in memory."""

    name: str
    size: Size  # upright
    picture: PictureSource
    annotation: Annotation
    pixels: I64 = field(repr=False)  # of the user's own labels, for each class
    thumbnail: U8 = field(repr=False)  # to find near-duplicates
    checksum: str  # of the picture's file
    model_labelled: bool = False  # a suggestion with no shape of the user's, which can measure no accuracy
    suggestion: Annotation | None = None  # the model-labelled shapes that the user has not touched
    spread: Spread | None = None  # of a deep picture's values
    levels: Levels | None = None  # the data set's mapping of deep pictures

    def load(self) -> tuple[U8, U8]:
        """The picture (BGR) and the user's own labels: class ids, and 255 where they gave none."""
        pixels, labels = self.load_for(self.levels)
        return to_8_bits(pixels, self.levels), labels

    def load_for(self, levels: Levels | None) -> tuple[Pixels, U8]:
        """As `load`, for a model with these levels to segment: a deep picture keeps its values."""
        try:
            return decode_frame(self.picture.read(), levels), self.annotation.draw(self.size)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def suggested(self) -> U8 | None:
        """The class ids of the untouched model-labelled shapes, or None if there are none.

        It is 255 outside them and under every shape of the user's, so it never contradicts `load`.
        """
        return self.suggestion.draw(self.size) if self.suggestion else None

    def suggested_pixels(self) -> I64:
        """As `pixels`, of the untouched model-labelled shapes."""
        return self.suggestion.count(self.size)[: len(self.pixels)] if self.suggestion else 0 * self.pixels

    @property
    def is_empty(self) -> bool:
        """Whether neither the user nor a model has labelled any pixel."""
        return not self.pixels.any() and self.suggestion is None


@dataclass(frozen=True)
class Dataset:
    """Labelled pictures in splits. A class's id is its place in `classes`."""

    classes: list[str]
    colours: list[Colour]
    splits: dict[str, list[Sample]]  # keys from SPLITS; none is empty
    format: str = ""
    notes: tuple[str, ...] = ()  # readings that were taken, and files that were left out
    problems: tuple[str, ...] = ()  # only `survey_dataset` returns any
    reading: Reading = field(default_factory=Reading)  # with which it was read
    gap: frozenset[Sample] = frozenset()  # training samples that look too much like the validation ones

    @property
    def samples(self) -> list[Sample]:
        """The samples of every split."""
        return [sample for split in self.splits.values() for sample in split]

    @property
    def levels(self) -> Levels | None:
        """How its deep pictures are brought to 8 bits; None if it has none."""
        return next((split[0].levels for split in self.splits.values()), None)

    def pixels(self, split: str | None = None) -> I64:
        """The user's labelled pixels for each class, in one split or in all."""
        samples = self.samples if split is None else self.splits[split]
        return sum((sample.pixels for sample in samples), np.zeros(len(self.classes), np.int64))
