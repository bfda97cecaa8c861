"""Joins data sets, matching their classes by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from textond.pipeline.arrays import I64, NO_LABEL, U8
from textond.pipeline.media.images import Colour
from textond.trainer.datasets.class_list import Classes, Entry
from textond.trainer.datasets.dataset import SPLITS, Annotation, Dataset, Sample, Size


@dataclass(frozen=True)
class _Renumbered:
    original: Annotation
    new_ids: U8  # for each of the 256 old ones

    @property
    def name(self) -> str:
        return self.original.name

    @property
    def size(self) -> Size | None:
        return self.original.size

    def draw(self, size: Size) -> U8:
        return np.asarray(cv2.LUT(self.original.draw(size), self.new_ids), np.uint8)

    def count(self, size: Size) -> I64:
        return np.bincount(self.new_ids, self.original.count(size), 256).astype(np.int64)


def with_classes_first(dataset: Dataset, names: Sequence[str], colours: Sequence[Colour]) -> Dataset:
    """The same data, renumbered so that `names` have the ids from 0 and its other classes follow."""
    entries = [Entry(name, 0, colour) for name, colour in zip(names, colours, strict=True)]
    for name, colour in zip(dataset.classes, dataset.colours, strict=True):
        entries.append(Entry(name, 0, None if colour in colours else colour))
    classes = Classes(entries)
    return renumbered(dataset, classes, [classes.id_of(name) for name in dataset.classes])


def renumbered(dataset: Dataset, classes: Classes, ids: Sequence[int]) -> Dataset:
    """The data with other classes; `ids` has the new id, or 255, of each old one. Emptied samples go."""
    new_ids = np.array([*ids] + [NO_LABEL] * (256 - len(ids)), np.uint8)

    def convert(sample: Sample) -> Sample:
        return replace(
            sample,
            annotation=_Renumbered(sample.annotation, new_ids),
            suggestion=sample.suggestion and _Renumbered(sample.suggestion, new_ids),
            pixels=np.bincount(ids, sample.pixels, 256)[: len(classes.names)].astype(np.int64),
        )

    splits = {
        split: kept
        for split, samples in dataset.splits.items()
        if (kept := [sample for sample in map(convert, samples) if not sample.is_empty])
    }
    return replace(dataset, classes=classes.names, colours=classes.colours, splits=splits)


def merge(parts: Mapping[str, Dataset]) -> Dataset:
    """One data set from several, each under the path that it was read from."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    union = Dataset([], [], {})
    for part in parts.values():
        union = with_classes_first(replace(part, splits={}), union.classes, union.colours)
    splits: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    for path, part in parts.items():
        for split, samples in with_classes_first(part, union.classes, union.colours).splits.items():
            splits[split] += [replace(sample, name=f"{path}/{sample.name}") for sample in samples]
    return Dataset(
        union.classes,
        union.colours,
        {split: samples for split, samples in splits.items() if samples},
        " + ".join(dict.fromkeys(part.format for part in parts.values())),
        tuple(f"{path}: {note}" for path, part in parts.items() for note in part.notes),
        tuple(f"{path}: {problem}" for path, part in parts.items() for problem in part.problems),
    )
