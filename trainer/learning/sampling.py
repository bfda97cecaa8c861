"""Reading coarse maps at the pixels that training has drawn."""

import numpy as np

from textond.pipeline.arrays import F32, I32
from textond.pipeline.jit.interpolation import bilinear, neighbours
from textond.pipeline.jit.kernel_cache import kernel


@kernel
def sample_maps(maps: F32, pixels: I32, shape: tuple[int, ...], corners: bool) -> F32:
    """(pixels, channels), from (channels, rows, columns) maps that cover a picture of `shape`."""
    channels, rows, columns = maps.shape
    out = np.empty((len(pixels), channels), np.float32)
    for sample in range(len(pixels)):
        between_rows = neighbours(pixels[sample, 0], shape[0], rows, corners)
        between_columns = neighbours(pixels[sample, 1], shape[1], columns, corners)
        for channel in range(channels):
            out[sample, channel] = bilinear(maps[channel], between_rows, between_columns)
    return out


def sample_grid(grid: F32, pixels: I32, shape: tuple[int, ...]) -> F32:
    """(pixels, channels), from a (rows, columns, channels) grid of equal cells."""
    return sample_maps(grid.transpose(2, 0, 1), pixels, shape, False)
