"""Gives each input an output name that no other input has, in this run or an earlier one."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from textond.pipeline.batch.records import COVERAGE_FILE, MAP_SUFFIX, OVERLAY_SUFFIX, Source
from textond.pipeline.media.inputs import Input

_LONGEST_NAME = 250  # bytes: 255 on most file systems, less room for " (2)"


def _key(name: str) -> str:
    # The results may be on, or be copied to, a disk that does not tell A from a.
    return unicodedata.normalize("NFC", name).casefold()


def _occupies(name: str, is_video: bool) -> list[str]:
    return [name] if is_video else [name + MAP_SUFFIX, name + OVERLAY_SUFFIX]


def _choices(item: Input) -> Iterator[str]:
    """Names from plain to explicit: a, a.jpg, then both under more and more of the input's folders."""
    relative = item.relative
    above = item.path.parts[1 : len(item.path.parts) - len(relative.parts)]
    for depth in range(len(above) + 1):
        for name in (relative.stem, relative.name):
            if len(os.fsencode(name + OVERLAY_SUFFIX)) <= _LONGEST_NAME:
                yield "/".join([*above[len(above) - depth :], *relative.parts[:-1], name])
    yield from (f"{relative.name[:50]}-{number}" for number in count(2))


class _Taken:
    """The files, and the videos' folders, that have an owner."""

    def __init__(self) -> None:
        self._owned = {COVERAGE_FILE}
        self._folders: set[str] = set()

    def add(self, name: str, is_video: bool) -> None:
        self._owned.update(_occupies(_key(name), is_video))
        self._folders.update(_parents(_key(name)))

    def allows(self, name: str, is_video: bool) -> bool:
        wanted = _occupies(_key(name), is_video)
        return self._owned.isdisjoint(wanted + _parents(_key(name))) and self._folders.isdisjoint(wanted)


def _parents(name: str) -> list[str]:
    return [name[:index] for index, character in enumerate(name) if character == "/"]


def choose_names(inputs: Sequence[Input], earlier: Sequence[Source], folder: Path) -> dict[Path, str]:
    """The output name for each input's (absolute) path.

    An input keeps the name that it had before. No name leads to a file that is already there for
    another reason, be it an input or somebody's own mask.
    """
    taken = _Taken()
    for source in earlier:
        taken.add(source.name, source.is_video)
    names = {source.path: source.name for source in earlier}

    def is_free(name: str, item: Input) -> bool:
        return (
            taken.allows(name, item.is_video)
            and not any((folder / path).exists() for path in _occupies(name, item.is_video))
            and not any((folder / path).is_file() for path in _parents(name))
        )

    # Where two want the same name, neither gets it: the order of the arguments must not decide.
    waiting = [(item, _choices(item)) for item in inputs if item.path not in names]
    while waiting:
        wishes = [next(choices) for _, choices in waiting]
        wanted = Counter((_key(wish), item.is_video) for wish, (item, _) in zip(wishes, waiting, strict=True))
        for wish, (item, _) in zip(wishes, waiting, strict=True):
            numbered = not wish.endswith((item.path.stem, item.path.name))
            if (numbered or wanted[_key(wish), item.is_video] == 1) and is_free(wish, item):
                taken.add(wish, item.is_video)
                names[item.path] = wish
        waiting = [(item, choices) for item, choices in waiting if item.path not in names]
    return names
