"""YOLO: a text file for each picture, with a class number and a polygon or a box on each line."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from textond.pipeline.errors import InputError, require_extra
from textond.trainer.datasets.class_files import find_class_list
from textond.trainer.datasets.class_list import Classes, ClassList, Entry, tidy
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair, some
from textond.trainer.datasets.formats.documents import Name, validate
from textond.trainer.datasets.shapes.drawings import Markup, Shape, read_markups
from textond.trainer.datasets.shapes.geometry import Area, Point, box_corners

_NUMBERS = re.compile(r"\s*\d[\d.]*(?:[ \t]+[\d.,eE+-]+){4}")
_SNIFFED_FILES = 50
_MARGIN = 0.5  # how far outside the picture a corner may be, as a share; beyond it the numbers are pixels


class _Settings(BaseModel):
    names: list[Name] | dict[NonNegativeInt, Name]


def label_files(files: Sequence[File]) -> list[File]:
    """The text files that hold YOLO labels; none if the data set is in another format."""
    stems = {file.folded.stem for file in files if file.is_picture}
    texts = [file for file in files if file.folded.suffix == ".txt"]
    named = [file for file in texts if file.folded.stem in stems]
    filled = 0
    for file in named:
        with suppress(InputError):
            if _NUMBERS.match(text := file.text()):
                return named + [other for other in texts if _lacks_picture(other, stems)]
            filled += bool(text.strip())  # a picture with nothing in it has an empty file
        if filled >= _SNIFFED_FILES:
            break
    return []


def _lacks_picture(file: File, stems: set[str]) -> bool:
    """Whether it holds labels although no picture has its name, which the user should hear of."""
    with suppress(InputError):
        in_labels = "labels" in file.folded.parent.parts
        return in_labels and file.folded.stem not in stems and bool(_NUMBERS.match(file.text()))
    return False


def _parse_settings(file: File) -> ClassList | None:
    require_extra("train", "Reading YOLO", "yaml")
    import yaml

    try:
        # This loader builds only text, lists and mappings: it runs nothing, and a class "no" stays a name.
        settings = yaml.load(file.text(), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"not valid YAML: {tidy(str(error))}") from None
    if not isinstance(settings, dict) or "names" not in settings:
        return None
    if "kpt_shape" in settings:
        raise InputError("this is a YOLO pose data set, whose points mark no area; export YOLO segmentation")
    names = validate(_Settings, {"names": settings["names"]}).names
    items = enumerate(names) if isinstance(names, list) else sorted(names.items())
    return ClassList(file.name, [Entry(tidy(name), value) for value, name in items])


def _class_list(files: Sequence[File], findings: Findings) -> ClassList:
    settings = [file for file in files if file.folded.suffix in {".yaml", ".yml"}]
    lists = list(filter(None, findings.attempt(_parse_settings, settings, lambda file: file.name)))
    if differing := [other.source for other in lists if other.entries != lists[0].entries]:
        raise InputError(f"{lists[0].source} and {some(differing)} give different names; keep one")
    if listed := lists[0] if lists else find_class_list(files, findings):
        return listed
    raise InputError("these YOLO labels have no class names; add their data.yaml, or a classes.txt")


def _parse_line(line: str) -> tuple[int, list[Point], bool]:
    """The class number, the corners, and whether they are a box's."""
    try:
        number, *values = map(float, line.split())
    except ValueError:
        raise InputError("expected only numbers, with a point before the decimals") from None
    if not number.is_integer() or len(values) < 4 or len(values) % 2:
        raise InputError("expected a class number, then x and y of each corner (and no confidence)")
    if not all(-_MARGIN <= value <= 1 + _MARGIN for value in values):
        raise InputError("coordinates must be shares of the picture's size, from 0 to 1")
    if len(values) > 4:
        return int(number), list(zip(values[::2], values[1::2], strict=True)), False
    x, y, width, height = values
    return int(number), box_corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2), True


def _area(corners: Sequence[Point]) -> float:
    xs, ys = np.transpose(corners)
    return abs(float(xs @ np.roll(ys, 1) - ys @ np.roll(xs, 1))) / 2


def read(
    documents: Sequence[File], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes in the order of their numbers, and each text file's picture with its shapes."""
    listed = _class_list(files, findings)
    names = {entry.value: entry.name for entry in listed.entries}

    def parse(file: File) -> tuple[Markup, bool]:
        """The markup, and whether boxes were left out of it."""
        outlines, boxes_left_out = [], False
        for place, line in enumerate(file.text().splitlines(), 1):
            if not line.strip():
                continue
            try:
                number, corners, is_box = _parse_line(line)
            except InputError as error:
                raise InputError(f"line {place}: {error}") from None
            if number not in names:
                raise InputError(f"line {place}: class {number} is not in {listed.source}")
            if is_box and not reading.boxes:
                boxes_left_out = True
            else:
                outlines.append((names[number], corners))
        outlines.sort(key=lambda outline: -_area(outline[1]))
        shapes = [Shape(name, Area(corners, relative=True)) for name, corners in outlines]
        # As in Ultralytics, the picture's path has "images" for the last "labels".
        beside = re.sub(r"^(.*/)?labels/", r"\1images/", str(file.folded))
        return Markup(file, [beside], shapes), boxes_left_out

    parsed = findings.attempt(parse, documents, lambda file: file.name)
    markups = [markup for markup, _ in parsed]
    with_boxes = [markup.file.name for markup, boxes_left_out in parsed if boxes_left_out]
    if with_boxes and not any(markup.shapes for markup in markups):
        raise InputError(
            "these YOLO labels are only boxes; export YOLO segmentation, or pass --boxes to fill them"
        )
    findings.note_files("Boxes are left out unless you pass --boxes. There are some in", with_boxes)
    findings.notes.append("Where shapes overlap, the smaller one is on top.")
    return read_markups(markups, listed, files, reading, findings)
