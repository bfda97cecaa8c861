"""The split that a data set comes with, in its folder names or in lists of pictures."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from textond.pipeline.media.images import IMAGE_SUFFIXES
from textond.trainer.datasets.files import File, fold
from textond.trainer.datasets.findings import Findings, Pair, some

_SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


def split_named(word: str) -> str | None:
    """The split that a folded word such as "valid" or "train2017" stands for."""
    return _SPLIT_WORDS.get(re.sub(r"20\d\d$", "", word))


def split_of_path(path: PurePosixPath) -> str | None:
    """The split that the innermost such folder of a folded path names."""
    return next(filter(None, map(split_named, reversed(path.parts[:-1]))), None)


def original_of(name: str) -> str | None:
    """For one of Roboflow's augmented copies, the name that all copies of that picture share."""
    original, marker, _ = fold(name).rpartition("/")[2].partition(".rf.")
    return original if marker else None


def assign_splits(pairs: Sequence[Pair], files: Sequence[File], findings: Findings) -> list[Pair]:
    """Give every pair a split: that of the list that names it, or of its folder, or else "train"."""
    listed = _read_lists(pairs, files, findings)
    splits = [listed.get(index, pair.split) for index, pair in enumerate(pairs)]
    if "train" in splits:
        findings.note_files(
            "In no split, and so added to the training pictures",
            (pair.picture.name for pair, split in zip(pairs, splits, strict=True) if split is None),
        )
    pairs = [replace(pair, split=split or "train") for pair, split in zip(pairs, splits, strict=True)]

    trained_on = {original_of(pair.picture.name) for pair in pairs if pair.split == "train"} - {None}
    copies = {
        p.picture.name: p for p in pairs if p.split != "train" and original_of(p.picture.name) in trained_on
    }
    findings.note_files("Moved to the training split, which has copies of them", copies)
    return [replace(pair, split="train") if pair.picture.name in copies else pair for pair in pairs]


def _read_lists(pairs: Sequence[Pair], files: Sequence[File], findings: Findings) -> dict[int, str | None]:
    """The split of each pair, by its index, that a list (train.txt, val.txt, ...) names."""
    lists = [
        file
        for file in files
        if file.folded.suffix == ".txt"
        and split_named(file.folded.stem)
        and file.folded.parent.name not in {"main", "layout", "action"}  # VOC's other challenges
    ]
    known = defaultdict(list)  # by every ending of a picture's path, since lists start from any folder
    for index, pair in enumerate(pairs if lists else []):
        for ending in _endings(pair.picture.name):
            known[ending].append(index)

    splits: dict[int, str | None] = {}
    for file, text in findings.attempt(lambda file: (file, file.text()), lists, lambda file: file.name):
        split, missing = split_named(file.folded.stem), []
        for line in map(str.strip, text.splitlines()):
            if not line or line.startswith("#"):
                continue
            endings = _endings(line)
            if second_column := re.search(r"(?<=\.\w{3})\s+\S+\.\w{3}$", line):  # the mask, in SegNet's lists
                endings = _endings(line[: second_column.start()])
            found = next((known[ending] for ending in endings if ending in known), [])
            found = [index for index in found if pairs[index].split == split] or found
            if not found:
                missing.append(line)
            elif len(found) > 1:
                names = some([pairs[index].picture.name for index in found])
                findings.problems.append(f"{file.name}: {line!r} could be any of {names}")
            elif (other := splits.setdefault(found[0], split)) != split:
                findings.problems.append(
                    f"{file.name}: {line!r} is also listed for {other}; keep it in one split"
                )
        findings.note_files(f"{file.name} names pictures that are missing or have no labels", missing)
    return splits


def _endings(name: str) -> list[str]:
    """For "a/b.jpg": "a/b" and "b". The extension goes, as pictures are often converted after listing."""
    path = PurePosixPath(fold(name).strip('"').replace("\\", "/"))
    parts = (path.with_suffix("") if path.suffix in IMAGE_SUFFIXES | {".json"} else path).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]
