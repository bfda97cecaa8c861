"""Whether the first line of a class list is mask value 0 or 1. A wrong answer shifts every class."""

import re
from collections.abc import Sequence
from dataclasses import replace

from textond.pipeline.arrays import NO_LABEL
from textond.pipeline.errors import InputError
from textond.trainer.datasets.class_list import IGNORED_NAMES, ClassList, Entry, class_key
from textond.trainer.datasets.dataset import Reading
from textond.trainer.datasets.findings import Findings
from textond.trainer.datasets.masks.meaning import Meaning, pixels_by_code, share
from textond.trainer.datasets.masks.pixels import Shades

_ILASTIK_EXPORT = re.compile(r"_(?:Simple[ _]Segmentation|Labels)\.\w+$")  # ilastik counts from 1
_SPECKS = 0.01  # as a share of the painted pixels; less of a value may be noise


def entries_from_one(
    listed: ClassList,
    meaning: Meaning,
    masks: Sequence[Shades],
    mask_names: Sequence[str],
    reading: Reading,
    findings: Findings,
) -> list[Entry] | None:
    """The list's entries with values from 1, if the masks show that; None if `meaning`, from 0, stands.

    Raises an InputError if both are plausible.
    """
    first, last, count = listed.entries[0].name, listed.entries[-1].name, len(listed.entries)
    if listed.states_values or not meaning.by_value or class_key(first) in IGNORED_NAMES:
        return None
    pixels = pixels_by_code(masks, meaning.aspect)
    del pixels[NO_LABEL]
    strays = sum(number for value, number in pixels.items() if value not in meaning.table)
    one_beyond = 2 * pixels[count] > strays  # the value after the list's last is most of what has no class
    from_ilastik = all(map(_ILASTIK_EXPORT.search, mask_names))
    remedy = f"add a first line 'void' to {listed.source}, which makes 0 unlabelled and 1 {first!r}"

    if (one_beyond and (from_ilastik or not pixels[0])) or (
        from_ilastik and not pixels[0] and class_key(first) != "background"
    ):
        findings.notes.append(
            f"The mask values start at 1, as ilastik's do: 1 is {first!r}, and 0 and 255 are unlabelled."
        )
        return [Entry("void", 0), *(replace(entry, value=entry.value + 1) for entry in listed.entries)]
    if one_beyond:
        doubt = (
            f"the masks hold the value {count} ({share(pixels[count], pixels.total())} of their pixels), but "
            f"{listed.source} ends at {count - 1} ({last!r}), so their values seem to start at 1. "
            f"If they do, {remedy}. If they start at 0, add a last line for {count}: its name, or 'void'"
        )
        if not reading.ignore_strays or pixels[count] >= _SPECKS * (pixels.total() - pixels[0]):
            raise InputError(doubt)
        findings.notes.append(f"Check this: {doubt}.")
    elif from_ilastik:
        raise InputError(
            f"the masks are named as ilastik's, whose values start at 1. If they do, {remedy}. "
            f"If they start at 0, number the lines: '0 {first}' and so on"
        )
    elif not pixels[0] and pixels[1]:
        findings.notes.append(f"No mask holds 0 ({first!r}). If the values start at 1, {remedy}.")
    return None
