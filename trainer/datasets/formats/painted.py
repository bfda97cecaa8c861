"""A project of `trainer paint`: a manifest, and a picture and a mask for each frame.

A mask holds values that never change their meaning, and the manifest says which class owns each. So renaming,
merging or deleting a class rewrites one file, and cannot be left half done.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from textond.pipeline.arrays import I64, NO_LABEL, U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import WHOLE_RANGE, Levels
from textond.pipeline.media.images import DECODE_ERRORS, Colour, open_image
from textond.pipeline.rules.schema import Corners, Rule, Section
from textond.trainer.datasets.class_list import IGNORED_NAMES, Classes, Entry, class_key, hex_colour, tidy
from textond.trainer.datasets.dataset import Size, count_labels
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair
from textond.trainer.datasets.formats.documents import parse_json, validate

NAME = "trainer paint"
MANIFEST = "textond-paint.json"
FORMAT = 1
_LONGEST_NAME = 60  # characters; in UTF-8, that stays under the daemon's 255 bytes


def _name(text: str) -> str:
    if not 0 < len(text) <= _LONGEST_NAME or not text.strip() or "\0" in text:
        raise ValueError(f"a name has 1 to {_LONGEST_NAME} characters")
    return text


Name = Annotated[str, AfterValidator(_name)]
FrameId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")]


class PaintedClass(Section):
    """A class. New strokes get the first of its values; the others came from classes merged into it."""

    name: Annotated[str, AfterValidator(tidy), AfterValidator(_name)]
    colour: Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]
    values: Annotated[tuple[Annotated[int, Field(ge=0, lt=NO_LABEL)], ...], Field(min_length=1)]

    @property
    def rgb(self) -> Colour:
        """The colour as numbers."""
        return hex_colour(self.colour) or (0, 0, 0)


class NamedZone(Section):
    """A zone, with its corners as in textond.toml."""

    name: Name
    corners: Corners


class NamedRule(Rule):
    """A rule, with its keys as in textond.toml."""

    name: Name


class Setup(Section):
    """All that the user edits besides strokes."""

    camera: Name = "camera"
    classes: tuple[PaintedClass, ...] = ()
    zones: Annotated[tuple[NamedZone, ...], Field(max_length=200)] = ()
    rules: Annotated[tuple[NamedRule, ...], Field(max_length=500)] = ()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        _refuse_repeats("a class named", [class_key(each.name) for each in self.classes])
        _refuse_repeats("a class with the value", [value for each in self.classes for value in each.values])
        _refuse_repeats("a zone named", [zone.name for zone in self.zones])
        _refuse_repeats("a rule named", [rule.name for rule in self.rules])
        if reserved := IGNORED_NAMES.intersection(class_key(each.name) for each in self.classes):
            raise ValueError(f"{min(reserved)!r} means 'unlabelled'; choose another name")
        classes, zones = {each.name for each in self.classes}, {None, *(zone.name for zone in self.zones)}
        for rule in self.rules:
            if missing := [*({*rule.classes, *rule.out_of} - classes), *({rule.zone} - zones)]:
                raise ValueError(
                    f"the rule {rule.name!r} needs {missing[0]!r}; change or delete the rule first"
                )
        return self


def _refuse_repeats(kind: str, keys: Iterable[object]) -> None:
    seen = set()
    for key in keys:
        if key in seen:
            raise ValueError(f"there is already {kind} {key!r}")
        seen.add(key)


class Manifest(Section):
    """textond-paint.json. docs/paint.md describes each key."""

    format: Literal[1] = 1
    setup: Setup = Field(default_factory=Setup)
    next_value: int = 0
    frames: dict[FrameId, str] = Field(default_factory=dict)
    footage: tuple[str, ...] = ()
    offered: dict[str, int] = Field(default_factory=dict)
    config: str = "textond.toml"
    in_config: dict[str, dict[str, Any]] = Field(default_factory=dict)
    levels: Levels | None = None  # by which the app shows deep pictures; an export fits its own

    @property
    def is_deep(self) -> bool:
        """Whether the frames hold measurements, as a thermal camera's do, and so keep all their bits."""
        return self.levels not in (None, WHOLE_RANGE)

    def picture_name(self, frame: str) -> str:
        """Where a frame's picture is, in the project."""
        return f"images/{frame}.{'tif' if self.is_deep else 'jpg'}"


def read_manifest(file: File) -> Manifest:
    """Raises InputError if the file is damaged, or from a later version."""
    try:
        document = parse_json(file)
        version = document.get("format") if isinstance(document, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(
                f"it has format {version}, and this textond reads up to {FORMAT}; upgrade textond"
            )
        return validate(Manifest, document)
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def mask_name(frame: str) -> str:
    """Where a frame's strokes are. A frame that was never painted has no such file."""
    return f"masks/{frame}.png"


def decode_values(png: bytes) -> U8:
    """The values in a mask's file."""
    try:
        image = open_image(png, formats=["PNG"])
        if image.mode not in ("L", "P"):
            raise ValueError("it must have one 8-bit channel")
        return np.array(image)
    except DECODE_ERRORS as error:
        raise InputError(f"the mask cannot be read: {error}") from None


def class_ids(classes: Sequence[PaintedClass]) -> U8:
    """For each of the 256 values, the place of its class among `classes`, or 255."""
    ids = np.full(256, NO_LABEL, np.uint8)
    for index, each in enumerate(classes):
        ids[list(each.values)] = index
    return ids


@dataclass(frozen=True, eq=False)
class _Strokes:
    file: File
    size: Size
    ids: U8

    @property
    def name(self) -> str:
        return self.file.name

    def draw(self, size: Size) -> U8:
        return self.ids[decode_values(self.file.read())]

    def count(self, size: Size) -> I64:
        return count_labels(self.draw(size))


def find_manifest(files: Sequence[File]) -> File | None:
    """The manifest, if these are the files of a project."""
    return next((file for file in files if file.name == MANIFEST), None)


def read(manifest_file: File, files: Sequence[File], findings: Findings) -> tuple[Classes, list[Pair]]:
    """The classes, and each painted frame with its strokes."""
    manifest, by_name = read_manifest(manifest_file), {file.name: file for file in files}
    listed = manifest.setup.classes

    def pair(frame: str) -> Pair:
        if (picture := manifest.picture_name(frame)) not in by_name:
            raise InputError(f"its picture {picture} is missing")
        mask = by_name[mask_name(frame)]
        size = open_image(mask.read()).size
        return Pair(by_name[picture], _Strokes(mask, size, class_ids(listed)), None)

    painted = [frame for frame in manifest.frames if mask_name(frame) in by_name]
    classes = Classes([Entry(each.name, each.values[0], each.rgb) for each in listed])
    return classes, findings.attempt(pair, painted, mask_name)
