"""COCO: one JSON file for many pictures, with polygons or run-length masks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, field_validator

from textond.pipeline.arrays import I64, U8
from textond.pipeline.errors import InputError, require_extra
from textond.trainer.datasets.class_list import Classes, numbered, tidy
from textond.trainer.datasets.dataset import Reading, Size, count_labels
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import ExifTurn, Findings, Pair, some
from textond.trainer.datasets.formats.documents import Coordinate, Name, Record, validate
from textond.trainer.datasets.given_splits import split_named, split_of_path
from textond.trainer.datasets.shapes.drawings import classes_of_shapes, note_spellings
from textond.trainer.datasets.shapes.geometry import box_corners, polygon_runs
from textond.trainer.datasets.shapes.picture_index import PictureIndex

Id = Annotated[int | str, Field(union_mode="left_to_right")]  # 7, 7.0 and "7" are the same


class _Image(Record):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(Record):
    id: Id
    name: Name
    supercategory: str | None = None


class RunLengths(BaseModel):
    """A mask as alternating runs of 0 and 1, down the columns."""

    size: tuple[int, int]  # height, width
    # The C decoder trusts the string to end on a character that closes a number.
    counts: list[NonNegativeInt] | Annotated[str, Field(pattern=r"^[0-o]*[0-O]$")]


class Region(Record):
    """One of a file's `annotations`."""

    image_id: Id
    category_id: Id
    segmentation: list[list[Coordinate]] | RunLengths = Field(default_factory=list)
    bbox: object = None  # checked only if it is used
    attributes: object = None
    outline_is_box: bool = False

    @field_validator("segmentation", mode="before")
    @classmethod
    def _as_list_of_polygons(cls, value: Any) -> Any:
        is_one_polygon = isinstance(value, list) and value and not isinstance(value[0], list)
        return [value] if is_one_polygon else value or []

    @property
    def has_outline(self) -> bool:
        """Whether it has a mask or a polygon, and not just a box."""
        return isinstance(self.segmentation, RunLengths) or any(len(ring) >= 6 for ring in self.segmentation)


class _Box(BaseModel):
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate]  # left, top, width, height
    rotation: Coordinate = 0


class Document(BaseModel):
    """A COCO file."""

    images: list[_Image]
    categories: list[_Category]
    annotations: list[Region]
    info: object = None

    @property
    def exif_turn(self) -> ExifTurn:
        """Label Studio multiplies shares of the upright picture by the size that it has before its turn."""
        by_label_studio = isinstance(self.info, dict) and self.info.get("contributor") == "Label Studio"
        return ExifTurn.APPLIED_AFTER_SIZING if by_label_studio else ExifTurn.UNKNOWN


def parse(document: Any) -> Document | None:
    """The JSON value as a COCO file, or None if it is something else."""
    if not isinstance(document, dict) or not {"annotations", "categories"} <= document.keys():
        return None
    match document["annotations"]:
        case [{"segments_info": _}, *_]:
            raise InputError("COCO's panoptic form is not read; export COCO instances, or PNG masks")
    return validate(Document, document)


@dataclass(frozen=True)
class Regions:
    """The annotation of one picture."""

    name: str
    size: Size | None
    regions: list[tuple[int, Region]]  # with their class ids
    unmarked: int

    def draw(self, size: Size) -> U8:
        from pycocotools import mask as coco

        encoded = [(class_id, _encode(region, self.size or size, size)) for class_id, region in self.regions]
        labels = np.full(size[::-1], self.unmarked, np.uint8, order="F")
        # COCO has no stacking order. With the largest first, no region hides another.
        for class_id, runs in sorted(encoded, key=lambda item: -int(coco.area(item[1]))):
            try:
                inside = coco.decode(runs)
            except ValueError:
                inside = None
            if inside is None or np.count_nonzero(inside) != coco.area(runs):
                raise InputError(f"a run-length mask in {self.name} is damaged")
            np.copyto(labels, class_id, where=inside.view(bool))
        return np.ascontiguousarray(labels)

    def count(self, size: Size) -> I64:
        return count_labels(self.draw(size))


