"""Class lists: classes.txt, CVAT's labelmap.txt and Roboflow's _classes.csv."""

import colorsys
import csv
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textond.pipeline.arrays import MAX_CLASSES, NO_LABEL
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import Colour
from textond.trainer.datasets.files import File, fold
from textond.trainer.datasets.findings import Findings

# Where a data set has several of these, the one that says most comes first.
LIST_NAMES = ("labelmap.txt", "_classes.csv", "classes.txt", "class_names.txt", "labels.txt")
IGNORED_NAMES = frozenset({"void", "__ignore__"})
BACKGROUND_NAMES = frozenset({"background", "_background_", "__background__"})

_COLOURED = re.compile(r"(?P<name>.+?) ?: ?(\d{1,3}) ?[,; ] ?(\d{1,3}) ?[,; ] ?(\d{1,3}) ?(?::.*)?")
_VALUE_HEADING = re.compile(r"pixel[ _-]?value|value|id", re.IGNORECASE)
_NAME_HEADING = re.compile(r"(?:class(?:es)?|labels|(?:class[ _-]?)?names?):?", re.IGNORECASE)
_NUMBERED = re.compile(r"(\d{1,5}) ?[ ,:;=] ?(\S.*)")


@dataclass(frozen=True)
class Entry:
    """One line of a class list."""

    name: str
    value: int  # in index masks
    colour: Colour | None = None


def tidy(name: str) -> str:
    """A name without the invisible differences that typing and pasting leave."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\u200b", "").replace("\ufeff", "").split())


def class_key(name: str) -> str:
    """Names with the same key are one class."""
    key = fold(tidy(name))
    return "background" if key in BACKGROUND_NAMES else key


def numbered(names: Iterable[str]) -> list[Entry]:
    return [Entry(name, value) for value, name in enumerate(names)]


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


def find_class_list(files: Sequence[File], findings: Findings) -> tuple[str, list[Entry]] | None:
    """The name and the entries of the data set's class list, if it has one."""
    for list_name in LIST_NAMES:
        if candidates := [file for file in files if file.folded.name == list_name]:
            break
    else:
        return None
    lists = findings.attempt(lambda file: (file.name, _parse(file)), candidates, lambda file: file.name)
    if not lists:
        raise InputError(findings.problems.pop())
    first_name, first = lists[0]
    findings.problems += [
        f"{name}: differs from {first_name}; a data set needs one class list"
        for name, entries in lists
        if entries != first
    ]
    return lists[0]


def _parse(file: File) -> list[Entry]:
    lines = list(enumerate(re.split(r"\r*\n|\r", file.text()), 1))
    if file.folded.suffix == ".csv":
        entries = _parse_table(lines)
    else:
        lines = [(number, tidy(line)) for number, line in lines if not tidy(line).startswith("#")]
        filled = [(number, line) for number, line in lines if line]
        if file.folded.name == "labelmap.txt" or any(_COLOURED.fullmatch(line) for _, line in filled):
            entries = [_parse_coloured(number, line, value) for value, (number, line) in enumerate(filled)]
        else:
            entries = _parse_names(lines)
    if not entries:
        raise InputError("lists no classes")
    _refuse_clashes(entries)
    return entries


def _parse_names(lines: list[tuple[int, str]]) -> list[Entry]:
    names = [line for _, line in lines if line]
    matches = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    # "30 zone" and "50 zone" are names, but a list that counts from 0 or 1 gives values.
    if matches and len(matches) == len(names) and min(int(match[1]) for match in matches) <= 1:
        return [Entry(match[2], int(match[1])) for match in matches]
    for number, line in lines[: len(names)]:
        if not line or (number == 1 and _NAME_HEADING.fullmatch(line)):
            raise InputError(
                f"line {number} is {'a heading' if line else 'empty'}, so the mask values of the later lines "
                "are in doubt; remove it, or write 'void' there to keep its value unused"
            )
    return numbered(names)


def _parse_coloured(number: int, line: str, value: int) -> Entry:
    match = _COLOURED.fullmatch(line)
    if not match or max(map(int, match.groups()[1:])) > 255:
        raise InputError(f"line {number} is {line!r}; expected name:R,G,B:: with numbers from 0 to 255")
    return Entry(match["name"], value, (int(match[2]), int(match[3]), int(match[4])))


def _parse_table(lines: list[tuple[int, str]]) -> list[Entry]:
    # Spreadsheets separate by comma, semicolon or tab, depending on the country.
    delimiter = max(",;\t", key=lambda mark: sum(mark in line for _, line in lines))
    table = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(table.line_num, [tidy(cell) for cell in row]) for row in table if any(map(tidy, row))]
    except csv.Error as error:
        raise InputError(f"line {table.line_num}: {error}") from None
    value_column, name_column = 0, 1
    for index, (_, row) in enumerate(rows):
        values = [column for column, cell in enumerate(row) if _VALUE_HEADING.fullmatch(cell)]
        names = [column for column, cell in enumerate(row) if _NAME_HEADING.fullmatch(cell)]
        if values and names:
            value_column, name_column, rows = values[0], names[0], rows[index + 1 :]
            break
    entries = []
    for number, row in rows:
        cells = dict(enumerate(row))
        value = re.fullmatch(r"(\d{1,5})(?:[.,]0+)?", cells.get(value_column, ""))
        if not value or not cells.get(name_column):
            raise InputError(
                f"line {number} is {row}; expected the columns 'Pixel Value' (a number) and 'Class'"
            )
        entries.append(Entry(cells[name_column], int(value[1])))
    return sorted(entries, key=lambda entry: entry.value)


def _refuse_clashes(entries: Sequence[Entry]) -> None:
    owners: dict[int | Colour, str] = {}
    for entry in entries:
        for kind, code in (("value", entry.value), ("colour", entry.colour)):
            if code is not None and class_key(owners.setdefault(code, entry.name)) != class_key(entry.name):
                raise InputError(f"{owners[code]!r} and {entry.name!r} have the same {kind}, {code}")
