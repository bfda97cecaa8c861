"""Picks varied frames from hours of unlabelled footage, holding only thumbnails of the others."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import Levels
from textond.pipeline.media.footage import Moment, list_moments
from textond.trainer.datasets import mask_files
from textond.trainer.datasets.findings import some
from textond.trainer.datasets.likeness import fingerprints, thumbnail
from textond.trainer.learning.corpus import at_working_size
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.progress import Progress, map_reported

_LOOKED_AT = 6  # moments for each that is picked
_LIGHT_WEIGHT = 2.0  # of the mean colour against the layout: the same view at dusk has something to teach


def most_varied(thumbnails: Sequence[U8], count: int, seed: int = 0) -> list[int]:
    """The indices of up to `count` pictures that stand for all, nearest to k-means centres."""
    from sklearn.cluster import KMeans

    light = _LIGHT_WEIGHT * np.mean(thumbnails, axis=(1, 2)) / 255
    rows, indices = np.unique(
        np.hstack([fingerprints(thumbnails), light]).round(3), axis=0, return_index=True
    )
    if len(rows) > count:
        distances = KMeans(count, n_init=1, max_iter=20, random_state=seed).fit_transform(rows)
        indices = indices[np.unique(distances.argmin(axis=0))]
    return sorted(indices.tolist())


def load_footage(
    paths: Sequence[Path],
    options: Options,
    threads: Executor,
    progress: Progress,
    levels: Levels | None = None,
) -> tuple[list[Picture], list[str]]:
    """Up to `footage_frames` unlabelled pictures, and a message for each file that could not be read."""
    errors: list[str] = []
    masks = {path.resolve() for path in mask_files(paths)}
    moments = list_moments(paths, _LOOKED_AT * options.footage_frames, errors.append)
    moments = [moment for moment in moments if moment.path.resolve() not in masks]

    def glance(moment: Moment) -> U8 | str:
        try:
            return thumbnail(moment.read(160, levels))
        except InputError as error:
            return str(error)

    glances = map_reported(progress, "Looking", threads, glance, moments)
    errors += [each for each in glances if isinstance(each, str)]
    readable = {
        moment: each for moment, each in zip(moments, glances, strict=True) if not isinstance(each, str)
    }
    if not readable:
        cause = f": {some(errors)}" if errors else ""
        raise InputError(
            f"--footage: no picture or video can be read in {some([str(p) for p in paths])}{cause}"
        )
    moments = list(readable)
    picked = [
        moments[index] for index in most_varied(list(readable.values()), options.footage_frames, options.seed)
    ]

    def load(moment: Moment) -> Picture:
        return at_working_size(moment.read(2 * options.working_size, levels), None, options)

    return map_reported(progress, "Frames", threads, load, picked), errors
