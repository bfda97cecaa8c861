"""Several unsupervised segmentations of a frame, by OpenCV's watershed from different seeds."""

from typing import cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, I32, U8, Mask
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import kernel

SPACINGS = (12, 18, 28)  # pixels between seeds, for regions of about that size
FLAT_SHARES = (0.4, 0.6)  # of the picture, flattest first, whose connected areas are seeds
_LEAST_SEED = 24  # pixels


def segment_many(frame: Frame) -> I32:
    """(segmentations, height, width) region numbers; no two segmentations share one."""
    smooth = cast(U8, cv2.GaussianBlur(frame.lab(1), (0, 0), 1.0))
    edges = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).astype(np.float32)
    # Lab's bytes give lightness two and a half times the range of colour.
    strength = cast(F32, cv2.GaussianBlur(cv2.transform(edges, np.array([[1.0, 2.5, 2.5]])), (0, 0), 1.5))
    seeds = [_spaced_seeds(strength, spacing) for spacing in SPACINGS]
    seeds += [
        _flat_seeds(strength <= level, seeds[0]) for level in np.quantile(strength[::2, ::2], FLAT_SHARES)
    ]
    # The watershed gives up a picture's outermost pixels.
    bordered = cast(U8, cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REPLICATE))
    out = np.empty((len(seeds), *strength.shape), np.int32)
    first = 0
    for markers, regions in zip(seeds, out, strict=True):
        _close_ridges(cast(I32, cv2.watershed(bordered, np.pad(markers, 1))), bordered, first, regions)
        first = int(regions.max()) + 1
    return out


@kernel
def _spaced_seeds(strength: F32, spacing: int) -> I32:
    """One seed in each square, at the flattest pixel of its middle."""
    height, width = strength.shape
    rows, columns = max(1, round(height / spacing)), max(1, round(width / spacing))
    seeds = np.zeros((height, width), np.int32)
    for row in range(rows):
        top, bottom = int((row + 0.2) * height / rows), int((row + 0.8) * height / rows) + 1
        for column in range(columns):
            left, right = int((column + 0.2) * width / columns), int((column + 0.8) * width / columns) + 1
            y, x = divmod(strength[top:bottom, left:right].argmin(), right - left)
            seeds[top + y, left + x] = row * columns + column + 1
    return seeds


def _flat_seeds(flat: Mask, spaced: I32) -> I32:
    """Each large flat area is one seed. The `spaced` ones elsewhere keep it from flooding textured things."""
    count, areas, statistics, _ = cv2.connectedComponentsWithStats(flat.view(np.uint8), connectivity=4)
    large = statistics[:, cv2.CC_STAT_AREA] >= _LEAST_SEED
    large[0] = False
    seeds = np.take(((spaced.max() + np.arange(count)) * large).astype(np.int32), cast(I32, areas))
    return np.where(seeds > 0, seeds, spaced)


@kernel
def _close_ridges(basins: I32, picture: U8, first: int, out: I32) -> None:
    """Number the basins from `first`, and give each ridge pixel to the neighbour most like it."""
    for y in range(1, out.shape[0] + 1):
        for x in range(1, out.shape[1] + 1):
            basin, nearest = basins[y, x], np.int64(1 << 30)
            if basin <= 0:
                for v, u in ((y, x - 1), (y - 1, x), (y, x + 1), (y + 1, x)):
                    distance = np.int64(0)
                    for channel in range(3):
                        distance += abs(np.int64(picture[v, u, channel]) - np.int64(picture[y, x, channel]))
                    if basins[v, u] > 0 and distance < nearest:
                        basin, nearest = basins[v, u], distance
                basins[y, x] = basin = max(basin, 1)
            out[y - 1, x - 1] = first + basin - 1
