"""The split that a data set comes with, in its folder names or in lists of pictures."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from textond.pipeline.images import IMAGE_SUFFIXES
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
    return next(filter(None, map(split_named, reversed(path.parts[:-1]))), None)


def apply_split_lists(pairs: Sequence[Pair], files: Sequence[File], findings: Findings) -> list[Pair]:
    """Give each pair the split whose list (train.txt, val.txt, ...) names its picture."""
    lists = [
        file
        for file in files
        if file.folded.suffix == ".txt"
        and split_named(file.folded.stem)
        and file.folded.parent.name not in {"main", "layout", "action"}  # VOC's other challenges
    ]
    if not lists:
        return list(pairs)
    known = defaultdict(list)  # every ending of a picture's path, since lists start from any folder
    for index, pair in enumerate(pairs):
        for ending in _endings(pair.picture.name):
            known[ending].append(index)

    assigned: dict[int, File] = {}
    for file, text in findings.attempt(lambda file: (file, file.text()), lists, lambda file: file.name):
        missing = []
        for line in filter(None, map(str.strip, text.splitlines())):
            if line.startswith("#"):
                continue
            # A line may go on with the mask's path, as in SegNet's lists.
            endings = (
                _endings(line) if len(line.split()) == 1 else _endings(line)[:1] + _endings(line.split()[0])
            )
            found = next((known[ending] for ending in endings if ending in known), [])
            if len(found) > 1:
                found = [
                    index for index in found if pairs[index].split == split_named(file.folded.stem)
                ] or found
            if not found:
                missing.append(line)
            elif len(found) > 1:
                names = some([pairs[index].picture.name for index in found])
                findings.problems.append(f"{file.name}: {line!r} could be any of {names}")
            elif split_named((other := assigned.setdefault(found[0], file)).folded.stem) != split_named(
                file.folded.stem
            ):
                findings.problems.append(
                    f"{file.name}: {line!r} is also in {other.name}; keep it in one split"
                )
        findings.note_files(f"{file.name} names pictures that are missing or have no labels", missing)
    return [
        replace(pair, split=split_named(assigned[index].folded.stem)) if index in assigned else pair
        for index, pair in enumerate(pairs)
    ]


def _endings(name: str) -> list[str]:
    """For "a/b.jpg": "a/b" and "b". The extension goes, as pictures are often converted after listing."""
    path = PurePosixPath(fold(name).strip('"').replace("\\", "/"))
    parts = (path.with_suffix("") if path.suffix in IMAGE_SUFFIXES else path).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]
