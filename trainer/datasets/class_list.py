"""The classes of a data set: their names, ids and colours."""

import colorsys
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textond.pipeline.arrays import MAX_CLASSES, NO_LABEL
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import Colour
from textond.trainer.datasets.files import fold

IGNORED_NAMES = frozenset({"void", "__ignore__"})
BACKGROUND_NAMES = frozenset({"background", "_background_", "__background__"})
# Control characters other than spaces, soft hyphens, and marks of direction or of zero width. The joiners
# U+200C and U+200D stay, as Persian and emoji need them.
_INVISIBLE = re.compile(
    r"(?!\s)[\0-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
)


@dataclass(frozen=True)
class Entry:
    """One line of a class list."""

    name: str
    value: int  # in index masks
    colour: Colour | None = None


@dataclass(frozen=True)
class ClassList:
    """The classes that a file lists."""

    source: str  # the file's name
    entries: Sequence[Entry]
    states_values: bool = False  # otherwise an entry's value is only its place in the list


def tidy(name: str) -> str:
    """A name without the invisible differences that typing and pasting leave."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", name)).split())


def class_key(name: str) -> str:
    """Names with the same key are one class."""
    key = fold(tidy(name))
    return "background" if key in BACKGROUND_NAMES else key


def numbered(names: Iterable[str]) -> list[Entry]:
    """Entries whose values count from 0."""
    return [Entry(name, value) for value, name in enumerate(names)]


def hex_colour(text: str | None) -> Colour | None:
    """The colour that text such as "#0080ff" gives, if it gives one."""
    if not text or not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return None
    red, green, blue = bytes.fromhex(text[1:])
    return red, green, blue


def voc_colour(value: int) -> Colour:
    """The colour that Pascal VOC, MSRC and LabelMe give a value: its bits, dealt to the channels."""
    red, green, blue = (
        sum((value >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3)) for channel in range(3)
    )
    return red, green, blue


class Classes:
    """The classes that a list defines, in its order, and the id of each name."""

    def __init__(self, entries: Sequence[Entry], *, without_background: bool = False) -> None:
        self.names: list[str] = []
        self.colours: list[Colour] = []
        self._ids = dict.fromkeys(IGNORED_NAMES | ({"background"} if without_background else set()), NO_LABEL)
        for entry in entries:
            if entry.name not in self:
                self._ids[class_key(entry.name)] = len(self.names)
                self.colours.append(entry.colour or _display_colour(len(self.names)))
                self.names.append(entry.name)
        if len(self.names) > MAX_CLASSES:
            raise InputError(f"there are {len(self.names)} classes, and the limit is {MAX_CLASSES}")

    def __contains__(self, name: str) -> bool:
        return class_key(name) in self._ids

    def id_of(self, name: str) -> int:
        """The class's id, or 255 for a name such as "void"."""
        return self._ids[class_key(name)]


_DISTINCT = (
    "4e9af1 3cb44b e6194b ffe119 911eb4 f58231 42d4f4 f032e6 bfef45 9a6324 000075 fabed4 469990 800000"
)


def _display_colour(index: int) -> Colour:
    distinct = _DISTINCT.split()
    if index < len(distinct):
        red, green, blue = bytes.fromhex(distinct[index])
    else:  # steps of the golden ratio keep neighbouring hues apart
        shade = colorsys.hsv_to_rgb(index * 0.618034 % 1, 1 - index % 3 / 4, 1 - index % 2 / 4)
        red, green, blue = (round(255 * channel) for channel in shade)
    return red, green, blue
