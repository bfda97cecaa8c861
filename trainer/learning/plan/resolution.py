"""The working size and the grid, from how fine the labelled shapes are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.frame import resize_labels, working_shape
from textond.trainer.datasets import Sample
from textond.trainer.evaluation.scores import Scores, confusion
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, evenly

# Thumbnails are enlarged to this: the filters and the grid would swallow their details.
SMALLEST_WORKING_SIZE = 192
_LOOKED_AT, _MOST_COARSENED = 8, 200  # pictures
_COARSE_SCALE = 5 / 6
_ENOUGH_IN_CELLS = 85.0  # the IoU that the weakest class keeps on the grid, if the working size is enough


def fit_resolution(options: Options, samples: Sequence[Sample], classes: int) -> Options:
    """The pictures' own size up to `working_size`, and on up to `finest_size` if their shapes are fine."""
    typical = max(int(np.median([max(sample.size) for sample in samples])), SMALLEST_WORKING_SIZE)
    size, finest = min(typical, options.working_size), min(typical, options.finest_size)
    if finest > size and "working_size" not in options.given:
        maps = [sample.load()[1] for sample in evenly(samples, _LOOKED_AT)]
        if surviving_iou(maps, size // options.delta, classes) < _ENOUGH_IN_CELLS:
            size = finest
    return replace(options, working_size=size)


def fit_grid(options: Options, pictures: Sequence[Picture], classes: int) -> Options:
    """Cells of twice the side, and a smaller picture for the network, if all labelled shapes are large.

    Only many views with most of their pixels labelled can show that. One camera may yet see small things.
    If they show small shapes instead, there are enough of them to learn from the `fine_textons` too.
    """
    if not options.coarsening or options.scenes == "few" or "delta" in options.given:
        return options
    maps = [picture.labels for picture in evenly(pictures, _MOST_COARSENED)]
    if np.mean([np.mean(labels != NO_LABEL) for labels in maps]) < 0.5:
        return options
    if surviving_iou(maps, options.working_size // (2 * options.delta), classes) < _ENOUGH_IN_CELLS:
        return options.fitted(textons=f"{options.textons} {options.fine_textons}".strip())
    return options.fitted(delta=2 * options.delta, network_scale=_COARSE_SCALE * options.network_scale)


def surviving_iou(maps: Sequence[U8], size: int, classes: int) -> float:
    """The weakest class's IoU with itself, once the label maps have been shrunk to `size` and enlarged again.

    Unlabelled pixels do not count, so strokes, which have no borders between classes, lose nothing.
    """
    shrunk = [
        resize_labels(labels, *working_shape(labels.shape[0], labels.shape[1], size)) for labels in maps
    ]
    pairs = zip(maps, shrunk, strict=True)
    matrix = np.sum(
        [confusion(full, resize_labels(small, *full.shape), classes) for full, small in pairs], axis=0
    )
    return float(np.nanmin([*Scores(matrix).iou, 100.0]))
