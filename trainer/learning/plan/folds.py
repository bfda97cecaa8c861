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
    # Groups are dealt in the order of their class shares, so that a class's pictures go to different folds.
    pixels = np.array([picture.pixels[:-1] for picture in pictures])
    rarity = 1 / np.maximum(pixels.sum(axis=0), 1)
    groups.sort(key=lambda group: (-len(group), -(pixels[group].sum(axis=0) * rarity).max()))
    folds, sizes = [0] * len(pictures), np.zeros(min(FOLDS, len(groups)))
    for group in groups:
        fold = int(sizes.argmin())
        sizes[fold] += len(group)
        for index in group:
            folds[index] = fold
    return folds
