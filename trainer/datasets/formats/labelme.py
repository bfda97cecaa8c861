"""LabelMe and X-AnyLabeling: one JSON file of shapes for each picture."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import cv2
import numpy as np
from pydantic import BaseModel, Field, model_validator

from textond.trainer.datasets.class_files import find_class_list
from textond.trainer.datasets.class_list import Classes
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
from textond.trainer.datasets.shapes.geometry import (
    Bitmap,
    Box,
    Discs,
    Geometry,
    Line,
    Polygon,
    ellipse_corners,
)

_MOST_ADDED = 100  # bounds the search for the shapes that a digest of a whole file covers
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
    # X-AnyLabeling's
    "rotation": 4,
    "quadrilateral": 4,
    "ellipse": 4,
    "cuboid": 8,
}


class _Shape(Record):
    label: Name
    points: list[tuple[Coordinate, Coordinate]]
    shape_type: str | None = None  # early versions had polygons only
    mask: str | None = None  # a PNG in base64, whose corner is at the first point

    @property
    def kind(self) -> str:
        return (self.shape_type or "polygon").strip().lower()

    @model_validator(mode="after")
    def _has_known_kind(self) -> Self:
        if self.kind not in _FEWEST_POINTS:
            raise ValueError(f"shape_type {self.shape_type!r} is not one of {', '.join(_FEWEST_POINTS)}")
        return self

    def geometry(self) -> Geometry | None:
        points = self.points
        if len(points) < _FEWEST_POINTS[self.kind]:
            return None
        match self.kind:
            case "rectangle":  # dragged from any corner
                return Box(points)
            case "circle":
                return Discs(points[:1], math.dist(points[0], points[1]))
            case "line" | "linestrip":
                return Line(points)
            case "point" | "points":
                return Discs(points)
            case "mask":
                left, top = np.min(points, axis=0)
                return Bitmap(from_base64(self.mask or "", "mask"), (int(left), int(top)))
            case "ellipse":  # given by the corners of its frame, clockwise from the top left
                (x0, y0), (x1, y1), (x2, y2) = points[:3]
                radii = math.dist(points[0], points[1]) / 2, math.dist(points[1], points[2]) / 2
                degrees = math.degrees(math.atan2(y1 - y0, x1 - x0))
                return Polygon(ellipse_corners(((x0 + x2) / 2, (y0 + y2) / 2), *radii, degrees))
            case "cuboid":
                hull = cv2.convexHull(np.array(points, np.float32), returnPoints=False)
                return Polygon([points[int(index)] for index in hull.ravel()]) if len(hull) >= 3 else None
        return Polygon(points)


def _digest(shapes: Sequence[_Shape]) -> str:
    """Changes with any correction, but not with the way that a tool saves the file."""
    return f"{zlib.crc32(repr([(shape.label, shape.points) for shape in shapes]).encode()):08x}"


class Document(BaseModel):
    """A LabelMe file without the photograph that it may hold."""

    shapes: list[_Shape]
    picture: str | None = Field(None, alias="imagePath")
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")
    holds_picture: bool
    # In a suggestion, a digest of each shape that the model drew; in those of version 0.1.0, one of them all.
    # It is a key of the file, not of the shapes, so that deleting one key accepts them all.
    model_labelled: list[str] | str | Literal[False] | None = None

    def untouched(self) -> list[bool]:
        """For each shape, whether it is still as a model drew it."""
        if not isinstance(self.model_labelled, str):
            digests = set(self.model_labelled or ())
            return [bool(digests) and _digest([shape]) in digests for shape in self.shapes]
        # The model drew polygons with whole coordinates, which a mouse seldom gives.
        possible = [s.kind == "polygon" and not np.mod(s.points, 1).any() for s in self.shapes]
        # New shapes go at the end, so if the user only added some, the digest still fits the first ones.
        for count in range([*possible, False].index(False), 0, -1)[:_MOST_ADDED]:
            if _digest(self.shapes[:count]) == self.model_labelled:
                return [index < count for index in range(len(self.shapes))]
        return possible


def parse(document: Any) -> Document | None:
    """The JSON value as a LabelMe file, or None if it is something else."""
    if not isinstance(document, dict) or not {"shapes", "imagePath"} & document.keys():
        return None
    return validate(Document, document | {"holds_picture": bool(document.get("imageData"))})


def marked_as_suggestion(document: dict[str, Any]) -> dict[str, Any]:
    """A LabelMe file's JSON value, with the key that records all its shapes as model-labelled."""
    return document | {"model_labelled": [_digest([validate(_Shape, shape)]) for shape in document["shapes"]]}


@dataclass(frozen=True)
class _EmbeddedPicture:
    file: File

    @property
    def name(self) -> str:
        return self.file.name

    def read(self) -> bytes:
        return from_base64(parse_json(self.file)["imageData"], "imageData")


def _markup(item: tuple[File, Document]) -> Markup:
    file, document = item
    shapes = zip(document.shapes, document.untouched(), strict=True)
    return Markup(
        file,
        [document.picture or file.folded.name, file.folded.name],
        [Shape(shape.label, shape.geometry(), untouched) for shape, untouched in shapes],
        (document.width, document.height) if document.width and document.height else None,
        embedded=_EmbeddedPicture(file) if document.holds_picture else None,  # LabelMe shows that one
    )


def read(
    documents: Sequence[tuple[File, Document]], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes, and each file's picture with its shapes."""
    markups = findings.attempt(_markup, documents, lambda item: item[0].name)
    return read_markups(markups, find_class_list(files, findings), files, reading, findings)
