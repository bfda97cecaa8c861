"""LabelMe: one JSON file of shapes for each picture."""

import base64
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel, ConfigDict, Field, model_validator

from textond.pipeline.arrays import I64, U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import DECODE_ERRORS, open_image
from textond.trainer.datasets.class_list import Classes, class_key, find_class_list, numbered, tidy
from textond.trainer.datasets.dataset import Reading, Size, Source, count_labels
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair, some
from textond.trainer.datasets.given_splits import split_of_path
from textond.trainer.datasets.json_files import (
    Coordinate,
    PictureIndex,
    classes_of_shapes,
    note_spellings,
    parse_json,
    validate,
)

# As in LabelMe's own conversion to masks, in pixels.
_LINE_WIDTH = 10
_POINT_RADIUS = 5
_FEWEST_POINTS = {
    "polygon": 3,
    "oriented_rectangle": 4,
    "rectangle": 2,
    "circle": 2,
    "line": 2,
    "linestrip": 2,
    "mask": 2,
    "point": 1,
    "points": 1,
}


class Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    label: str = Field(pattern=r"\S")
    points: list[tuple[Coordinate, Coordinate]]
    shape_type: str | None = None  # early versions had polygons only
    mask: str | None = None  # a PNG in base64, whose corner is at the first point

    @property
    def kind(self) -> str:
        return (self.shape_type or "polygon").strip().lower()

    @property
    def is_complete(self) -> bool:
        return len(self.points) >= _FEWEST_POINTS[self.kind]

    @model_validator(mode="after")
    def _has_known_kind(self) -> Self:
        if self.kind not in _FEWEST_POINTS:
            raise ValueError(f"shape_type {self.shape_type!r} is not one of {', '.join(_FEWEST_POINTS)}")
        return self


class Document(BaseModel):
    """A LabelMe file without the photograph that it may hold."""

    shapes: list[Shape]
    picture: str | None = Field(None, alias="imagePath")
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")
    holds_picture: bool
    model_labelled: object = None  # `trainer suggest` puts the `digest` here

    @property
    def digest(self) -> str:
        """Changes with any correction, but not with the way that a tool saves the file."""
        return f"{zlib.crc32(repr([(shape.label, shape.points) for shape in self.shapes]).encode()):08x}"

    @property
    def is_uncorrected(self) -> bool:
        return self.model_labelled is not None and self.model_labelled == self.digest


def parse_labelme(document: dict[str, object]) -> Document:
    return validate(Document, document | {"holds_picture": bool(document.get("imageData"))})


@dataclass(frozen=True)
class EmbeddedPicture:
    file: File

    @property
    def name(self) -> str:
        return self.file.name

    def read(self) -> bytes:
        return _from_base64(parse_json(self.file)["imageData"], "imageData")


@dataclass(frozen=True)
class Drawing:
    name: str
    size: Size | None
    shapes: list[tuple[int, Shape]]  # with their class ids; later ones cover earlier ones
    unmarked: int

    def draw(self, size: Size) -> U8:
        canvas = Image.new("L", size, self.unmarked)
        for class_id, shape in self.shapes:
            _paint(canvas, shape, class_id)
        return np.array(canvas)

    def count(self, size: Size) -> I64:
        return count_labels(self.draw(size))


def _paint(canvas: Image.Image, shape: Shape, value: int) -> None:
    pen, points = ImageDraw.Draw(canvas), shape.points
    xs, ys = zip(*points, strict=True)
    match shape.kind:
        case "rectangle":  # dragged from any corner
            pen.rectangle((min(xs), min(ys), max(xs), max(ys)), value, value)
        case "circle":
            pen.circle(points[0], math.dist(points[0], points[1]), value, value)
        case "line" | "linestrip":
            pen.line(points, value, _LINE_WIDTH)
        case "point" | "points":
            for point in points:
                pen.circle(point, _POINT_RADIUS, value, value)
        case "mask":
            canvas.paste(value, (int(min(xs)), int(min(ys))), _stencil(shape))
        case _:
            pen.polygon(points, value, value)


def _stencil(shape: Shape) -> Image.Image:
    try:
        stored = open_image(_from_base64(shape.mask or "", "mask")).convert("L")
    except DECODE_ERRORS as error:
        raise InputError(f"the mask of a {shape.label!r} shape cannot be read: {error}") from None
    return Image.fromarray(np.asarray(stored) > 0)


def _from_base64(text: str, key: str) -> bytes:
    try:
        return base64.b64decode(text)
    except (ValueError, TypeError):
        raise InputError(f"{key} is not base64") from None


def read_labelme(
    documents: Sequence[tuple[File, Document]], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    used = [shape.label for _, document in documents for shape in document.shapes]
    note_spellings(used, findings)
    listed = find_class_list(files, findings)
    names = sorted(set(map(tidy, used)), key=lambda name: (class_key(name), name.swapcase()))
    classes, unmarked = classes_of_shapes(listed[1] if listed else numbered(names), reading, findings)
    index = PictureIndex(files)
    labelled: set[str] = set()

    def pair(item: tuple[File, Document]) -> Pair:
        file, document = item
        picture: Source | None
        if document.holds_picture:  # LabelMe shows that one, whatever imagePath says
            picture = EmbeddedPicture(file)
            labelled.update(index.names_like(document.picture or file.name))
        else:
            picture = index.find(document.picture or file.name, file) or index.find(file.folded.name, file)
        if picture is None:
            raise InputError(f"its picture {document.picture!r} is missing")
        labelled.add(picture.name)
        if listed and (unlisted := sorted({s.label for s in document.shapes if s.label not in classes})):
            raise InputError(f"{some(list(map(repr, unlisted)))} not in {listed[0]}; correct it or list it")
        shapes = [(classes.id_of(shape.label), shape) for shape in document.shapes if shape.is_complete]
        size = (document.width, document.height) if document.width and document.height else None
        drawing = Drawing(file.name, size, shapes, unmarked)
        return Pair(picture, drawing, split_of_path(file.folded), document.is_uncorrected)

    pairs = findings.attempt(pair, documents, lambda item: item[0].name)
    findings.note_files(
        "Shapes with too few points to cover anything are left out",
        (
            f"{s.label!r} in {file.name}"
            for file, document in documents
            for s in document.shapes
            if not s.is_complete
        ),
    )
    findings.note_files(
        "Learnt from but never scored, as they are uncorrected suggestions",
        (file.name for file, document in documents if document.is_uncorrected),
    )
    index.note_unlabelled(labelled, findings)
    return classes, pairs
