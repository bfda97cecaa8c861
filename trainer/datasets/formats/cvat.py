"""CVAT's own XML, "for images" and "for video": one file for all the pictures of a task or project."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Self
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import numpy as np
from PIL import Image
from pydantic import BaseModel, NonNegativeInt, PositiveInt, model_validator

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import MAX_PIXELS
from textond.trainer.datasets.class_list import Classes, ClassList, Entry, hex_colour, tidy
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair
from textond.trainer.datasets.formats.documents import Coordinate, Name, Record, validate
from textond.trainer.datasets.shapes.drawings import Markup, Shape, read_markups
from textond.trainer.datasets.shapes.geometry import (
    Area,
    Discs,
    Geometry,
    Line,
    box_corners,
    ellipse_corners,
    paint_stencil,
)

_NO_AREA = {"tag", "skeleton"}  # types of label


class _Image(Record):
    name: str
    width: PositiveInt | None = None
    height: PositiveInt | None = None
    subset: str = ""


class _Placed(Record):
    label: Name
    z_order: int = 0


class _Box(BaseModel):
    xtl: Coordinate
    ytl: Coordinate
    xbr: Coordinate
    ybr: Coordinate
    rotation: Coordinate = 0


class _Ellipse(BaseModel):
    cx: Coordinate
    cy: Coordinate
    rx: Coordinate
    ry: Coordinate
    rotation: Coordinate = 0


class _Points(BaseModel):
    points: list[tuple[Coordinate, Coordinate]]


class _Mask(BaseModel):
    """A brushed shape: alternating runs of 0 and 1, along the rows of its bounding box."""

    rle: list[NonNegativeInt]
    left: Coordinate
    top: Coordinate
    width: PositiveInt
    height: PositiveInt

    @model_validator(mode="after")
    def _fills_its_box(self) -> Self:
        if not sum(self.rle) == self.width * self.height <= MAX_PIXELS:
            raise ValueError(f"a mask of {self.width}x{self.height} is too large, or its runs do not fill it")
        return self

    def paint(self, canvas: Image.Image, value: int) -> None:
        stencil = np.repeat((np.arange(len(self.rle)) % 2).astype(np.uint8), self.rle)
        paint_stencil(canvas, value, stencil.reshape(self.height, -1), (int(self.left), int(self.top)))


class _PlainTree(TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        # Entities are declared there, and they can grow a small file without bound.
        raise InputError("has a DOCTYPE, which CVAT never writes; remove it")


def is_cvat(file: File) -> bool:
    """Whether a file is XML whose root seems to be CVAT's."""
    try:
        return file.folded.suffix == ".xml" and b"<annotations" in file.read()[:4096].replace(b"\0", b"")
    except InputError:
        return False


def _geometry(element: Element) -> Geometry | None:
    values = element.attrib
    match element.tag:
        case "box":
            box = validate(_Box, values)
            return Area(box_corners(box.xtl, box.ytl, box.xbr, box.ybr, box.rotation))
        case "ellipse":
            ellipse = validate(_Ellipse, values)
            return Area(ellipse_corners((ellipse.cx, ellipse.cy), ellipse.rx, ellipse.ry, ellipse.rotation))
        case "mask":
            return validate(_Mask, values | {"rle": values.get("rle", "").split(",")})
        case "polygon" | "polyline" | "points":
            pairs = [pair.split(",") for pair in values.get("points", "").split(";") if pair.strip()]
            points = validate(_Points, {"points": pairs}).points
            if element.tag == "points":
                return Discs(points)
            if element.tag == "polyline":
                return Line(points) if len(points) >= 2 else None
            return Area(points) if len(points) >= 3 else None
    return None


def _pictures(root: Element) -> Iterator[tuple[_Image, list[Element]]]:
    """Each picture with the elements of its shapes."""
    for image in root.iterfind("image"):
        yield validate(_Image, image.attrib), [element for element in image if element.tag != "tag"]
    frames = defaultdict(list)
    for track in root.iterfind("track"):
        for element in track.iterfind("*[@frame]"):
            if element.get("outside") != "1":
                element.set("label", track.get("label", ""))
                frames[track.get("subset", ""), element.attrib["frame"]].append(element)
    for (subset, frame), elements in frames.items():
        yield _Image(name=f"frame_{frame:0>6}.png", subset=subset), elements


def _parse(file: File) -> tuple[list[Entry], list[Markup]]:
    parser = XMLParser(target=_PlainTree())
    try:
        parser.feed(file.read())
        root = parser.close()
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:  # the last two for an unknown encoding
        raise InputError(f"not valid XML: {error}") from None
    entries = [
        Entry(name, 0, hex_colour(label.findtext("color")))
        for label in root.iterfind("meta/*/labels/label")
        if (name := tidy(label.findtext("name", "")))
        and label.findtext("type") not in _NO_AREA
        and not label.findtext("parent")  # a point of a skeleton
    ]
    markups = []
    for image, elements in _pictures(root):
        try:
            placed = [(validate(_Placed, element.attrib), _geometry(element)) for element in elements]
        except InputError as error:
            raise InputError(f"in {image.name}: {error}") from None
        placed.sort(key=lambda item: item[0].z_order)
        if shapes := [Shape(shape.label, geometry) for shape, geometry in placed]:
            size = (image.width, image.height) if image.width and image.height else None
            markups.append(Markup(file, [image.name], shapes, size, image.subset))
    return entries, markups


def read(
    documents: Sequence[File], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes in the order of the task's labels, and each picture that has shapes."""
    parsed = findings.attempt(_parse, documents, lambda file: file.name)
    entries = [entry for listed, _ in parsed for entry in listed]
    markups = [markup for _, found in parsed for markup in found]
    listed = ClassList(f"the labels of {documents[0].name}", entries) if entries else None
    return read_markups(markups, listed, files, reading, findings)
