"""Supervisely: meta.json lists the classes, and ann/NAME.json holds the objects of the picture img/NAME."""

import zlib
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field, PositiveInt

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
from textond.trainer.datasets.shapes.geometry import Bitmap, Box, Discs, Geometry, Line, Polygon

_LARGEST_BITMAP = 64 << 20  # bytes of PNG


class _Points(BaseModel):
    exterior: list[tuple[Coordinate, Coordinate]] = []
    interior: list[list[tuple[Coordinate, Coordinate]]] = []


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
    points: _Points | None = None
    bitmap: _Bitmap | None = None

    def geometry(self, kind_of_class: str | None) -> Geometry | None:
        if self.bitmap:
            return Bitmap(self.bitmap.png(), (int(self.bitmap.origin[0]), int(self.bitmap.origin[1])))
        points = self.points or _Points()
        match self.kind or kind_of_class:
            case "polygon" if len(points.exterior) >= 3:
                return Polygon(points.exterior, [hole for hole in points.interior if len(hole) >= 3])
            case "rectangle" if len(points.exterior) >= 2:
                return Box(points.exterior)
            case "line" if len(points.exterior) >= 2:
                return Line(points.exterior)
            case "point":
                return Discs(points.exterior)
        return None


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
        shapes = [Shape(shape.label, shape.geometry(kinds.get(shape.label))) for shape in document.objects]
        size = document.size.width, document.size.height
        return Markup(file, [file.folded.stem], shapes, size, "img")

    marked = [item for item in documents if item[1].objects]  # every picture has a file, labelled or not
    markups = findings.attempt(markup, marked, lambda item: item[0].name)
    entries = [Entry(tidy(listed.title), 0, hex_colour(listed.color)) for listed in classes]
    return read_markups(
        markups, ClassList("meta.json", entries) if entries else None, files, reading, findings
    )
