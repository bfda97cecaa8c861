"""The kinds of shape, and how each is painted.

Tools disagree on what a coordinate is. For LabelMe and Supervisely it is a pixel's index, so a shape includes
its outline: `Polygon`, `Box`. For the others it is a distance from the picture's corner, so a shape holds the
pixels whose centres are inside it: `Area`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from PIL import Image, ImageDraw

from textond.pipeline.arrays import F64, U8
from textond.pipeline.errors import InputError, require_extra
from textond.pipeline.media.images import DECODE_ERRORS, open_image
from textond.trainer.datasets.dataset import Size

Point = tuple[float, float]  # x to the right, y downwards

# As in LabelMe's own conversion to masks, in pixels.
_LINE_WIDTH = 10
_POINT_RADIUS = 5
_ELLIPSE_CORNERS = 128
_LONGEST_OUTLINE = 2_000_000  # pixels; pycocotools takes memory for each, and does not check that it got it


class Geometry(Protocol):
    """A shape without its class. It is pickled for worker processes."""

    def paint(self, canvas: Image.Image, value: int) -> None:
        """Set the pixels that it covers."""


@dataclass(frozen=True)
class Polygon:
    """A polygon with its outline. Its holes keep what lies beneath."""

    corners: Sequence[Point]
    holes: Sequence[Sequence[Point]] = ()

    def paint(self, canvas: Image.Image, value: int) -> None:
        if not self.holes:
            ImageDraw.Draw(canvas).polygon(self.corners, value, value)
            return
        stencil = Image.new("1", canvas.size)
        Polygon(self.corners).paint(stencil, 1)
        for hole in self.holes:
            Polygon(hole).paint(stencil, 0)
        canvas.paste(value, mask=stencil)


@dataclass(frozen=True)
class Box:
    """The upright rectangle round some points, with its outline."""

    points: Sequence[Point]

    def paint(self, canvas: Image.Image, value: int) -> None:
        xs, ys = zip(*self.points, strict=True)
        ImageDraw.Draw(canvas).rectangle((min(xs), min(ys), max(xs), max(ys)), value, value)


@dataclass(frozen=True)
class Discs:
    """Circles of one size; by default, that of a clicked point."""

    centres: Sequence[Point]
    radius: float = _POINT_RADIUS

    def paint(self, canvas: Image.Image, value: int) -> None:
        for centre in self.centres:
            ImageDraw.Draw(canvas).circle(centre, self.radius, value, value)


@dataclass(frozen=True)
class Line:
    """A stroke through some points."""

    points: Sequence[Point]

    def paint(self, canvas: Image.Image, value: int) -> None:
        ImageDraw.Draw(canvas).line(self.points, value, _LINE_WIDTH)


@dataclass(frozen=True)
class Area:
    """The pixels whose centres lie inside a polygon."""

    corners: Sequence[Point]
    relative: bool = False  # the coordinates are shares of the picture's width and height

    def paint(self, canvas: Image.Image, value: int) -> None:
        corners = np.array(self.corners, np.float64) * (canvas.size if self.relative else 1)
        # Only the bounding box is rasterised, so that a picture with thousands of small shapes stays quick.
        start = np.clip(np.floor(corners.min(axis=0)), 0, canvas.size)
        width, height = (np.clip(np.ceil(corners.max(axis=0)), 0, canvas.size) - start).astype(int).tolist()
        if width and height:
            runs = polygon_runs([corners - start], (width, height))
            from pycocotools import mask as coco

            paint_stencil(canvas, value, coco.decode(runs), (int(start[0]), int(start[1])))


@dataclass(frozen=True)
class Bitmap:
    """A small picture whose pixels, where `decode_stencil` finds them marked, are the shape."""

    png: bytes
    corner: tuple[int, int]

    def paint(self, canvas: Image.Image, value: int) -> None:
        paint_stencil(canvas, value, decode_stencil(self.png), self.corner)


def polygon_runs(polygons: Sequence[F64], size: Size) -> Any:
    """The union of polygons, each of shape (corners, 2), as a run-length mask of pycocotools."""
    require_extra("train", "Reading this format", "pycocotools")
    from pycocotools import mask as coco

    if any(np.abs(corners - np.roll(corners, 1, axis=0)).sum() > _LONGEST_OUTLINE for corners in polygons):
        raise InputError(f"the outline of a shape is over the limit of {_LONGEST_OUTLINE:,} pixels")
    return coco.merge(coco.frPyObjects([corners.ravel().tolist() for corners in polygons], size[1], size[0]))


def decode_stencil(data: bytes) -> U8:
    """How strongly a picture marks each pixel: its opacity or, if all of it is opaque, its grey level."""
    try:
        grey, alpha = map(np.asarray, open_image(data).convert("RGBA").convert("LA").split())
    except DECODE_ERRORS as error:
        raise InputError(f"the mask of a shape cannot be read: {error}") from None
    return grey if alpha.min() == 255 else alpha


def paint_stencil(canvas: Image.Image, value: int, stencil: U8, corner: tuple[int, int] = (0, 0)) -> None:
    """Set the pixels where `stencil`, placed at `corner`, is not 0."""
    canvas.paste(value, corner, Image.fromarray(stencil > 0))


def rotated(points: Sequence[Point], pivot: Point, degrees: float) -> list[Point]:
    """The points, turned clockwise as seen on screen."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = [(x - pivot[0], y - pivot[1]) for x, y in points]
    return [(pivot[0] + cos * x - sin * y, pivot[1] + sin * x + cos * y) for x, y in offsets]


def box_corners(left: float, top: float, right: float, bottom: float, degrees: float = 0) -> list[Point]:
    """The corners of a rectangle that is turned about its centre."""
    corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
    return rotated(corners, ((left + right) / 2, (top + bottom) / 2), degrees) if degrees else corners


def ellipse_corners(centre: Point, radius_x: float, radius_y: float, degrees: float = 0) -> list[Point]:
    """A polygon that follows an ellipse, which is turned about its centre."""
    angles = [math.tau * step / _ELLIPSE_CORNERS for step in range(_ELLIPSE_CORNERS)]
    upright = [(centre[0] + radius_x * math.cos(a), centre[1] + radius_y * math.sin(a)) for a in angles]
    return rotated(upright, centre, degrees)