def _encode(region: Region, recorded: Size, size: Size) -> Any:
    from pycocotools import mask as coco

    width, height = size
    shape = region.segmentation
    if not isinstance(shape, RunLengths):
        if any(len(ring) % 2 for ring in shape):
            raise InputError("one of its polygons has an odd number of coordinates")
        # The sizes differ only for Label Studio, which scales polygons by the wrong one, but not boxes.
        stretch = 1 if region.outline_is_box else np.divide(size, recorded)
        return polygon_runs([np.reshape(ring, (-1, 2)) * stretch for ring in shape if len(ring) >= 6], size)
    if shape.size != (height, width):
        raise InputError(f"is {width}x{height}, but has a run-length mask of {shape.size[1]}x{shape.size[0]}")
    runs = {"size": [height, width], "counts": shape.counts}
    if isinstance(shape.counts, str):
        return runs
    if sum(shape.counts) != width * height:
        raise InputError(f"has a run-length mask of {sum(shape.counts)} pixels, not {width * height}")
    return coco.frPyObjects(runs, height, width)


def _with_box_as_outline(region: Region) -> Region:
    if region.has_outline or not region.bbox:
        return region
    extras = region.attributes if isinstance(region.attributes, dict) else {}  # CVAT keeps the angle there
    box = validate(_Box, extras | {"bbox": region.bbox})
    left, top, width, height = box.bbox
    corners = box_corners(left, top, left + width, top + height, box.rotation)
    return region.model_copy(update={"segmentation": [np.ravel(corners).tolist()], "outline_is_box": True})


def read(
    documents: Sequence[tuple[File, Document]], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    """The classes of all the files together, and each listed picture with its regions."""
    require_extra("train", "Reading COCO", "pycocotools")
    names = _class_names([document for _, document in documents], findings)
    classes, unmarked = classes_of_shapes(numbered(names), reading, findings)
    findings.notes.append("Where regions overlap, the smaller one is on top.")
    index = PictureIndex(files)
    pairs = []
    for file, document in documents:
        if reading.boxes:
            try:
                regions = list(map(_with_box_as_outline, document.annotations))
            except InputError as error:
                raise InputError(f"{file.name}: {error}") from None
            document = document.model_copy(update={"annotations": regions})
        pairs += _pairs(file, document, index, classes, unmarked, findings)
    index.note_unlabelled({pair.picture.name for pair in pairs}, findings)
    return classes, pairs


def _class_names(documents: Sequence[Document], findings: Findings) -> list[str]:
    categories = [category for document in documents for category in document.categories]
    used = set()
    for document in documents:
        ids = {region.category_id for region in document.annotations}
        used |= {category.name for category in document.categories if category.id in ids}
    parents = {category.supercategory for category in categories if category.supercategory != category.name}
    dropped = sorted({category.name for category in categories} & parents - used)
    findings.note_files("Parent categories that no region has are not classes", dropped)
    note_spellings([category.name for category in categories], findings)
    return [tidy(category.name) for category in categories if category.name not in dropped]


def _pairs(
    file: File, document: Document, index: PictureIndex, classes: Classes, unmarked: int, findings: Findings
) -> list[Pair]:
    names = {category.id: category.name for category in document.categories}
    picture_ids = {picture.id for picture in document.images}
    faults = []
    if any(names[category.id] != category.name for category in document.categories):
        faults.append("two categories have the same id")
    if len(picture_ids) < len(document.images):
        faults.append("two images have the same id")
    for key, known in (("category_id", names.keys()), ("image_id", picture_ids)):
        if unknown := {getattr(region, key) for region in document.annotations} - known:
            faults.append(f"annotations have a {key} that is not listed: {some(sorted(map(str, unknown)))}")
    if document.annotations and not any(region.has_outline for region in document.annotations):
        faults.append("it has only boxes; export it again with segmentation, or pass --boxes to fill them")
    if faults:
        findings.problems += [f"{file.name}: {fault}" for fault in faults]
        return []

    regions = defaultdict(list)
    for region in document.annotations:
        if region.has_outline:
            regions[region.image_id].append((classes.id_of(names[region.category_id]), region))
    if boxes := sum(not region.has_outline for region in document.annotations):
        findings.notes.append(
            f"{file.name}: {boxes} annotations have no outline and are left out. "
            "If their boxes are rectangles that you drew, pass --boxes."
        )

    # instances_train2017.json, val.json
    split_word = next(filter(split_named, re.split(r"[^a-z0-9]+", file.folded.stem)), "")

    def pair(record: _Image) -> Pair:
        picture = index.find(record.file_name, file, split_word)
        if picture is None:
            raise InputError(f"its picture {record.file_name!r} is missing")
        size = (record.width, record.height) if record.width and record.height else None
        split = split_named(split_word) or split_of_path(file.folded) or split_of_path(picture.folded)
        return Pair(
            picture, Regions(file.name, size, regions[record.id], unmarked), split, document.exif_turn
        )

    return findings.attempt(pair, document.images, lambda _: file.name)
