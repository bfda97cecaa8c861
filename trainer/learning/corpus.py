"""Everything that a model learns from, in memory."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.errors import InputError
from textond.pipeline.frame import resize_labels, resize_picture, working_shape
from textond.pipeline.media.images import Colour
from textond.trainer.datasets import Dataset, Sample
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.progress import Progress, map_reported

# A suggested label is a guess by an earlier model. Beside the user's corrections in the same picture,
# all of them together count less than those do.
_SUGGESTED_WEIGHT = 0.2
_SUGGESTED_BESIDE_OWN = 0.25


@dataclass(frozen=True)
class Corpus:
    """Pictures at one working size. Only `own` are ever scored."""

    classes: list[str]
    colours: list[Colour]
    own: dict[Picture, str]  # with the user's labels; and their names
    validation: list[Picture] = field(default_factory=list)  # those of `own` that a split holds out
    guessed: list[Picture] = field(default_factory=list)  # with a model's labels, weighted
    footage: list[Picture] = field(default_factory=list)  # with no labels
    gap: list[Picture] = field(default_factory=list)  # too like `validation` to learn from until then


def at_working_size(bgr: U8, labels: U8 | None, options: Options) -> Picture:
    """A picture for training. It keeps pixels above working size if a term will look at them."""
    height, width = shape = working_shape(bgr.shape[0], bgr.shape[1], options.working_size)
    closer = min(max(options.network_scale if options.network else 1.0, 1.0), max(bgr.shape[1] / width, 1.0))
    labels = np.full(shape, NO_LABEL, np.uint8) if labels is None else resize_labels(labels, *shape)
    return Picture(resize_picture(bgr, round(closer * height), round(closer * width)), labels)


def load_samples(dataset: Dataset, options: Options, threads: Executor, progress: Progress) -> Corpus:
    """The training and validation splits. Raises InputError unless two classes have labels."""

    def load(sample: Sample) -> tuple[Picture, Picture | None]:
        own, suggested = at_working_size(*sample.load(), options), sample.suggested()
        return own, None if suggested is None else _guessed(own, resize_labels(suggested, *own.labels.shape))

    training, validation = dataset.splits["train"], dataset.splits.get("validation", [])
    loaded = map_reported(progress, "Pictures", threads, load, training + validation)
    guessed = [picture for _, picture in loaded if picture and picture.mass]
    present = np.flatnonzero(
        sum(each.pixels[:NO_LABEL] for each in [own for own, _ in loaded[: len(training)]] + guessed)
    )
    if len(present) < 2:
        found = f"only {dataset.classes[present[0]]!r} has" if len(present) else "none has"
        raise InputError(
            f"training needs two classes or more, but at a working size of {options.working_size} px {found} "
            "labelled pixels in the training pictures"
        )
    own = {
        picture: sample.name
        for (picture, _), sample in zip(loaded, training + validation, strict=True)
        if picture.mass
    }
    held = [picture for picture, _ in loaded[len(training) :] if picture.pixels[present].any()]
    beside = [pair for pair, sample in zip(loaded, training, strict=False) if sample in dataset.gap]
    gap = [picture for pair in beside for picture in pair if picture]
    return Corpus(dataset.classes, dataset.colours, own, held, guessed, gap=gap)


def _guessed(own: Picture, labels: U8) -> Picture:
    area = max(int(np.count_nonzero(labels != NO_LABEL)), 1)
    weight = (
        min(_SUGGESTED_WEIGHT, _SUGGESTED_BESIDE_OWN * own.mass / area) if own.mass else _SUGGESTED_WEIGHT
    )
    return Picture(own.bgr, labels, np.full(labels.shape, weight, np.float32))


def weighing_at_most(pictures: Sequence[Picture], mass: float) -> list[Picture]:
    """Those of the weighted pictures that have labels, scaled down so as to count `mass` at most."""
    scale = np.float32(min(1.0, mass / max(sum(picture.mass for picture in pictures), 1e-9)))
    return [
        Picture(picture.bgr, picture.labels, picture.weights * scale)
        for picture in pictures
        if picture.weights is not None and picture.mass
    ]
