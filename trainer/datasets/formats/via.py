"""VGG Image Annotator (VIA) 1 and 2: exported annotations or a saved project, as JSON."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from textond.pipeline.errors import InputError
from textond.trainer.datasets.class_files import find_class_list
from textond.trainer.datasets.class_list import Classes, tidy
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File, fold
from textond.trainer.datasets.findings import Findings, Pair, some
from textond.trainer.datasets.formats.documents import Coordinate, Record, validate
from textond.trainer.datasets.shapes.drawings import Markup, Shape, read_markups
from textond.trainer.datasets.shapes.geometry import Area, Discs, Geometry, Line, box_corners, ellipse_corners

# Users name the attributes themselves. Of several, the first of these is the class.
_CLASS_ATTRIBUTES = ("class", "label", "category", "type", "name")
_UNNAMED = "foreground"


class _Outline(BaseModel):
    name: Literal["polygon", "polyline", "rect", "circle", "ellipse", "point"]
    all_points_x: list[Coordinate] = []
    all_points_y: list[Coordinate] = []
    x: Coordinate = 0
    y: Coordinate = 0
    width: Coordinate = 0
    height: Coordinate = 0
    cx: Coordinate = 0
    cy: Coordinate = 0
    r: Coordinate = 0
    rx: Coordinate = 0
    ry: Coordinate = 0
    theta: Coordinate = 0  # radians

    @model_validator(mode="after")
    def _has_whole_points(self) -> Self:
        if len(self.all_points_x) != len(self.all_points_y):
            raise ValueError("all_points_x and all_points_y differ in length")
        return self

    def geometry(self) -> Geometry | None:
        points, centre = list(zip(self.all_points_x, self.all_points_y, strict=True)), (self.cx, self.cy)
        match self.name:
            case "polygon" if len(points) >= 3:
                return Area(points)
            case "polyline" if len(points) >= 4 and points[0] == points[-1]:  # closed by hand
                return Area(points)
            case "polyline" if len(points) >= 2:
                return Line(points)
            case "rect":
                return Area(box_corners(self.x, self.y, self.x + self.width, self.y + self.height))
            case "circle":
                return Area(ellipse_corners(centre, self.r, self.r))
            case "ellipse":
                return Area(ellipse_corners(centre, self.rx, self.ry, math.degrees(self.theta)))
            case "point":
                return Discs([centre])
        return None


class _Region(Record):
    shape_attributes: _Outline
    # Check boxes give a dictionary of their options.
    region_attributes: dict[str, str | dict[str, bool] | None] = Field(default_factory=dict)

    def values(self, attribute: str) -> list[str]:
        value = self.region_attributes.get(attribute) or ""
        chosen = [name for name, ticked in value.items() if ticked] if isinstance(value, dict) else [value]
        return list(filter(tidy, chosen))


class _Image(Record):
    filename: str
    regions: list[_Region]

    @field_validator("regions", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return list(value.values()) if isinstance(value, dict) else value  # VIA 1 numbers them


class Document(BaseModel):
    """The pictures of a VIA file."""

    images: dict[str, _Image]


def parse(document: Any) -> Document | None:
    """The JSON value as a VIA file, or None if it is something else."""
    images = document.get("_via_img_metadata", document) if isinstance(document, dict) else None
    match list(images.values()) if isinstance(images, dict) else None:
        case [{"filename": _, "regions": _}, *_]:
            return validate(Document, {"images": images})
    return None


def _class_attribute(regions: Sequence[_Region], findings: Findings) -> str | None:
    filled = sorted({name for region in regions for name in region.region_attributes if region.values(name)})
    if not filled:
        findings.notes.append(f"The regions have no attributes, so all are the class {_UNNAMED!r}.")
        return None
    usual = [name for wanted in _CLASS_ATTRIBUTES for name in filled if fold(name) == wanted]
    if not usual and len(filled) > 1:
        raise InputError(
            f"the VIA regions have several attributes ({some(filled)}); "
            "in VIA, rename the one that gives the class to 'class'"
        )
    attribute = (usual or filled)[0]
    findings.notes.append(f"A region's class is its attribute {attribute!r}.")
    return attribute


def read(
    documents: Sequence[tuple[File, Document]], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes, and each picture that has regions."""
    images = [(file, image) for file, document in documents for image in document.images.values()]
    attribute = _class_attribute([region for _, image in images for region in image.regions], findings)
    markups, unclear = [], []
    for file, image in images:
        shapes = []
        for region in image.regions:
            labels = [_UNNAMED] if attribute is None else region.values(attribute)
            if len(labels) != 1:
                unclear.append(image.filename)
            shapes.append(
                Shape(labels[0] if len(labels) == 1 else "void", region.shape_attributes.geometry())
            )
        if shapes:
            markups.append(Markup(file, [image.filename], shapes))
    findings.note_files("Regions with no class, or with several, are unlabelled in", dict.fromkeys(unclear))
    return read_markups(markups, find_class_list(files, findings), files, reading, findings)
