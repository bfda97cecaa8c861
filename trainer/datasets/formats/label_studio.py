"""Label Studio: the exports JSON and JSON-MIN, alone or with "Brush labels to PNG"."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import unquote

from PIL import Image
from pydantic import BaseModel, Field, PositiveInt

from textond.pipeline.media.images import IMAGE_SUFFIXES
from textond.trainer.datasets.class_files import find_class_list
from textond.trainer.datasets.class_list import Classes
from textond.trainer.datasets.dataset import Reading, Size
from textond.trainer.datasets.files import File, fold
from textond.trainer.datasets.findings import ExifTurn, Findings, Pair, some
from textond.trainer.datasets.formats.documents import Coordinate, Name, Record, validate
from textond.trainer.datasets.formats.label_studio_brush import CodedStroke, StrokeFile, stroke_files
from textond.trainer.datasets.shapes.drawings import Markup, Shape, read_markups
from textond.trainer.datasets.shapes.geometry import (
    Area,
    Discs,
    Geometry,
    box_corners,
    ellipse_corners,
    rotated,
)

_Percent = Annotated[float, Field(ge=-1000, le=1000, allow_inf_nan=False)]
_UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]+$)")
_GEOMETRY_KEYS = {"points", "rle", "x", "imageDataURL", "vertices"}


class _Region(Record):
    """A shape, in percent of the picture as the browser showed it, which is upright."""

    labels: list[Name]
    original_width: PositiveInt | None = None
    original_height: PositiveInt | None = None
    points: list[tuple[_Percent, _Percent]] = Field(default_factory=list)
    rle: list[Annotated[int, Field(ge=0, le=255)]] | None = None
    x: _Percent | None = None
    y: _Percent = 0
    width: _Percent = 0
    height: _Percent | None = None
    radius_x: _Percent | None = Field(None, alias="radiusX")
    radius_y: _Percent = Field(0, alias="radiusY")
    rotation: Coordinate = 0

    @property
    def size(self) -> Size | None:
        width, height = self.original_width, self.original_height
        return (width, height) if width and height else None

    def geometry(self) -> Geometry | None:
        if self.rle and self.size:
            return CodedStroke(bytes(self.rle), self.size)
        if len(self.points) >= 3:
            return Area([(x / 100, y / 100) for x, y in self.points], relative=True)
        return None if self.x is None else self

    def paint(self, canvas: Image.Image, value: int) -> None:
        """Paint a rectangle, ellipse or key point. Angles need pixels, so this waits for the true size."""
        across, down = canvas.width / 100, canvas.height / 100
        x, y = (self.x or 0) * across, self.y * down
        geometry: Geometry = Discs([(x, y)])
        if self.radius_x is not None:
            geometry = Area(
                ellipse_corners((x, y), self.radius_x * across, self.radius_y * down, self.rotation)
            )
        elif self.height is not None:
            upright = box_corners(x, y, x + self.width * across, y + self.height * down)
            geometry = Area(rotated(upright, (x, y), self.rotation))
        geometry.paint(canvas, value)


class _Result(BaseModel):
    original_width: object = None
    original_height: object = None
    value: dict[str, Any] = {}


class _Submission(BaseModel):
    """What Label Studio calls an annotation: one person's labels for one task."""

    id: int = 0
    was_cancelled: bool = False
    result: list[_Result] = []


class _FullTask(BaseModel):
    data: dict[str, Any]
    annotations: list[_Submission]


class Task(BaseModel):
    """A picture with one annotation."""

    id: int | None = None
    annotation_id: int | None = None
    picture: str
    regions: list[_Region]


def _picture_in(data: dict[str, Any]) -> str | None:
    """The path of the picture among a task's data, whose keys the user chose."""
    for address in data.values():
        if isinstance(address, str):
            path = unquote(address.rpartition("?d=")[2].partition("?")[0])  # local storage uses ?d=
            if PurePosixPath(fold(path)).suffix in IMAGE_SUFFIXES:
                return path
    return None


