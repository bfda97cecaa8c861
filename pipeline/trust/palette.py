"""How far a frame's colours are from those of the nearest training picture."""

import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.frame import Frame
from textond.pipeline.jit.interpolation import bracket
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.model.schema import PALETTE_SIDE


def palette(frame: Frame) -> U8:
    """The square roots of a colour histogram's shares, in 255ths."""
    return _palette(frame.shrunk(8).reshape(-1, 3))


@kernel
def _palette(colours: U8) -> U8:
    # Each colour is spread over its eight nearest bins, so that a slight change of light moves little.
    shares = np.zeros((PALETTE_SIDE, PALETTE_SIDE, PALETTE_SIDE), np.float32)
    scale = (PALETTE_SIDE - 1) / 255
    for index in range(0, len(colours), 3):
        b0, b1, blue = bracket(colours[index, 0] * scale, PALETTE_SIDE)
        g0, g1, green = bracket(colours[index, 1] * scale, PALETTE_SIDE)
        r0, r1, red = bracket(colours[index, 2] * scale, PALETTE_SIDE)
        for b, by_blue in ((b0, np.float32(1) - blue), (b1, blue)):
            for g, by_green in ((g0, np.float32(1) - green), (g1, green)):
                shares[b, g, r0] += by_blue * by_green * (np.float32(1) - red)
                shares[b, g, r1] += by_blue * by_green * red
    roots: U8 = (np.sqrt(shares.ravel() / shares.sum()) * np.float32(255) + np.float32(0.5)).astype(np.uint8)
    return roots


@kernel
def distance_to_nearest(own: U8, others: U8) -> float:
    """The Hellinger distance to the nearest of some palettes: 0 for the same, 1 for no colour in common."""
    nearest = 2 * 255**2
    for other in others:
        squared = 0
        for index in range(len(own)):
            squared += (np.int32(own[index]) - np.int32(other[index])) ** 2  # type: ignore[assignment]
        nearest = min(nearest, squared)
    return float(np.sqrt(nearest / 2) / 255)
