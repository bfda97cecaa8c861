"""Tells from a data set's files which format it is in, and calls that format's reader."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from textond.pipeline.errors import InputError
from textond.trainer.datasets.class_list import Classes
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings, Pair
from textond.trainer.datasets.formats import (
    coco,
    cvat,
    label_studio,
    labelme,
    mask_layouts,
    painted,
    plain_folders,
    supervisely,
    via,
    yolo,
)
from textond.trainer.datasets.formats.documents import parse_json
from textond.trainer.datasets.formats.label_studio_brush import stroke_files
from textond.trainer.datasets.formats.unsupported import explain_missing_labels

_JSON_PARSERS: dict[str, Callable[[Any], Any]] = {
    "LabelMe": labelme.parse,
    "COCO": coco.parse,
    "Label Studio": label_studio.parse,
    "Supervisely": supervisely.parse,
    "VIA": via.parse,
}
_Documents = dict[str | None, list[tuple[File, Any]]]  # by format; None for JSON of no format


@dataclass(frozen=True)
class _Candidate:
    format: str
    example: File
    read: Callable[[Sequence[File], Reading, Findings], tuple[Classes, list[Pair]]]
    # How many pictures it labels, for LabelMe, masks and COCO. The other formats are read only in their
    # absence: a tool's own files, or boxes for a detector, often lie beside the export that is meant.
    pictures: int = 0


def read_labels(
    files: Sequence[File], reading: Reading, findings: Findings
) -> tuple[str, Classes, list[Pair]]:
    """The format's name, the classes, and each picture with its labels."""
    if manifest := painted.find_manifest(files):
        return painted.NAME, *painted.read(manifest, files, findings)
    if plain_folders.is_chosen(files, reading):
        return plain_folders.NAME, *plain_folders.read(
            plain_folders.pair(files, reading), files, reading, findings
        )

    in_json = Findings()
    documents: _Documents = defaultdict(list)
    json_files = [file for file in files if file.folded.suffix == ".json"]
    for name, file, document in in_json.attempt(_parse, json_files, lambda file: file.name):
        documents[name].append((file, document))

    candidates = list(_shape_candidates(documents, files))
    if masks := _mask_candidate(files, alone=not candidates):
        candidates.insert(1 if documents["LabelMe"] else 0, masks)  # of equals, the first is read
    if not candidates:
        if in_json.problems:
            findings.problems += in_json.problems
            return "JSON", Classes([]), []
        raise InputError(explain_missing_labels(files))

    chosen = max(candidates, key=lambda candidate: candidate.pictures)
    findings.notes += [
        f"It also holds labels in another format ({other.format}, such as {other.example.name}), which are "
        "not read. To use them, give their folder as a data set of its own."
        for other in candidates
        if other is not chosen
    ]
    if chosen.format in _JSON_PARSERS:
        findings.problems += in_json.problems
        findings.note_files(
            "Left out, because they are in no format that is read",
            (file.name for file, _ in documents[None] if file.folded.name != "meta.json"),  # Supervisely's
        )
    else:
        findings.note_files("JSON files that could not be read, and are not needed", in_json.problems)
    return chosen.format, *chosen.read(files, reading, findings)


def _parse(file: File) -> tuple[str | None, File, Any]:
    value = parse_json(file)
    for name, parse in _JSON_PARSERS.items():
        if (document := parse(value)) is not None:
            return name, file, document
    return None, file, None


def _shape_candidates(documents: _Documents, files: Sequence[File]) -> Iterator[_Candidate]:
    if found := documents["LabelMe"]:
        yield _Candidate("LabelMe", found[0][0], partial(labelme.read, found), len(found))
    if found := documents["COCO"]:
        pictures = sum(len(document.images) for _, document in found)
        yield _Candidate("COCO", found[0][0], partial(coco.read, found), pictures)
    if xml := list(filter(cvat.is_cvat, files)):
        yield _Candidate("CVAT XML", xml[0], partial(cvat.read, xml))
    if found := documents["Label Studio"]:
        yield _Candidate("Label Studio", found[0][0], partial(label_studio.read, found))
    if found := documents["Supervisely"]:
        yield _Candidate("Supervisely", found[0][0], partial(supervisely.read, found))
    if found := documents["VIA"]:
        yield _Candidate("VIA", found[0][0], partial(via.read, found))
    if texts := yolo.label_files(files):
        yield _Candidate("YOLO", texts[0], partial(yolo.read, texts))


def _mask_candidate(files: Sequence[File], alone: bool) -> _Candidate | None:
    """The masks, if there are any. Unless they are `alone`, only those of a known layout count."""
    known = mask_layouts.best_match(files)
    if alone and (known is None or known.problems):
        plain = plain_folders.pair(files, Reading())
        if len(plain.pairs) > len(known.pairs if known else []) or (plain.problems and not known):
            return _Candidate(plain_folders.NAME, files[0], partial(plain_folders.read, plain))
    # Without a single pair, it may only be a folder that is called "labels".
    if known and (known.pairs or (alone and not stroke_files(files))):
        return _Candidate(
            known.layout.name, known.example, partial(mask_layouts.read, known), len(known.pairs)
        )
    return None
