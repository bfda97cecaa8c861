"""Reads the files that list classes: names by line, names with colours, and tables."""

import csv
import re
from collections.abc import Sequence

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import Colour
from textond.trainer.datasets.class_list import ClassList, Entry, class_key, hex_colour, numbered, tidy
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings

# Where a data set has several of these, the first is read.
_LIST_NAMES = (
    r"labelmap\.txt",
    r"_classes\.csv",
    r"classes\.txt",
    r"class_names\.txt",
    r"labels\.txt",
    r".*class_dict.*\.csv",
    r"label_colou?rs\.txt",
    r"classes\.csv",
    r".+\.names",
)

_RGB = r"(?P<r>\d{1,3}) ?[,; ] ?(?P<g>\d{1,3}) ?[,; ] ?(?P<b>\d{1,3})"
_NAME_THEN_COLOUR = re.compile(rf"(?P<name>.+?) ?: ?{_RGB} ?(?::.*)?")
_COLOUR_THEN_NAME = re.compile(rf"{_RGB}[,; ] ?(?P<name>\S.*)")
_NUMBERED = re.compile(r"(\d{1,5}) ?[ ,:;=] ?(\S.*)")
_SHARE = re.compile(r" # [\d.e-]+%$")  # left on a line that was pasted from our listing of mask values
_NAME_HEADING = re.compile(r"(?:class(?:es)?|labels|(?:class[ _-]?)?names?):?", re.IGNORECASE)
_HEADINGS = {
    "name": re.compile(rf"{_NAME_HEADING.pattern}|label(?:[ _-]?names?)?|category", re.IGNORECASE),
    "value": re.compile(r"pixel[ _-]?value|value|id", re.IGNORECASE),
    "r": re.compile(r"r|red", re.IGNORECASE),
    "g": re.compile(r"g|green", re.IGNORECASE),
    "b": re.compile(r"b|blue", re.IGNORECASE),
    "hex": re.compile(r"hex", re.IGNORECASE),
}

Lines = list[tuple[int, str]]  # with their numbers in the file


def find_class_list(
    files: Sequence[File], findings: Findings, *, colours_identify: bool = True
) -> ClassList | None:
    """The data set's class list, if it has one. Unless `colours_identify`, two classes may share a colour."""
    texts = [file for file in files if file.folded.suffix in {".txt", ".csv", ".names"}]
    for pattern in _LIST_NAMES:
        if candidates := [file for file in texts if re.fullmatch(pattern, file.folded.name)]:
            break
    else:
        return None
    lists = findings.attempt(lambda file: _parse(file, colours_identify), candidates, lambda file: file.name)
    if not lists:
        raise InputError(findings.problems.pop())
    findings.problems += [
        f"{other.source}: differs from {lists[0].source}; a data set needs one class list"
        for other in lists
        if other.entries != lists[0].entries
    ]
    return lists[0]


def _parse(file: File, colours_identify: bool) -> ClassList:
    lines = list(enumerate(re.split(r"\r*\n|\r", file.text()), 1))
    if file.folded.suffix == ".csv":
        entries, states_values = _parse_table(lines)
    else:
        entries, states_values = _parse_text(lines, needs_colours=file.folded.name == "labelmap.txt")
    if not entries:
        raise InputError("lists no classes")
    _refuse_clashes("value", [(entry.value, entry.name) for entry in entries])
    if colours_identify:
        _refuse_clashes("colour", [(entry.colour, entry.name) for entry in entries if entry.colour])
    return ClassList(file.name, entries, states_values)


