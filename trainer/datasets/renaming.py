"""Renames and merges classes as the user asks, and points out names that look like misspellings."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import combinations

import numpy as np

from textond.trainer.datasets.class_list import Classes, Entry, class_key, tidy
from textond.trainer.datasets.dataset import Dataset
from textond.trainer.datasets.findings import some
from textond.trainer.datasets.merging import renumbered


def rename_classes(dataset: Dataset, renames: Sequence[tuple[str, str]], *, strict: bool) -> Dataset:
    """Give classes new names, all at once. Those that then share a name are one; "void" makes one unlabelled.

    An old name that no class has is a problem if `strict`, and else a note.
    """
    new_names = {class_key(old): tidy(new) for old, new in renames}
    keys = list(map(class_key, dataset.classes))
    kept = set(keys) - new_names.keys()
    names = [new_names.get(key, name) for key, name in zip(keys, dataset.classes, strict=True)]
    # A class that absorbs another keeps its own place and colour.
    entries = [
        Entry(name, 0, colour)
        for key, name, colour in zip(keys, names, dataset.colours, strict=True)
        if key in kept or class_key(name) not in kept
    ]
    classes = Classes(entries)
    done = [f"{old!r} as {new!r}" for old, new in zip(dataset.classes, names, strict=True) if old != new]
    notes = [f"As asked, these are read under another name: {', '.join(done)}."] if done else []
    faults = [
        f"--rename: there is no class {old!r}; there are {some(dataset.classes, 30)}"
        for old, _ in renames
        if class_key(old) not in keys and dataset.classes
    ]
    return replace(
        renumbered(dataset, classes, list(map(classes.id_of, names))),
        notes=(*dataset.notes, *notes, *(() if strict else faults)),
        problems=(*dataset.problems, *(faults if strict else ())),
    )


def likely_misspellings(dataset: Dataset) -> Iterator[str]:
    """A note for each labelled class whose name is nearly that of a commoner one."""
    if not dataset.samples:
        return
    pictures = np.count_nonzero([sample.pixels for sample in dataset.samples], axis=0)
    pixels = dataset.pixels()
    commonest_first = sorted(np.flatnonzero(pictures), key=lambda index: (-pictures[index], -pixels[index]))
    misspelt = set()
    for common, rare in combinations(commonest_first, 2):
        right, wrong = dataset.classes[common], dataset.classes[rare]
        if rare not in misspelt and _look_alike(right, wrong, 3 * pictures[rare] <= pictures[common]):
            misspelt.add(rare)
            yield (
                f"{wrong!r} (in {pictures[rare]} of the pictures) may be a misspelling of {right!r} (in "
                f"{pictures[common]}). To merge them, pass --rename {shlex.quote(f'{wrong}={right}')}"
            )


def _look_alike(first: str, second: str, one_is_rare: bool) -> bool:
    words = [re.findall(r"[^\W_]+", class_key(name)) for name in (first, second)]
    if words[0] and "".join(words[0]) == "".join(words[1]):  # "road sign" and "road_sign"
        return True
    # Only what differs counts: "thin cloud" and "thick cloud" are no closer than "thin" and "thick".
    a, b = ("".join(word for word in own if word not in other) for own, other in (words, words[::-1]))
    if min(len(a), len(b)) < 3 or a[0] != b[0] or re.findall(r"\d+", a) != re.findall(r"\d+", b):
        return False
    similarity = SequenceMatcher(None, a[:100], b[:100]).ratio()
    if len(a) == len(b) and (sorted(a) == sorted(b) or (one_is_rare and similarity >= 0.75)):
        return True
    return similarity >= 0.8 and abs(len(a) - len(b)) <= max(len(a), len(b)) // 8 + 1
