"""Turns the shapes that a format's reader found into classes and labelled pictures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from textond.pipeline.arrays import I64, NO_LABEL, U8
from textond.pipeline.errors import InputError
from textond.trainer.datasets.class_list import Classes, ClassList, Entry, class_key, numbered, tidy
from textond.trainer.datasets.dataset import PictureSource, Reading, Size, count_labels
from textond.trainer.datasets.files import File, fold
from textond.trainer.datasets.findings import ExifTurn, Findings, Pair, some
from textond.trainer.datasets.given_splits import split_named, split_of_path
from textond.trainer.datasets.shapes.geometry import Geometry
from textond.trainer.datasets.shapes.picture_index import PictureIndex


@dataclass(frozen=True)
class Shape:
    """A marked part of a picture."""

    label: str
    geometry: Geometry | None  # None if it has too few points, or is of a kind that marks no area
    untouched: bool = False  # drawn by a model, and left as it was by the user


@dataclass(frozen=True)
class Markup:
    """What a label file says about one picture."""

    file: File
    picture_names: Sequence[str]  # as the file gives it, then others that the picture may have
    shapes: Sequence[Shape]  # later ones cover earlier ones
    size: Size | None = None
    subset: str = ""  # the tool's name for a group of pictures, which may be a folder and a split
    embedded: PictureSource | None = None  # the picture, if the file holds it


@dataclass(frozen=True)
class Drawing:
    """The annotation that shapes make."""

    name: str
    size: Size | None
    layers: list[tuple[int, Geometry]]  # with their class ids, from the bottom up
    unmarked: int

    def draw(self, size: Size) -> U8:
        canvas = Image.new("L", size, self.unmarked)
        for class_id, geometry in self.layers:
            geometry.paint(canvas, class_id)
        return np.array(canvas)

    def count(self, size: Size) -> I64:
        return count_labels(self.draw(size))


def read_markups(
    markups: Sequence[Markup],
    listed: ClassList | None,
    files: Sequence[File],
    reading: Reading,
    findings: Findings,
    exif_turn: ExifTurn = ExifTurn.APPLIED,
) -> tuple[Classes, list[Pair]]:
    """The classes, and each markup's picture with its labels. Without a list, classes are alphabetical."""
    used = [shape.label for markup in markups for shape in markup.shapes]
    note_spellings(used, findings)
    names = sorted(set(map(tidy, used)), key=lambda name: (class_key(name), name.swapcase()))
    entries = numbered(names)
    if listed:  # a label that the list lacks is a mistake, unless the user says what it means
        renamed = {class_key(old) for old, _ in reading.renames}
        entries = [*listed.entries, *(entry for entry in entries if class_key(entry.name) in renamed)]
    classes, unmarked = classes_of_shapes(entries, reading, findings)
    index = PictureIndex(files)
    labelled: set[str] = set()
    catalogues = {name for name, count in Counter(m.file.name for m in markups).items() if count > 1}

    def pair(markup: Markup) -> Pair:
        picture = _picture_of(markup, index)
        labelled.update(index.names_like(markup.picture_names[0]) if markup.embedded else [picture.name])
        if listed and (unlisted := sorted({s.label for s in markup.shapes if s.label not in classes})):
            raise InputError(
                f"{some(list(map(repr, unlisted)))} not in {listed.source}; "
                "correct it, list it, or pass --rename OLD=NEW"
            )
        own, suggestion = _drawings(markup, classes, unmarked)
        split = split_named(fold(markup.subset)) or split_of_path(markup.file.folded)
        if markup.file.name in catalogues:  # its own place says little about each picture's
            split = split or split_of_path(PurePosixPath(fold(picture.name)))
        return Pair(picture, own, split, exif_turn, suggestion)

    pairs = findings.attempt(pair, markups, lambda markup: markup.file.name)
    findings.note_files(
        "Shapes that have too few points, or are of a kind that is not read, are left out",
        (f"{s.label!r} in {m.file.name}" for m in markups for s in m.shapes if s.geometry is None),
    )
    findings.note_files(
        "Suggested shapes that you have not changed count as the model's labels, not as yours, and are never "
        "scored. To accept all those of a file, delete its 'model_labelled' key. They are in",
        (pair.suggestion.name for pair in pairs if pair.suggestion),
    )
    index.note_unlabelled(labelled, findings)
    return classes, pairs


def _picture_of(markup: Markup, index: PictureIndex) -> PictureSource:
    if markup.embedded:
        return markup.embedded
    for name in markup.picture_names:
        if picture := index.find(name, markup.file, fold(markup.subset)):
            return picture
    raise InputError(f"its picture {markup.picture_names[0]!r} is missing")


def _drawings(markup: Markup, classes: Classes, unmarked: int) -> tuple[Drawing, Drawing | None]:
    """The user's own shapes, and the untouched model-labelled ones with the user's cut out of them."""
    own: list[tuple[int, Geometry]] = []
    untouched: list[tuple[int, Geometry]] = []
    for shape in markup.shapes:
        if shape.geometry:
            (untouched if shape.untouched else own).append((classes.id_of(shape.label), shape.geometry))
    name, size = markup.file.name, markup.size
    if not untouched:
        return Drawing(name, size, own, unmarked), None
    # The gaps between a model's shapes are not the user's background either.
    cut_out = [(NO_LABEL, geometry) for _, geometry in own]
    return Drawing(name, size, own, NO_LABEL), Drawing(name, size, untouched + cut_out, unmarked)


def classes_of_shapes(entries: Sequence[Entry], reading: Reading, findings: Findings) -> tuple[Classes, int]:
    """The classes of a format that marks regions, and the id of the pixels outside every region."""
    if reading.background != "class":
        findings.notes.append(
            "Pixels outside every shape are unlabelled. If everything of interest is marked, "
            "pass --background class to learn the rest as 'background'."
        )
        return Classes(entries, without_background=reading.background == "unknown"), NO_LABEL
    if not any(class_key(entry.name) == "background" for entry in entries):
        entries = [Entry("background", 0), *entries]
    classes = Classes(entries)
    unmarked = classes.id_of("background")
    findings.notes.append(f"Pixels outside every shape are the class {classes.names[unmarked]!r}, as asked.")
    return classes, unmarked


def note_spellings(names: Sequence[str], findings: Findings) -> None:
    """Tell the user of names that differ only in case or spaces."""
    spellings = defaultdict(set)
    for name in names:
        spellings[class_key(name)].add(name)
    merged = (" = ".join(map(repr, sorted(group))) for group in spellings.values() if len(group) > 1)
    findings.note_files("These spellings are read as one class", merged)