def _parse_text(lines: Lines, needs_colours: bool) -> tuple[list[Entry], bool]:
    """The entries, and whether the lines state their values."""
    lines = [(number, _SHARE.sub("", tidy(line))) for number, line in lines if not tidy(line).startswith("#")]
    filled = [(number, line) for number, line in lines if line]
    if needs_colours or any(_NAME_THEN_COLOUR.fullmatch(line) for _, line in filled):
        return _parse_coloured(filled, _NAME_THEN_COLOUR, "name:R,G,B::"), False
    if any(_COLOUR_THEN_NAME.fullmatch(line) for _, line in filled):
        return _parse_coloured(filled, _COLOUR_THEN_NAME, "R G B name"), False

    matches = [match for _, line in filled if (match := _NUMBERED.fullmatch(line))]
    # "30 zone" and "50 zone" are names, but a list that counts from 0 or 1 gives values.
    if matches and len(matches) == len(filled) and min(int(match[1]) for match in matches) <= 1:
        return [Entry(match[2], int(match[1])) for match in matches], True
    for number, line in lines[: len(filled)]:
        if not line or (number == 1 and _NAME_HEADING.fullmatch(line)):
            raise InputError(
                f"line {number} is {'a heading' if line else 'empty'}, so the mask values of the later lines "
                "are in doubt; remove it, or write 'void' there to keep its value unused"
            )
    return numbered(line for _, line in filled), False


def _parse_coloured(lines: Lines, pattern: re.Pattern[str], form: str) -> list[Entry]:
    entries = []
    for value, (number, line) in enumerate(lines):
        match = pattern.fullmatch(line)
        if not match or not (colour := _colour(match.groupdict())):
            raise InputError(f"line {number} is {line!r}; expected {form} with numbers from 0 to 255")
        entries.append(Entry(match["name"], value, colour))
    return entries


def _whole_number(text: str) -> int | None:
    match = re.fullmatch(r"(\d{1,5})(?:[.,]0+)?", text)  # a spreadsheet may have added decimals
    return int(match[1]) if match else None


def _colour(cells: dict[str, str]) -> Colour | None:
    red, green, blue = (_whole_number(cells.get(channel, "")) for channel in "rgb")
    if red is None or green is None or blue is None or max(red, green, blue) > 255:
        return hex_colour(cells.get("hex"))
    return red, green, blue


def _parse_table(lines: Lines) -> tuple[list[Entry], bool]:
    """The entries, and whether a column states their values."""
    # Spreadsheets separate by comma, semicolon or tab, depending on the country.
    delimiter = max(",;\t", key=lambda mark: sum(mark in line for _, line in lines))
    table = csv.reader((f"{line}\n" for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(table.line_num, [tidy(cell) for cell in row]) for row in table if any(map(tidy, row))]
    except csv.Error as error:
        raise InputError(f"line {table.line_num}: {error}") from None
    columns, first_row = _find_columns([row for _, row in rows])
    entries = []
    for place, (number, row) in enumerate(rows[first_row:]):
        cells = {role: row[column] for role, column in columns.items() if column < len(row)}
        value = _whole_number(cells.get("value", "")) if "value" in columns else place
        colour = _colour(cells)
        if value is None or not cells.get("name") or not (colour or "value" in columns):
            raise InputError(
                f"line {number} is {row}; expected the columns 'Pixel Value' (a number) and 'Class', "
                "or 'name', 'r', 'g' and 'b' (numbers from 0 to 255)"
            )
        entries.append(Entry(cells["name"], value, colour))
    return sorted(entries, key=lambda entry: entry.value), "value" in columns


def _find_columns(rows: Sequence[Sequence[str]]) -> tuple[dict[str, int], int]:
    """Which column holds what, and the index of the first row of classes."""
    for index, row in enumerate(rows):
        columns: dict[str, int] = {}
        for column, cell in enumerate(row):
            for role, heading in _HEADINGS.items():
                if heading.fullmatch(cell):
                    columns.setdefault(role, column)
        if "name" in columns and (columns.keys() & {"value", "hex"} or columns.keys() >= set("rgb")):
            return columns, index + 1
    if rows and _colour(dict(zip("rgb", rows[0][1:], strict=False))):
        return {"name": 0, "r": 1, "g": 2, "b": 3}, 0
    return {"value": 0, "name": 1}, 0


def _refuse_clashes(kind: str, codes: Sequence[tuple[object, str]]) -> None:
    owners: dict[object, str] = {}
    for code, name in codes:
        if class_key(owners.setdefault(code, name)) != class_key(name):
            raise InputError(f"{owners[code]!r} and {name!r} have the same {kind}, {code}")
