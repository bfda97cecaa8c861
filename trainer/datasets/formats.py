"""Tells from a data set's files which format it is in, and calls that format's reader."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from textond.pipeline.errors import InputError
from textond.trainer.datasets import coco, labelme
from textond.trainer.datasets.class_list import Classes
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair
from textond.trainer.datasets.json_files import parse_json, validate
from textond.trainer.datasets.mask_layouts import find_layouts
from textond.trainer.datasets.masks import read_masks


@dataclass(frozen=True)
class _Candidate:
    format: str
    pictures: int
    example: File
    read: Callable[[Sequence[File], Reading, Findings], tuple[Classes, list[Pair]]]


def read_labels(
    files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[str, Classes, list[Pair]]:
    """The format's name, the classes, and each picture with its labels."""
    in_json = Findings()
    parsed = in_json.attempt(_parse, [f for f in files if f.folded.suffix == ".json"], lambda file: file.name)
    drawings = [(file, document) for file, document in parsed if isinstance(document, labelme.Document)]
    catalogues = [(file, document) for file, document in parsed if isinstance(document, coco.Document)]

    candidates = []
    if drawings:
        candidates.append(
            _Candidate("LabelMe", len(drawings), drawings[0][0], partial(labelme.read_labelme, drawings))
        )
    if layouts := list(find_layouts(files)):
        layout, example, pairs = max(layouts, key=lambda found: found[2])
        if pairs or not (drawings or catalogues):  # else it was only a folder that is called "labels"
            candidates.append(_Candidate(layout.name, pairs, example, partial(read_masks, layout)))
    if catalogues:
        pictures = sum(len(document.images) for _, document in catalogues)
        candidates.append(_Candidate("COCO", pictures, catalogues[0][0], partial(coco.read_coco, catalogues)))
    if not candidates:
        if in_json.problems:
            findings.problems += in_json.problems
            return "JSON", Classes([]), []
        raise InputError(
            f"no labels were found among its {len(files)} files. Expected images/ and masks/ with "
            "classes.txt, LabelMe or COCO JSON, or masks as CVAT, Roboflow, VOC, MSRC or CamVid lay them out"
        )

    chosen = max(candidates, key=lambda candidate: candidate.pictures)
    findings.notes += [
        f"It also holds labels in another format ({other.format}, such as {other.example.name}), which are "
        "not read. To use them, give their folder as a data set of its own."
        for other in candidates
        if other is not chosen
    ]
    if chosen.example.folded.suffix == ".json":
        findings.problems += in_json.problems
        findings.note_files(
            "Left out, because they are neither LabelMe nor COCO",
            (file.name for file, document in parsed if document is None),
        )
    else:
        findings.note_files("JSON files that could not be read, and are not needed", in_json.problems)
    return chosen.format, *chosen.read(files, reading, findings)


def _parse(file: File) -> tuple[File, labelme.Document | coco.Document | None]:
    document = parse_json(file)
    if isinstance(document, dict):
        if {"shapes", "imagePath"} & document.keys():
            return file, labelme.parse_labelme(document)
        if {"annotations", "categories"} <= document.keys():
            return file, validate(coco.Document, document)
    return file, None