def _regions(values: Sequence[Any]) -> list[dict[str, Any]]:
    """The values that are shapes with a class, which is under a key such as "polygonlabels"."""
    return [
        value | {"labels": labels}
        for value in values
        if isinstance(value, dict) and _GEOMETRY_KEYS & value.keys()
        for key, labels in value.items()
        if key.endswith("labels") and labels
    ]


def _tasks(record: Any) -> Iterator[dict[str, Any]]:
    match record:
        case {"data": dict(data), "annotations": _} if picture := _picture_in(data):
            task = {"id": record.get("id"), "picture": picture}
            submitted = [one for one in validate(_FullTask, record).annotations if not one.was_cancelled]
            for one in submitted:
                values = [result.value | result.model_dump(exclude={"value"}) for result in one.result]
                yield task | {"annotation_id": one.id, "regions": _regions(values)}
            if not submitted:
                yield task | {"regions": []}
        case {"id": _, "annotation_id": _} | {"id": _, "annotator": _} if picture := _picture_in(record):
            values = [value for field in record.values() if isinstance(field, list) for value in field]
            ids = {"id": record["id"], "annotation_id": record.get("annotation_id") or None}
            yield ids | {"picture": picture, "regions": _regions(values)}


def parse(document: Any) -> list[Task] | None:
    """The JSON value as Label Studio's tasks, or None if it is something else."""
    records = document if isinstance(document, list) else [document]
    return [validate(Task, task) for record in records for task in _tasks(record)] or None


def _painted_shapes(strokes: Sequence[StrokeFile], findings: Findings) -> tuple[list[Shape], Size | None]:
    """The shapes of brush PNGs and their size. They keep no order, so the smallest goes on top."""
    measured = findings.attempt(lambda s: (s, *s.measure()), strokes, lambda stroke: stroke.file.name)
    measured.sort(key=lambda item: -item[1])
    if len({size for _, _, size in measured}) > 1:
        findings.problems.append(f"{some([stroke.file.name for stroke in strokes])}: these differ in size")
    return [Shape(stroke.label, stroke) for stroke, _, _ in measured], measured[0][2] if measured else None


def read(
    documents: Sequence[tuple[File, list[Task]]], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes, and each task's picture with the shapes of its latest annotation."""
    strokes = defaultdict(list)
    for stroke in stroke_files(files):
        strokes[stroke.task, stroke.annotation].append(stroke)
    stroke_names = {stroke.file.name for group in strokes.values() for stroke in group}

    by_picture = defaultdict(list)
    for file, tasks in documents:
        for task in tasks:
            painted = strokes.pop((task.id or 0, task.annotation_id or 0), [])
            if task.regions or painted:
                by_picture[task.picture].append((file, task, painted))
    findings.note_files(
        "Left out, because no annotation in the JSON has their numbers",
        (stroke.file.name for group in strokes.values() for stroke in group),
    )
    findings.note_files(
        "Only the latest of several annotations is read for",
        (name for name, found in by_picture.items() if len({task.annotation_id for _, task, _ in found}) > 1),
    )

    markups = []
    for name, found in by_picture.items():
        file, task, painted = max(found, key=lambda item: item[1].annotation_id or 0)
        if task.regions:  # these include whatever the PNGs hold
            shapes = [Shape(region.labels[0], region.geometry()) for region in task.regions]
            size = task.regions[0].size
        else:
            shapes, size = _painted_shapes(painted, findings)
        original = _UPLOAD_PREFIX.sub("", name)  # an upload gains a prefix, and underscores for its spaces
        markups.append(Markup(file, [name, original, original.replace("_", " ")], shapes, size))
    others = [file for file in files if file.name not in stroke_names]
    listed = find_class_list(files, findings)
    return read_markups(markups, listed, others, reading, findings, ExifTurn.APPLIED_AFTER_SIZING)
