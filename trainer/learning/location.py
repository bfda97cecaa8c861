"""Where each class usually is: the paper's table for many views, and a stricter one for a fixed camera."""

from collections.abc import Sequence

import cv2
import numpy as np

from textond.pipeline.arrays import F32
from textond.pipeline.frame import resize_labels
from textond.pipeline.model.schema import Location, Term
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.pictures import Picture

SIDE = 16  # of the paper's table
_FINE = 4  # samples along each side of an entry
_PRIOR = 1.0  # the paper's alpha, in pictures

FIXED_SHAPE = (96, 128)
_STEADY = 0.85  # of a fixed class's pixels in one picture, the share that have the class in another
_OUT_OF_PLACE = -2.5  # mild, so that a fixture that is moved after all is still seen for what it is


class LocationLearner:
    """The location potential of TextonBoost's eq. 7."""

    kind = "location"

    def learn(self, lesson: Lesson, share: float, earlier: Sequence[Term]) -> Location:
        """The table before its power w, which is the term's weight."""
        counts = _counts(lesson.pictures, lesson.classes, (SIDE * _FINE, SIDE * _FINE))
        counts = counts.reshape(SIDE, _FINE, SIDE, _FINE, -1).mean(axis=(1, 3))
        table = np.log((counts + _PRIOR) / (counts.sum(axis=2, keepdims=True) + _PRIOR))
        return Location(weight=1.0, table=table.astype(np.float32))


class FixtureLearner:
    """For a fixed camera: a class that never moves, such as the sky or a post, is unlikely anywhere else.

    No class is ever favoured, and one that comes and goes is left alone. So snow or a car can be anywhere.
    """

    kind = "location"

    def learn(self, lesson: Lesson, share: float, earlier: Sequence[Term]) -> Location:
        counts = _counts(lesson.pictures, lesson.classes, FIXED_SHAPE)
        seen = counts.sum(axis=2, keepdims=True)
        others = np.where(seen > 1, (counts - 1) / np.maximum(seen - 1, 1), 0)  # agreeing, for each pixel
        steadiness = (counts * others).sum(axis=(0, 1)) / np.maximum(counts.sum(axis=(0, 1)), 1)
        table = np.zeros_like(counts)
        for label in np.flatnonzero(steadiness >= _STEADY):
            # The teacher errs now and then, and a mast sways.
            there = counts[..., label] > 0.15 * seen[..., 0]
            near = cv2.dilate(there.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
            table[~near & (seen[..., 0] >= len(lesson.pictures) / 2), label] = _OUT_OF_PLACE
        return Location(weight=1.0, table=table)


def _counts(pictures: Sequence[Picture], classes: int, shape: tuple[int, int]) -> F32:
    """(*shape, classes): in how many pictures each place has each class."""
    counts = np.zeros((*shape, 256), np.float32)
    rows, columns = np.indices(shape)
    for picture in pictures:
        counts[rows, columns, resize_labels(picture.labels, *shape)] += 1
    return counts[..., :classes].copy()
