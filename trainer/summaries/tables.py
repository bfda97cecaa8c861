"""Tables for a terminal."""

from collections.abc import Iterator, Sequence
from unicodedata import combining, east_asian_width


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first column to the left, the others to the right."""
    widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        yield "  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])])


def _width(text: str) -> int:
    """In a terminal's columns, of which a Chinese character takes two."""
    return sum(2 if east_asian_width(each) in "WF" else 1 for each in text if not combining(each))
