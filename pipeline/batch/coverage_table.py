"""The table of how much of each frame and zone each class covers."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from textond.pipeline.batch.records import ArchiveOptions
from textond.pipeline.batch.series import Observation

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_PLAIN_TEXT = re.compile(
    r"""\s*[-=+@].* | ['\t\r].* | true | false
    | (?=.*\d) (?: [-\d\s.,:/%$()+e] | [ap]m
               | (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6} ){1,40}""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ADDED = {"time": "capture", "margin": "shares", "reason": "unfamiliar"}  # with what tells each from a class


def as_text(name: str) -> str:
    """A name as a cell that a spreadsheet leaves as text."""
    return "'" + name if _NOT_PLAIN_TEXT.fullmatch(name) else name


def write_coverage(
    file: BinaryIO,
    classes: Sequence[str],
    rules: Sequence[str],
    options: ArchiveOptions,
    observations: Iterable[Observation],
) -> None:
    """A row for each frame, with an empty zone, and one more for each of its zones."""
    areas = ["", *map(as_text, options.zones)]
    # Excel needs the byte order mark to read UTF-8.
    text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
    # Quoted, or a spreadsheet that splits at semicolons could find a formula inside a name.
    table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    first, last = ["file", "frame", "seconds", "zone"], ["unknown", "novelty", "labels"]
    names = [f"{name} (class)" if name in first + last else as_text(name) for name in classes]
    # Programs rely on the places and headings of the columns above, so further ones go last and give way.
    added = [f"{heading} ({of})" if heading in names else heading for heading, of in _ADDED.items()]
    added += [as_text(f"{name} (rule)") for name in rules]
    table.writerow(first + names + last + added)
    for each in observations:
        frame = each.frame
        seconds = "" if frame.seconds is None else round(frame.seconds, 3)
        start = [as_text(each.source.shown), frame.number, seconds]
        middle = [round(frame.novelty, 2), as_text(frame.labels), each.time]
        rows = frame.share_rows(len(classes)).astype(float).round(6).tolist()
        margins = frame.area_margins(len(options.zones)).tolist()
        if withheld := options.withholds(frame):  # as in the daemon: no shares, since zeros would be read
            margins[1:] = [1.0] * len(options.zones)
            rows[1:] = [[*[""] * len(classes), 1.0]] * len(options.zones)
        end = [frame.reason if withheld else "", *each.states]
        table.writerows(
            [*start, area, *row, *middle, "" if math.isnan(margin) else round(margin, 4), *end]
            for area, row, margin in zip(areas, rows, margins, strict=True)
        )
    text.detach()
