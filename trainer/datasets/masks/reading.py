"""Data sets whose labels are mask pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textond.pipeline.arrays import I64, NO_LABEL, U8
from textond.pipeline.errors import InputError
from textond.trainer.datasets.class_files import find_class_list
from textond.trainer.datasets.class_list import Classes, ClassList, Entry, class_key, numbered
from textond.trainer.datasets.dataset import Reading, Size
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair
from textond.trainer.datasets.given_splits import split_of_path
from textond.trainer.datasets.masks.first_value import entries_from_one
from textond.trainer.datasets.masks.listing import draft_class_list
from textond.trainer.datasets.masks.meaning import STRAY, Meaning, choose_meaning, is_black_and_white
from textond.trainer.datasets.masks.pixels import Shades, decode_mask
from textond.trainer.datasets.masks.public_classes import public_classes
from textond.trainer.datasets.masks.two_colours import ColourPair, find_two_colours, snapped


@dataclass(frozen=True)
class _Survey:
    """What is kept of a mask while the meaning of its values is still open."""

    picture: File
    mask: File
    size: Size
    lossy: bool
    shades: Shades
    two_colours: ColourPair | None = None  # what a JPEG's shades were snapped to


@dataclass(frozen=True)
class MaskFile:
    """The annotation that a mask makes."""

    file: File
    size: Size
    shades: Shades
    meaning: Meaning
    two_colours: ColourPair | None

    @property
    def name(self) -> str:
        return self.file.name

    def draw(self, size: Size) -> U8:
        runs = decode_mask(self.file.read())
        shades = snapped(runs.shades, self.two_colours) if self.two_colours else runs.shades
        return np.repeat(self._ids(shades)[runs.shade_of_run], runs.lengths).reshape(size[::-1])

    def count(self, size: Size) -> I64:
        return np.bincount(self._ids(self.shades), self.shades.counts, 256).astype(np.int64)

    def _ids(self, shades: Shades) -> U8:
        ids = self.meaning.classes_of(shades)
        return np.where(ids == STRAY, NO_LABEL, ids).astype(np.uint8)


def read_masks(
    pairs: Sequence[tuple[File, File]],
    files: Sequence[File],
    reading: Reading,
    findings: Findings,
    *,
    colours_identify: bool = True,
) -> tuple[Classes, list[Pair]]:
    """The classes, and each (picture, mask) as a labelled picture. The class list is among `files`."""
    surveys = findings.attempt(_survey, pairs, lambda pair: pair[1].name)
    listed = find_class_list(files, findings, colours_identify=colours_identify)
    if not surveys:
        return Classes(listed.entries if listed else []), []
    surveys = _without_jpeg_blur(surveys, listed.entries if listed else [], findings)
    shades = [survey.shades for survey in surveys]
    listed = _completed(listed, surveys, findings)
    entries = listed.entries
    classes = Classes(entries, without_background=reading.background == "unknown")
    meaning = choose_meaning(shades, entries, classes)
    names = [survey.mask.name for survey in surveys]
    if not any(survey.lossy for survey in surveys) and (
        from_one := entries_from_one(listed, meaning, shades, names, reading, findings)
    ):
        meaning = choose_meaning(shades, from_one, classes)
    else:
        findings.notes.append(meaning.description)
    _explain_background(entries, reading, findings)
    findings.note_files(
        f"Transparent pixels are {'unlabelled' if meaning.background == NO_LABEL else 'background'} in",
        (survey.mask.name for survey in surveys if survey.shades.transparent.any()),
    )
    for survey in surveys:
        _check_values(survey, meaning, reading, findings)
    return classes, [
        Pair(
            s.picture,
            MaskFile(s.mask, s.size, s.shades, meaning, s.two_colours),
            split_of_path(s.picture.folded),
        )
        for s in surveys
    ]


def _survey(pair: tuple[File, File]) -> _Survey:
    runs = decode_mask(pair[1].read())
    return _Survey(*pair, runs.size, runs.lossy, runs.shades)


def _without_jpeg_blur(surveys: list[_Survey], entries: Sequence[Entry], findings: Findings) -> list[_Survey]:
    pair = find_two_colours([survey.shades for survey in surveys if survey.lossy], entries)
    if pair is None:
        return surveys
    findings.notes.append(
        f"The JPEG masks have two colours, so each pixel takes the nearer of {pair[0]} and {pair[1]}."
    )
    return [replace(s, shades=snapped(s.shades, pair), two_colours=pair) if s.lossy else s for s in surveys]


def _completed(listed: ClassList | None, surveys: Sequence[_Survey], findings: Findings) -> ClassList:
    """The class list, with what the masks make plain added to it."""
    masks = [survey.shades for survey in surveys]
    if listed:
        if len(listed.entries) == 1 and is_black_and_white(masks):  # it names only what was painted
            return replace(listed, entries=numbered(["background", listed.entries[0].name]))
        return listed
    if public := public_classes([survey.mask for survey in surveys], masks):
        findings.notes.append(
            f"There is no class list, and the files are named as those of {public.source}, so its classes "
            "are used. To name your own, add a classes.txt or labelmap.txt."
        )
        return public
    if is_black_and_white(masks):
        findings.notes.append("There is no class list. To name the two classes, add a classes.txt.")
        return ClassList("", numbered(["background", "foreground"]), states_values=True)
    raise InputError(draft_class_list(masks))


def _explain_background(entries: Sequence[Entry], reading: Reading, findings: Findings) -> None:
    listed = [entry.name for entry in entries if class_key(entry.name) == "background"]
    if listed and reading.background == "unknown":
        findings.notes.append(f"{listed[0]!r} is read as unlabelled, as asked.")
    elif listed:
        findings.notes.append(
            f"{listed[0]!r} is listed, so it is a class. "
            "If it only means 'not marked', pass --background unknown."
        )
    elif reading.background == "class":
        findings.problems.append(
            "--background class: these masks' class list has no class named 'background'"
        )


def _check_values(survey: _Survey, meaning: Meaning, reading: Reading, findings: Findings) -> None:
    name = survey.mask.name
    strays = meaning.describe_strays(survey.shades) if meaning.stray_pixels(survey.shades) else ""
    # JPEG moves values by a little, which turns one class into its neighbour without leaving a stray.
    if survey.lossy and meaning.aspect != "colour" and 1 in meaning.table:
        findings.problems.append(
            f"{name}: JPEG changes class values; export the masks again as PNG{strays and '. ' + strays}"
        )
    elif strays and reading.ignore_strays:
        findings.notes.append(f"{name}: {strays}. They are read as unlabelled.")
    elif strays:
        findings.problems.append(
            f"{name}: {strays}. If these are classes, list them (colours go in a labelmap.txt). If they "
            "come from JPEG or smoothed edges, export the masks again as plain PNG, or pass --ignore-strays"
        )
