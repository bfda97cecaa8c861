"""Labelled pictures in memory at working size, and what they say about how to train."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, F64, I32, I64, U8
from textond.pipeline.frame import resize_labels, resize_picture, working_shape
from textond.pipeline.jit.kernel_cache import kernel
from textond.trainer.datasets import Sample

# Thumbnails are enlarged to this: the filters and the grid would swallow their details.
SMALLEST_WORKING_SIZE = 192
_SAME_VIEW = 0.25  # correlation of fine detail; unrelated photographs stay under 0.15


@dataclass(frozen=True)
class Picture:
    bgr: U8
    labels: U8

    @cached_property
    def pixels(self) -> I64:
        """The number of pixels with each of the 256 label values."""
        return np.bincount(self.labels.ravel(), minlength=256)


def choose_working_size(samples: list[Sample], cap: int) -> int:
    typical = int(np.median([max(sample.size) for sample in samples]))
    return min(max(typical, SMALLEST_WORKING_SIZE), cap)


def load_pictures(
    samples: list[Sample], working_size: int, threads: Executor, tick: Callable[[], object]
) -> list[Picture]:
    """The samples that have any labelled pixel at working size."""

    def load(sample: Sample) -> Picture:
        bgr, labels = sample.load()
        shape = working_shape(bgr.shape[0], bgr.shape[1], working_size)
        tick()
        return Picture(resize_picture(bgr, *shape), resize_labels(labels, *shape))

    return [picture for picture in threads.map(load, samples) if picture.pixels[:-1].any()]


def class_weights(pictures: Iterable[Picture], classes: int, balance: float) -> F64:
    """For each of the 256 label values, how much a pixel counts: frequency ** -balance, or nothing."""
    pixels = np.sum([picture.pixels[:classes] for picture in pictures], axis=0)
    weights = np.zeros(256)
    weights[:classes] = np.where(pixels > 0, (np.maximum(pixels, 1) / pixels.sum()) ** -balance, 0)
    return weights


def draw_pictures(
    pictures: list[Picture], weights: F64, count: int, rng: np.random.Generator
) -> list[Picture]:
    """`count` pictures in random order, each as often as its weighted pixels deserve."""
    mass = np.cumsum([picture.pixels @ weights for picture in pictures])
    chosen = np.searchsorted(mass, (np.arange(count) + rng.random()) / count * mass[-1])
    return [pictures[index] for index in rng.permutation(chosen)]


@kernel
def draw_pixels(labels: U8, weights: F64, chances: F64) -> tuple[I32, U8]:
    """One labelled pixel from each of len(chances) strips of equal weight: (row, column) pairs and labels.

    Pixels, not cells, so that a stroke thinner than a cell is seen. None, if nothing is labelled.
    """
    height, width = labels.shape
    rows = np.zeros(height)
    for y in range(height):
        mass = 0.0
        for x in range(width):
            mass += weights[labels[y, x]]
        rows[y] = mass
    overall = rows.sum()
    count = len(chances) if overall > 0 else 0
    places, drawn = np.zeros((count, 2), np.int32), np.zeros(count, np.uint8)
    y, above = 0, 0.0
    for index in range(count):
        target = (index + chances[index]) / count * overall * (1 - 1e-9)
        while above + rows[y] <= target:
            above += rows[y]
            y += 1
        for x in range(width):
            if weights[labels[y, x]] > 0:
                places[index, 0], places[index, 1], drawn[index] = y, x, labels[y, x]
                target -= weights[labels[y, x]]
                if target < above:
                    break
    return places, drawn


def count_views(pictures: list[Picture], enough: int) -> int:
    """How many different views the pictures show, up to `enough`. A fixed camera's frames are one."""
    views: list[F32] = []
    for picture in pictures:
        grey = cv2.cvtColor(resize_picture(picture.bgr, 72, 96), cv2.COLOR_BGR2GRAY).astype(np.float32)
        detail = grey - cv2.GaussianBlur(grey, (0, 0), 1.5)
        # Squashed, so that a few strong edges do not decide and the lighting does not matter.
        view = cast(F32, np.tanh(detail / 4).ravel())
        view /= np.linalg.norm(view) + 1e-6
        if all(view @ other < _SAME_VIEW for other in views):
            views.append(view)
        if len(views) == enough:
            break
    return len(views)
