"""Data sets whose labels are mask pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textond.pipeline.arrays import I64, NO_LABEL, U8
from textond.pipeline.errors import InputError
from textond.trainer.datasets.class_list import Classes, Entry, class_key, find_class_list, numbered
from textond.trainer.datasets.dataset import Reading, Size
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair
from textond.trainer.datasets.given_splits import split_of_path
from textond.trainer.datasets.mask_layouts import Layout, pair_masks
from textond.trainer.datasets.mask_meaning import STRAY, Meaning, choose_meaning, is_black_and_white
from textond.trainer.datasets.mask_pixels import Shades, decode_mask


@dataclass(frozen=True)
class _Survey:
    """What is kept of a mask while the meaning of its values is still open."""

    picture: File
    mask: File
    size: Size
    lossy: bool
    shades: Shades


@dataclass(frozen=True)
class MaskFile:
    file: File
    size: Size
    shades: Shades
    meaning: Meaning

    @property
    def name(self) -> str:
        return self.file.name

    def draw(self, size: Size) -> U8:
        runs = decode_mask(self.file.read())
        return np.repeat(self._ids(runs.shades)[runs.shade_of_run], runs.lengths).reshape(size[::-1])

    def count(self, size: Size) -> I64:
        return np.bincount(self._ids(self.shades), self.shades.counts, 256).astype(np.int64)

    def _ids(self, shades: Shades) -> U8:
        ids = self.meaning.classes_of(shades)
        return np.where(ids == STRAY, NO_LABEL, ids).astype(np.uint8)


def read_masks(
    layout: Layout, files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    surveys = findings.attempt(_survey, pair_masks(files, layout, findings), lambda pair: pair[1].name)
    shades = [survey.shades for survey in surveys]
    entries = _class_entries(layout, files, shades, findings)
    classes = Classes(entries, without_background=reading.background == "unknown")
    if not surveys:
        return classes, []
    meaning = choose_meaning(shades, entries, classes)
    findings.notes.append(meaning.description)
    _explain_background(entries, reading, findings)
    findings.note_files(
        f"Transparent pixels are {'unlabelled' if meaning.background == NO_LABEL else 'background'} in",
        (survey.mask.name for survey in surveys if survey.shades.transparent.any()),
    )
    for survey in surveys:
        _check_values(survey, meaning, reading, findings)
    return classes, [
        Pair(s.picture, MaskFile(s.mask, s.size, s.shades, meaning), split_of_path(s.picture.folded))
        for s in surveys
    ]


def _survey(pair: tuple[File, File]) -> _Survey:
    runs = decode_mask(pair[1].read())
    return _Survey(*pair, runs.size, runs.lossy, runs.shades)


def _class_entries(
    layout: Layout, files: Sequence[File], masks: Sequence[Shades], findings: Findings
) -> Sequence[Entry]:
    black_and_white = bool(masks) and is_black_and_white(masks)
    if found := find_class_list(files, findings):
        entries = found[1]
        if black_and_white and len(entries) == 1:  # the list names only what was painted
            return numbered(["background", entries[0].name])
        return entries
    if layout.standard_classes:
        findings.notes.append(
            "There is no class list, so this layout's standard classes are used. "
            "To name your own, add a classes.txt or labelmap.txt."
        )
        return layout.standard_classes
    if black_and_white:
        findings.notes.append("There is no class list. To name the two classes, add a classes.txt.")
        return numbered(["background", "foreground"])
    raise InputError(
        "there is no class list; add classes.txt with one name a line (line n, from 0, is mask value n) "
        "or, for colour masks, labelmap.txt with lines such as sky:0,128,255::"
    )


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
