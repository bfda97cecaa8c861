"""Reads data sets and checks every file in them, so that no fault first shows during training."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import decode_image, open_image
from textond.trainer.datasets.dataset import SPLITS, Dataset, Reading, Sample, Size
from textond.trainer.datasets.files import list_files
from textond.trainer.datasets.findings import Findings, Pair, some
from textond.trainer.datasets.formats import read_labels
from textond.trainer.datasets.given_splits import assign_splits
from textond.trainer.datasets.likeness import thumbnail
from textond.trainer.datasets.merging import merge


def load_dataset(*paths: Path | str, reading: Reading | None = None, scoring: str | None = None) -> Dataset:
    """Read folders or zips as one data set. Raises an InputError that lists every problem found.

    `scoring` names a split that is wanted only to score a model: where there is one, the others'
    pictures are not read, and one class is enough.
    """
    dataset = survey_dataset(*paths, reading=reading, scoring=scoring)
    if dataset.problems:
        raise unusable(dataset, paths)
    return dataset


def unusable(dataset: Dataset, paths: Sequence[Path | str]) -> InputError:
    listed = "".join(f"\n  {problem}" for problem in dataset.problems)
    return InputError(f"{', '.join(map(str, paths))} cannot be used:{listed}")


def survey_dataset(*paths: Path | str, reading: Reading | None = None, scoring: str | None = None) -> Dataset:
    """Like `load_dataset`, but returns whatever could be read, with the problems in `.problems`."""
    dataset = merge({str(path): _survey(Path(path), reading or Reading(), scoring) for path in paths})
    if dataset.problems:
        return dataset
    labelled = [name for name, pixels in zip(dataset.classes, dataset.pixels(), strict=True) if pixels]
    if len(labelled) < (1 if scoring else 2):
        problem = (
            f"only {labelled[0]!r} is labelled, and a model needs at least two classes to tell apart. "
            "Mark some of the rest as another class or, for shapes, pass --background class"
            if labelled
            else "no pixel is labelled"
        )
        return replace(dataset, problems=(problem,))
    absent = [name for name in dataset.classes if name not in labelled]
    if absent and not scoring:
        return replace(dataset, notes=(*dataset.notes, f"Listed, but never labelled: {some(absent)}."))
    return dataset


def _survey(path: Path, reading: Reading, scoring: str | None) -> Dataset:
    files, findings = list_files(path), Findings()
    try:
        format_name, classes, pairs = read_labels(files, reading, findings)
    except InputError as error:
        return Dataset([], [], {}, "unknown", tuple(findings.notes), (*findings.problems, str(error)))
    _refuse_twice_labelled(pairs, findings)
    pairs = assign_splits(pairs, files, findings)
    checked = findings.attempt(
        lambda pair: (pair.split, _check(pair, len(classes.names))),
        [pair for pair in pairs if pair.split == scoring] or pairs,
        lambda pair: pair.picture.name,
    )
    findings.note_files(
        "Left out, because none of their pixels is labelled",
        (sample.name for _, sample in checked if not sample.pixels.any()),
    )
    splits = {
        split: samples
        for split in SPLITS
        if (samples := [sample for given, sample in checked if given == split and sample.pixels.any()])
    }
    return Dataset(
        classes.names, classes.colours, splits, format_name, tuple(findings.notes), tuple(findings.problems)
    )


def _refuse_twice_labelled(pairs: Sequence[Pair], findings: Findings) -> None:
    sources = defaultdict(list)
    for pair in pairs:
        sources[pair.picture.name].append(pair.annotation.name)
    findings.problems += [
        f"{picture}: is labelled more than once, in {some(names)}; keep one"
        for picture, names in sources.items()
        if len(names) > 1
    ]


def _check(pair: Pair, n_classes: int) -> Sample:
    data = pair.picture.read()
    bgr = decode_image(data)
    size = bgr.shape[1], bgr.shape[0]
    if (labelled := pair.annotation.size) and labelled != size:
        message = f"is {_by(size)}, but its labels in {pair.annotation.name} are {_by(labelled)}"
        if open_image(data).size == labelled:
            message += (
                ". Its EXIF orientation turns it, and the labelling tool seems not to have; "
                "remove that tag from the picture, or turn the labels"
            )
        raise InputError(message)
    pixels = pair.annotation.count(size)[:n_classes]
    checksum = f"{zlib.crc32(data):08x}"
    return Sample(
        pair.picture.name,
        size,
        pair.picture,
        pair.annotation,
        pixels,
        thumbnail(bgr),
        checksum,
        pair.model_labelled,
    )


def _by(size: Size) -> str:
    return f"{size[0]}x{size[1]}"
