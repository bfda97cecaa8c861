"""The table of how much of each frame and zone each class covers."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from textond.pipeline.batch.work import Frame, Settings, Source
from textond.pipeline.host.atomic import replacing

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_PLAIN_TEXT = re.compile(
    r"""\s*[-=+@].* | ['\t\r].* | true | false
    | (?=.*\d) (?: [-\d\s.,:/%$()+e] | [ap]m
               | (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6} ){1,40}""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def as_text(name: str) -> str:
    return "'" + name if _NOT_PLAIN_TEXT.fullmatch(name) else name


def write_coverage(
    path: Path, classes: Sequence[str], settings: Settings, frames: Iterable[tuple[Source, Frame]]
) -> None:
    """A row for each frame, with an empty zone, and one more for each of its zones."""
    areas = ["", *map(as_text, settings.zones)]
    # Excel needs the byte order mark to read UTF-8.
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline="")
        # Quoted, or a spreadsheet that splits at semicolons could find a formula inside a name.
        table = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        first, last = ["file", "frame", "seconds", "zone"], ["unknown", "novelty", "labels"]
        names = [f"{name} (class)" if name in first + last else as_text(name) for name in classes]
        table.writerow(first + names + last)
        for source, frame in frames:
            start = [
                as_text(source.shown),
                frame.number,
                "" if frame.seconds is None else round(frame.seconds, 3),
            ]
            end = [round(frame.novelty, 2), as_text(source.output(Path(), frame.number).as_posix())]
            shares = np.frombuffer(frame.shares, np.float32).astype(float).round(6).reshape(len(areas), -1)
            rows = shares.tolist()
            if frame.novelty > settings.max_novelty:  # as in the daemon: no shares, since zeros would be read
                rows[1:] = [[*[""] * len(classes), 1.0]] * len(settings.zones)
            table.writerows([*start, area, *row, *end] for area, row in zip(areas, rows, strict=True))
        text.detach()
