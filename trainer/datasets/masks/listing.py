"""Writes the class list that some masks lack, for the user to paste and fill in."""

from collections import Counter
from collections.abc import Sequence

from textond.pipeline.arrays import NO_LABEL
from textond.trainer.datasets.masks.meaning import pixels_by_code, share
from textond.trainer.datasets.masks.pixels import ABSENT, Shades, unpack_colour

_MOST_LINES = 64
_LARGEST_DENSE_ID = 63  # above it, values are greys chosen to be seen, and white is one of them


def draft_class_list(masks: Sequence[Shades]) -> str:
    """The request for a class list, with a line for each colour or value of the masks."""
    values = pixels_by_code(masks, "grey")
    in_colour = ABSENT in values
    pixels: Counter[int] = pixels_by_code(masks, "colour") if in_colour else values
    shown = [code for code, _ in pixels.most_common(_MOST_LINES) if code >= 0]
    if in_colour:
        lines = {code: "colour_{0}_{1}_{2}:{0},{1},{2}::".format(*unpack_colour(code)) for code in shown}
    else:
        lines = {value: f"{value} class_{value}" for value in sorted({0, *shown})}
        if 0 not in pixels:
            lines[0] = "0 void"
        if NO_LABEL in lines and max(lines.keys() - {NO_LABEL}) <= _LARGEST_DENSE_ID:
            lines[NO_LABEL] = f"{NO_LABEL} void"
    listed = "".join(
        f"\n    {line}  # {share(pixels[code], pixels.total() or 1)}" for code, line in lines.items()
    )
    rest = len(pixels) - len(shown)
    return (
        f"there is no class list. The masks hold these {'colours' if in_colour else 'values'}"
        + (f" (and {rest} rarer ones, perhaps from smoothed edges)" if rest else "")
        + f". Save the lines as {'labelmap.txt' if in_colour else 'classes.txt'} in the data set, "
        f"with your own names ('void' for unlabelled):{listed}"
    )
