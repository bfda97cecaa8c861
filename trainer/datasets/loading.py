"""Reads data sets and checks every file in them, so that no fault first shows during training."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import for_display, spread_of
from textond.pipeline.media.images import decode_pixels
from textond.pipeline.media.inputs import list_inputs
from textond.trainer.datasets.dataset import SPLITS, Dataset, Reading, Sample
from textond.trainer.datasets.files import File, list_files
from textond.trainer.datasets.findings import Findings, Pair, some
from textond.trainer.datasets.formats import mask_layouts, plain_folders
from textond.trainer.datasets.formats.detection import read_labels
from textond.trainer.datasets.formats.label_studio_brush import stroke_files
from textond.trainer.datasets.given_splits import assign_splits
from textond.trainer.datasets.levels import with_levels
from textond.trainer.datasets.likeness import checksum, thumbnail
from textond.trainer.datasets.merging import merge
from textond.trainer.datasets.orientation import check_orientation
from textond.trainer.datasets.renaming import likely_misspellings, rename_classes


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
    """The error that lists a data set's problems."""
    listed = "".join(f"\n  {problem}" for problem in dataset.problems)
    return InputError(f"{', '.join(map(str, paths))} cannot be used:{listed}")


def survey_dataset(*paths: Path | str, reading: Reading | None = None, scoring: str | None = None) -> Dataset:
    """Like `load_dataset`, but returns whatever could be read, with the problems in `.problems`."""
    reading = reading or Reading()
    listings = {str(path): list_files(Path(path)) for path in paths}
    _refuse_empty_choice(listings.values(), reading)
    dataset = merge({path: _survey(files, reading, scoring) for path, files in listings.items()})
    dataset = with_levels(dataset, announce=not scoring)
    if reading.renames:  # a set that is only scored need not have every class
        dataset = rename_classes(dataset, reading.renames, strict=not scoring)
    dataset = replace(dataset, notes=(*dataset.notes, *likely_misspellings(dataset)), reading=reading)
    if dataset.problems:
        return dataset
    pixels = sum((sample.suggested_pixels() for sample in dataset.samples), dataset.pixels())
    labelled = [name for name, count in zip(dataset.classes, pixels, strict=True) if count]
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


def mask_files(paths: Iterable[Path]) -> set[Path]:
    """The masks, and previews of masks, among these files and under these folders: what is no camera frame.

    Paths are spelled as `list_inputs` spells them. A mask counts only if some picture is among them too.
    """
    found = [item.path for item in list_inputs(paths, on_error=lambda _: None)]
    files = [File(Path(os.path.abspath(path)).as_posix().lstrip("/"), path) for path in found]  # noqa: PTH100
    pictures, masks = plain_folders.tell_apart(files)
    by_name = [*filter(mask_layouts.is_by_product, files), *(stroke.file for stroke in stroke_files(files))]
    return {file.location for file in (masks if pictures else []) + by_name}


def _refuse_empty_choice(listings: Collection[Sequence[File]], reading: Reading) -> None:
    given = {"--images": reading.images, "--masks": reading.masks}
    choices = [f"{option} {choice}" for option, choice in given.items() if choice is not None]
    if choices and not any(plain_folders.is_chosen(files, reading) for files in listings):
        raise InputError(
            f"{' '.join(choices)}: no data set has such pictures. Name a folder inside the data set, "
            "or a pattern such as '*_gt.png'"
        )


def _survey(files: Sequence[File], reading: Reading, scoring: str | None) -> Dataset:
    findings = Findings()
    try:
        format_name, classes, pairs = read_labels(files, reading, findings)
    except InputError as error:
        return Dataset([], [], {}, "unknown", tuple(findings.notes), (*findings.problems, str(error)))
    _refuse_twice_labelled(pairs, findings)
    pairs = assign_splits(pairs, files, findings)
    checked = findings.attempt(
        lambda pair: (pair.split, *_check(pair, len(classes.names))),
        [pair for pair in pairs if pair.split == scoring] or pairs,
        lambda pair: pair.picture.name,
    )
    findings.note_files(
        "Turned by their EXIF orientation, while the labels do not show whether the labelling tool did the "
        "same. Check them on the contact sheet; if the labels lie wrong, remove that tag from",
        (sample.name for _, sample, turn_in_doubt in checked if turn_in_doubt),
    )
    findings.note_files(
        "Left out, because none of their pixels is labelled",
        (sample.name for _, sample, _ in checked if sample.is_empty),
    )
    splits = {
        split: samples
        for split in SPLITS
        if (samples := [sample for given, sample, _ in checked if given == split and not sample.is_empty])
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


def _check(pair: Pair, n_classes: int) -> tuple[Sample, bool]:
    """The pair as a sample, and whether its labels may have been drawn without the picture's EXIF turn."""
    data = pair.picture.read()
    stored = decode_pixels(data)
    bgr = for_display(stored)  # its thumbnail must not depend on the other pictures
    size = bgr.shape[1], bgr.shape[0]
    turn_in_doubt = check_orientation(pair, data, size)
    pixels = pair.annotation.count(size)[:n_classes]
    sample = Sample(
        pair.picture.name,
        size,
        pair.picture,
        pair.annotation,
        pixels,
        thumbnail(bgr),
        checksum(data),
        model_labelled=pair.suggestion is not None and not pixels.any(),
        suggestion=pair.suggestion,
        spread=None if stored.dtype == bgr.dtype else spread_of(stored),
    )
    return sample, turn_in_doubt
