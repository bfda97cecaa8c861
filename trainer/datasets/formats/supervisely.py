"""Supervisely: meta.json lists the classes, and ann/NAME.json holds the objects of the picture img/NAME."""

import math
import zlib
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, PositiveInt, field_validator

from textond.trainer.datasets.class_list import Classes, ClassList, Entry, hex_colour, tidy
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair
from textond.trainer.datasets.formats.documents import (
    Coordinate,
    Name,
    Record,
    from_base64,
    parse_json,
    validate,
)
from textond.trainer.datasets.shapes.drawings import Markup, Shape, read_markups
from textond.trainer.datasets.shapes.geometry import Bitmap, Box, Discs, Geometry, Line, Polygon, box_corners

_LARGEST_BITMAP = 64 << 20  # bytes of PNG


class _Points(BaseModel):
    exterior: list[tuple[Coordinate, Coordinate]] = []
    interior: list[list[tuple[Coordinate, Coordinate]]] = []

    def geometry(self, kind: str | None, radians: float) -> Geometry | None:
        match kind, self.exterior:
            case "polygon" | "multipolygon", [_, _, _, *_]:
                return Polygon(self.exterior, [hole for hole in self.interior if len(hole) >= 3])
            case "rectangle", [_, _, *_]:
                return Box(self.exterior)
            case "oriented_bbox", [first, second]:
                return Polygon(box_corners(*first, *second, math.degrees(radians)))
            case "line", [_, _, *_]:
                return Line(self.exterior)
            case "point", _:
                return Discs(self.exterior)
        return None


class _Bitmap(BaseModel):
    data: str  # a PNG, deflated once more as a rule, in base64
    origin: tuple[Coordinate, Coordinate]

    def png(self) -> bytes:
        data = from_base64(self.data, "bitmap.data")
        try:
            return zlib.decompressobj().decompress(data, _LARGEST_BITMAP)
        except zlib.error:
            return data


class _Object(Record):
    label: Name = Field(alias="classTitle")
    kind: str | None = Field(None, alias="geometryType")  # early versions have it only in meta.json
    points: _Points = _Points()
    parts: list[_Points] = Field(default_factory=list)  # of a multipolygon
    angle: Coordinate | None = None  # of an oriented box: radians, clockwise about its centre
    bitmap: _Bitmap | None = None

    @field_validator("points", mode="before")
    @classmethod
    def _with_exterior(cls, value: Any) -> Any:
        return {"exterior": value} if isinstance(value, list) else value or {}  # as an oriented box has them

    def shapes(self, kind_of_class: str | None) -> list[Shape]:
        if self.bitmap:
            left, top = self.bitmap.origin
            return [Shape(self.label, Bitmap(self.bitmap.png(), (int(left), int(top))))]
        kind, parts = self.kind or kind_of_class, self.parts or [self.points]
        return [Shape(self.label, part.geometry(kind, self.angle or 0)) for part in parts]


class _Size(BaseModel):
    width: PositiveInt
    height: PositiveInt


class Document(BaseModel):
    """The file of one picture."""

    size: _Size
    objects: list[_Object]


class _Class(Record):
    title: Name
    shape: str | None = None
    color: str | None = None


class _Meta(BaseModel):
    classes: list[_Class]


def parse(document: Any) -> Document | None:
    """The JSON value as the file of a Supervisely picture, or None if it is something else."""
    if not isinstance(document, dict) or not {"size", "objects"} <= document.keys() or "frames" in document:
        return None
    return validate(Document, document)


def read(
    documents: Sequence[tuple[File, Document]], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes in the order of meta.json, and each picture that has objects."""
    metas = findings.attempt(
        lambda file: validate(_Meta, parse_json(file)),
        [file for file in files if file.folded.name == "meta.json"],
        lambda file: file.name,
    )
    classes = [listed for meta in metas for listed in meta.classes]
    kinds = {listed.title: listed.shape for listed in classes}

    def markup(item: tuple[File, Document]) -> Markup:
        file, document = item
        shapes = [shape for each in document.objects for shape in each.shapes(kinds.get(each.label))]
        size = document.size.width, document.size.height
        return Markup(file, [file.folded.stem], shapes, size, "img")

    marked = [item for item in documents if item[1].objects]  # every picture has a file, labelled or not
    markups = findings.attempt(markup, marked, lambda item: item[0].name)
    entries = [Entry(tidy(listed.title), 0, hex_colour(listed.color)) for listed in classes]
    return read_markups(
        markups, ClassList("meta.json", entries) if entries else None, files, reading, findings
    )
