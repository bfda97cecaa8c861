"""Which class each mask value stands for. Decided once, over the whole data set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from textond.pipeline.arrays import I64, NO_LABEL
from textond.trainer.datasets.class_list import Classes, Entry, class_key, voc_colour
from textond.trainer.datasets.findings import some
from textond.trainer.datasets.masks.pixels import ABSENT, Aspect, Shades, pack_colour, unpack_colour

STRAY = -1


@dataclass(frozen=True)
class Meaning:
    """One way to read the masks of a data set."""

    aspect: Aspect
    table: dict[int, int]  # code -> class id, or NO_LABEL
    description: str
    background: int = NO_LABEL  # the one class that a transparent pixel can have
    by_value: bool = False  # the codes are the class list's values

    def classes_of(self, shades: Shades) -> I64:
        """A class id, NO_LABEL or STRAY for each shade."""
        ids = np.array([self.table.get(code, STRAY) for code in shades.codes[self.aspect].tolist()])
        return np.where(shades.transparent, self.background, ids)

    def stray_pixels(self, shades: Shades) -> int:
        """How many pixels have a value that no class has."""
        return int(shades.counts[self.classes_of(shades) == STRAY].sum())

    def describe_strays(self, shades: Shades) -> str:
        """The values that no class has, commonest first, with their share of the mask."""
        strays = np.flatnonzero(self.classes_of(shades) == STRAY)
        total = shades.counts.sum()
        described = []
        for shade in strays[np.argsort(-shades.counts[strays], kind="stable")]:
            colour, index = int(shades.codes["colour"][shade]), int(shades.codes["index"][shade])
            as_colour = colour != ABSENT and (self.aspect == "colour" or index == ABSENT)
            described.append(
                f"{unpack_colour(colour) if as_colour else index} ({share(shades.counts[shade], total)})"
            )
        return (
            f"{share(shades.counts[strays].sum(), total)} of its pixels have no class: {some(described, 6)}"
        )


def pixels_by_code(masks: Sequence[Shades], aspect: Aspect) -> Counter[int]:
    """How many opaque pixels of all the masks have each code."""
    pixels: Counter[int] = Counter()
    for mask in masks:
        opaque = ~mask.transparent
        for code, count in zip(
            mask.codes[aspect][opaque].tolist(), mask.counts[opaque].tolist(), strict=True
        ):
            pixels[code] += count
    return pixels


def share(part: int, whole: int) -> str:
    """A percentage with three significant digits."""
    return f"{100 * part / whole:.3g}%"


def is_black_and_white(masks: Sequence[Shades]) -> bool:
    """Whether the masks are 0/255 pictures, perhaps with blurred edges, and not 0, 1 and "unlabelled"."""
    grey = np.concatenate([mask.codes["grey"][~mask.transparent] for mask in masks])
    counts = np.concatenate([mask.counts[~mask.transparent] for mask in masks])
    ones, whites = counts[grey == 1].sum(), counts[grey == 255].sum()
    between = counts[(grey > 1) & (grey < 255)].sum()
    # Blur leaves all the greys, so 1 is no commoner than the others together.
    return bool(
        whites > 0 and ABSENT not in grey and ones <= between and between < whites + counts[grey == 0].sum()
    )


def choose_meaning(masks: Sequence[Shades], entries: Sequence[Entry], classes: Classes) -> Meaning:
    """Of the ways to read the masks, the first that leaves the fewest pixels unexplained."""
    by_value = {NO_LABEL: NO_LABEL} | {entry.value: classes.id_of(entry.name) for entry in entries}
    text = "Mask values are the class list's values (line numbers, from 0); 255 is unlabelled."
    candidates = [
        Meaning("grey", by_value, text, by_value=True),
        Meaning("index", by_value, text, by_value=True),
    ]

    if len(entries) == 2 and [entry.value for entry in entries] == [0, 1] and is_black_and_white(masks):
        black, white = (entry.name for entry in entries)
        text = (
            f"The masks are black and white: 0 is {black!r} and 255 is {white!r}, not unlabelled. "
            "To swap them, swap the two lines of the class list."
        )
        candidates = [Meaning("grey", {0: classes.id_of(black), 255: classes.id_of(white)}, text)]

    # Black is where nobody painted, and the cream colour is VOC's "unlabelled", unless a class has them.
    unmarked = {pack_colour((0, 0, 0)): NO_LABEL, pack_colour(voc_colour(NO_LABEL)): NO_LABEL}
    by_colour = {
        pack_colour(entry.colour or voc_colour(entry.value)): classes.id_of(entry.name) for entry in entries
    }
    if any(entry.colour for entry in entries):
        black_is = "" if 0 in by_colour else " Black is not listed, so it is unlabelled."
        text = f"Mask colours are matched to the colours in the class list.{black_is}"
        candidates.insert(0, Meaning("colour", unmarked | by_colour, text))
    else:
        text = (
            "The class list gives no colours, so its lines are taken to have Pascal VOC's (black, dark red, "
            "dark green, ...). To give others, write a labelmap.txt with lines such as sky:0,128,255::"
        )
        candidates.append(Meaning("colour", unmarked | by_colour, text))

    best = min(candidates, key=lambda meaning: sum(map(meaning.stray_pixels, masks)))
    if any(class_key(entry.name) == "background" for entry in entries):
        return replace(best, background=classes.id_of("background"))
    return best
