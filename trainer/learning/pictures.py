"""Labelled pictures in memory at working size, and what they say about how to train."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, F64, I32, NO_LABEL, U8
from textond.pipeline.frame import Frame, resize_picture
from textond.pipeline.jit.kernel_cache import kernel

Item = TypeVar("Item")

_SAME_VIEW = 0.25  # correlation of fine detail; unrelated photographs stay under 0.15
_UNWEIGHTED = np.empty((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Picture:
    """A picture to learn from. `labels` are at working size; `bgr` may be larger."""

    bgr: U8
    labels: U8  # 255 where there is none
    weights: F32 | None = None  # how much each pixel's label counts; None for the user's own, which count 1

    @cached_property
    def pixels(self) -> F64:
        """The weighted number of pixels with each of the 256 label values."""
        weights = None if self.weights is None else self.weights.ravel()
        return np.bincount(self.labels.ravel(), weights, minlength=256).astype(np.float64)

    @property
    def mass(self) -> float:
        """The weighted number of labelled pixels."""
        return float(self.pixels[:NO_LABEL].sum())

    def frame(self, delta: int) -> Frame:
        """The picture as the pipeline would prepare it."""
        return Frame(resize_picture(self.bgr, *self.labels.shape), delta, self.bgr)

    def draw(self, class_weights: F64, count: int, rng: np.random.Generator) -> tuple[I32, U8]:
        """Labelled pixels, drawn by their weight and their class's: (row, column) pairs, and labels."""
        weights = _UNWEIGHTED if self.weights is None else self.weights
        return _draw_pixels(self.labels, weights, class_weights, rng.random(count))


def class_weights(pictures: Iterable[Picture], classes: int, balance: float) -> F64:
    """For each of the 256 label values, how much a pixel counts: frequency ** -balance, or nothing."""
    return weights_for(np.sum([picture.pixels[:classes] for picture in pictures], axis=0), balance)


def weights_for(pixels: F64, balance: float) -> F64:
    """As `class_weights`, from the number of pixels in each class."""
    weights = np.zeros(256)
    weights[: len(pixels)] = np.where(pixels > 0, (np.maximum(pixels, 1) / pixels.sum()) ** -balance, 0)
    return weights


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """Up to `most` of the items, spread evenly over them."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def draw_pictures(
    pictures: list[Picture], weights: F64, count: int, rng: np.random.Generator
) -> list[Picture]:
    """`count` pictures in random order, each as often as its weighted pixels deserve."""
    mass = np.cumsum([picture.pixels @ weights for picture in pictures])
    chosen = np.searchsorted(mass, (np.arange(count) + rng.random()) / count * mass[-1])
    return [pictures[index] for index in rng.permutation(chosen)]


@kernel
def _draw_pixels(labels: U8, own: F32, weights: F64, chances: F64) -> tuple[I32, U8]:
    """One labelled pixel from each of len(chances) strips of equal weight: (row, column) pairs and labels.

    Pixels, not cells, so that a stroke thinner than a cell is seen. It draws none if nothing is labelled.
    """
    height, width = labels.shape
    rows = np.zeros(height)
    for y in range(height):
        mass = 0.0
        for x in range(width):
            mass += weights[labels[y, x]] * (own[y, x] if own.size else 1.0)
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
            weight = weights[labels[y, x]] * (own[y, x] if own.size else 1.0)
            if weight > 0:
                places[index, 0], places[index, 1], drawn[index] = y, x, labels[y, x]
                target -= weight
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
