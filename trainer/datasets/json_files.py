"""What the JSON formats share: parsing, validation, finding pictures, and the reading of unmarked pixels."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from textond.pipeline.arrays import NO_LABEL
from textond.pipeline.errors import InputError
from textond.trainer.datasets.class_list import Classes, Entry, class_key
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.files import File, fold
from textond.trainer.datasets.findings import Findings, some

Schema = TypeVar("Schema", bound=BaseModel)
# Rasterisers walk along every edge, so a wild coordinate would cost them minutes and gigabytes.
Coordinate = Annotated[float, Field(ge=-100_000, le=100_000, allow_inf_nan=False)]


def parse_json(file: File) -> Any:
    try:
        return json.loads(file.read())
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it again with the encoding UTF-8") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None


def validate(schema: type[Schema], document: object) -> Schema:
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise InputError(some(faults, 4)) from None


def _as_path(written: str) -> PurePosixPath:
    return PurePosixPath(fold(written).replace("\\", "/"))


class PictureIndex:
    """Finds the picture that a label file names, though the files have often been moved since."""

    def __init__(self, files: Sequence[File]) -> None:
        self._by_path = {file.name: file for file in files if file.is_picture}
        self._by_stem = defaultdict(list)
        for file in self._by_path.values():
            self._by_stem[file.folded.stem].append(file)

    def find(self, written: str, labels: File, prefer_folder: str = "") -> File | None:
        written = written.replace("\\", "/")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(labels.name), written))
        if path in self._by_path:
            return self._by_path[path]
        if path.startswith("../") and labels.member is None:  # the labels were saved in a folder of their own
            outside = File(path, (labels.location.parent / written).resolve())
            if outside.is_picture and outside.location.is_file():
                return outside

        wanted = _as_path(written)

        def likeness(file: File) -> tuple[object, ...]:
            shared_ending = posixpath.commonprefix(
                [file.folded.parent.parts[::-1], wanted.parent.parts[::-1]]
            )
            shared_start = posixpath.commonprefix([file.folded.parent.parts, labels.folded.parent.parts])
            in_folder = bool(prefer_folder) and prefer_folder in str(file.folded.parent)
            return len(shared_ending), len(shared_start), in_folder, file.folded.name == wanted.name

        candidates = self._by_stem.get(wanted.stem, [])
        best = max(map(likeness, candidates), default=None)
        found = [file for file in candidates if likeness(file) == best]
        if len(found) > 1:
            raise InputError(f"the picture {written!r} could be any of {some([file.name for file in found])}")
        return found[0] if found else None

    def names_like(self, written: str) -> list[str]:
        """Every picture with that file name, whatever its folder and extension."""
        return [file.name for file in self._by_stem.get(_as_path(written).stem, [])]

    def note_unlabelled(self, labelled: set[str], findings: Findings) -> None:
        names = (name for name in self._by_path if name not in labelled)
        findings.note_files("Left out, because they have no labels", names)


def classes_of_shapes(entries: Sequence[Entry], reading: Reading, findings: Findings) -> tuple[Classes, int]:
    """The classes of a format that marks regions, and the id of the pixels outside every region."""
    if reading.background != "class":
        findings.notes.append(
            "Pixels outside every shape are unlabelled. If everything of interest is marked, "
            "pass --background class to learn the rest as 'background'."
        )
        return Classes(entries, without_background=reading.background == "unknown"), NO_LABEL
    if not any(class_key(entry.name) == "background" for entry in entries):
        entries = [Entry("background", 0), *entries]
    classes = Classes(entries)
    unmarked = classes.id_of("background")
    findings.notes.append(f"Pixels outside every shape are the class {classes.names[unmarked]!r}, as asked.")
    return classes, unmarked


def note_spellings(names: Sequence[str], findings: Findings) -> None:
    spellings = defaultdict(set)
    for name in names:
        spellings[class_key(name)].add(name)
    merged = (" = ".join(map(repr, sorted(group))) for group in spellings.values() if len(group) > 1)
    findings.note_files("These spellings are read as one class", merged)
