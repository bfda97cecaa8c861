"""COCO: one JSON file for many pictures, with polygons or run-length masks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_validator

from textond.pipeline.arrays import I64, U8
from textond.pipeline.errors import InputError, require_extra
from textond.trainer.datasets.class_list import Classes, numbered, tidy
from textond.trainer.datasets.dataset import Reading, Size, count_labels
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair, some
from textond.trainer.datasets.given_splits import split_named, split_of_path
from textond.trainer.datasets.json_files import Coordinate, PictureIndex, classes_of_shapes, note_spellings

Id = Annotated[int | str, Field(union_mode="left_to_right")]  # 7, 7.0 and "7" are the same


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Picture(_Record):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class Category(_Record):
    id: Id
    name: str = Field(pattern=r"\S")
    supercategory: str | None = None


class RunLengths(BaseModel):
    size: tuple[int, int]  # height, width
    # The C decoder trusts the string to end on a character that closes a number.
    counts: list[NonNegativeInt] | Annotated[str, Field(pattern=r"^[0-o]*[0-O]$")]


class Region(_Record):
    image_id: Id
    category_id: Id
    segmentation: list[list[Coordinate]] | RunLengths = []

    @field_validator("segmentation", mode="before")
    @classmethod
    def _as_list_of_polygons(cls, value: Any) -> Any:
        is_one_polygon = isinstance(value, list) and value and not isinstance(value[0], list)
        return [value] if is_one_polygon else value or []

    @property
    def has_outline(self) -> bool:
        return isinstance(self.segmentation, RunLengths) or any(len(ring) >= 6 for ring in self.segmentation)


class Document(BaseModel):
    images: list[Picture]
    categories: list[Category]
    annotations: list[Region]


@dataclass(frozen=True)
class Regions:
    name: str
    size: Size | None
    regions: list[tuple[int, Region]]  # with their class ids
    unmarked: int

    def draw(self, size: Size) -> U8:
        from pycocotools import mask as coco

        encoded = [(class_id, _encode(region, size)) for class_id, region in self.regions]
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


def _encode(region: Region, size: Size) -> Any:
    from pycocotools import mask as coco

    width, height = size
    shape = region.segmentation
    if not isinstance(shape, RunLengths):
        if any(len(ring) % 2 for ring in shape):
            raise InputError("one of its polygons has an odd number of coordinates")
        return coco.merge(coco.frPyObjects([ring for ring in shape if len(ring) >= 6], height, width))
    if shape.size != (height, width):
        raise InputError(f"is {width}x{height}, but has a run-length mask of {shape.size[1]}x{shape.size[0]}")
    runs = {"size": [height, width], "counts": shape.counts}
    if isinstance(shape.counts, str):
        return runs
    if sum(shape.counts) != width * height:
        raise InputError(f"has a run-length mask of {sum(shape.counts)} pixels, not {width * height}")
    return coco.frPyObjects(runs, height, width)


def read_coco(
    documents: Sequence[tuple[File, Document]], files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[Classes, list[Pair]]:
    require_extra("train", "Reading COCO", "pycocotools")
    names = _class_names([document for _, document in documents], findings)
    classes, unmarked = classes_of_shapes(numbered(names), reading, findings)
    findings.notes.append("Where regions overlap, the smaller one is on top.")
    index = PictureIndex(files)
    pairs = []
    for file, document in documents:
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
        faults.append("it has only boxes; export it again with segmentation")
    if faults:
        findings.problems += [f"{file.name}: {fault}" for fault in faults]
        return []

    regions = defaultdict(list)
    for region in document.annotations:
        if region.has_outline:
            regions[region.image_id].append((classes.id_of(names[region.category_id]), region))
    if boxes := sum(not region.has_outline for region in document.annotations):
        findings.notes.append(f"{file.name}: {boxes} annotations have no outline and are left out.")

    # instances_train2017.json, val.json
    split_word = next(filter(split_named, re.split(r"[^a-z0-9]+", file.folded.stem)), "")

    def pair(record: Picture) -> Pair:
        picture = index.find(record.file_name, file, split_word)
        if picture is None:
            raise InputError(f"its picture {record.file_name!r} is missing")
        size = (record.width, record.height) if record.width and record.height else None
        split = split_named(split_word) or split_of_path(file.folded) or split_of_path(picture.folded)
        return Pair(picture, Regions(file.name, size, regions[record.id], unmarked), split)

    return findings.attempt(pair, document.images, lambda _: file.name)
