"""Which pictures to leave out together in a cross-validation."""

from collections.abc import Mapping

import numpy as np

from textond.trainer.datasets.given_splits import original_of
from textond.trainer.datasets.likeness import fingerprints, thumbnail
from textond.trainer.datasets.splits import alike_groups
from textond.trainer.learning.pictures import Picture

FOLDS = 4


def assign_folds(pictures: Mapping[Picture, str]) -> list[int]:
    """Each picture's fold, from 0. Near-duplicates share one, so there may be only one."""
    if len(pictures) < 2:
        return [0] * len(pictures)
    rows = fingerprints([thumbnail(picture.bgr) for picture in pictures])
    groups = alike_groups(rows, [original_of(name) for name in pictures.values()])
    # Each group goes to the emptiest fold, and among those to the one with the least of its classes.
    # A class whose pictures all share a fold could never be measured.
    pixels = np.array([picture.pixels[:-1] for picture in pictures])
    shares = pixels / np.maximum(pixels.sum(axis=0), 1)  # of each class's pixels
    groups.sort(key=lambda group: (-len(group), -shares[group].sum(axis=0).max()))
    folds, sizes = [0] * len(pictures), np.zeros(min(FOLDS, len(groups)))
    held = np.zeros((len(sizes), shares.shape[1]))
    for group in groups:
        own = shares[group].sum(axis=0)
        fold = int(np.lexsort(((held + own).max(axis=1), sizes))[0])
        sizes[fold] += len(group)
        held[fold] += own
        for index in group:
            folds[index] = fold
    return folds
