"""Recovers masks of two colours from JPEG, which blurs them: each pixel takes the nearer of the two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textond.pipeline.arrays import F64, I64
from textond.pipeline.media.images import Colour
from textond.trainer.datasets.class_list import Entry
from textond.trainer.datasets.masks.pixels import Shades, colour_shades, pack_colour

ColourPair = tuple[Colour, Colour]
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)


def _distances(colours: I64, pair: ColourPair) -> F64:
    """From each colour to each of the pair, as a share of the distance between the two; shape (n, 2)."""
    rgb = colours[:, None] >> np.array([0, 8, 16]) & 255
    apart = np.linalg.norm(np.subtract(*pair))
    return np.asarray(np.linalg.norm(rgb[:, None] - np.array(pair), axis=2) / apart)


def find_two_colours(lossy: Sequence[Shades], entries: Sequence[Entry]) -> ColourPair | None:
    """The two colours that these JPEG masks were made of, if there were two and the class list allows it."""
    if not lossy or len(entries) > 2:
        return None
    listed = list(dict.fromkeys([entry.colour for entry in entries if entry.colour] + [_BLACK]))
    candidates: list[ColourPair] = [(listed[0], listed[1])] if len(listed) > 1 else []
    colours, where = np.unique(np.concatenate([mask.codes["colour"] for mask in lossy]), return_inverse=True)
    counts = np.bincount(where, np.concatenate([mask.counts for mask in lossy]))
    for pair in [*candidates, (_BLACK, _WHITE)]:
        near = _distances(colours, pair) < 0.25
        rarer, between = (counts @ near).min(), counts[~near.any(axis=1)]
        # Blur spreads over many shades, whereas a third class would pile up on one.
        if between.sum() < rarer and between.max(initial=0) <= max(between.sum() / 4, rarer / 50):
            return pair
    return None


def snapped(shades: Shades, pair: ColourPair) -> Shades:
    """The shades, each changed to the nearer of the pair."""
    nearer = _distances(shades.codes["colour"], pair).argmin(axis=1)
    opaque = np.array([pack_colour(colour) for colour in pair])[nearer] | 0xFF << 24
    return replace(shades, codes=colour_shades(opaque, shades.counts).codes)
