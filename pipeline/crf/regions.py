"""Consistent regions, and the CRF on their adjacency graph (Kluckner et al.). Any unary term will do."""

from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, I32, U8, U32
from textond.pipeline.crf.expansion import Graph, expand
from textond.pipeline.crf.grid import edge_weights, pair_costs_for
from textond.pipeline.crf.segmentations import segment_many
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.model.schema import Crf
from textond.pipeline.scores import IMPOSSIBLE, contenders, pad_classes, softmax
from textond.pipeline.stopwatch import Stopwatch

# A few pixels always agree with each other. So each region's entropy is taken as if it
# also had this many pixels that are undecided.
UNDECIDED_PIXELS = 30.0
_SWEEPS = 2


class Partition(NamedTuple):
    """A frame divided into regions, with the mean class distribution of each."""

    regions: I32  # (height, width): each pixel's region
    distributions: F32  # (regions, classes)
    entropies: F32
    areas: I32


@kernel
def _pool(segmentations: I32, probabilities: F32, classes: int, delta: int) -> F32:
    """(regions, classes): the sum of the class probabilities of each region's pixels."""
    sums = np.zeros((segmentations.max() + 1, classes), np.float32)
    for regions in segmentations:
        for y in range(regions.shape[0]):
            for column in range(probabilities.shape[1]):
                start, stop = column * delta, column * delta + delta
                for x in range(start, stop):
                    if x + 1 == stop or regions[y, x + 1] != regions[y, x]:
                        own, cell = sums[regions[y, x]], probabilities[y // delta, column]
                        for label in range(classes):
                            own[label] += cell[label] * np.float32(x + 1 - start)
                        start = x + 1
    return sums


@kernel
def _most_consistent(segmentations: I32, entropies: F32) -> I32:
    chosen: I32 = segmentations[0].copy()
    for regions in segmentations[1:]:
        for y in range(chosen.shape[0]):
            for x in range(chosen.shape[1]):
                if entropies[regions[y, x]] < entropies[chosen[y, x]]:
                    chosen[y, x] = regions[y, x]
    return chosen


def partition(segmentations: I32, scores: F32, classes: int, delta: int) -> Partition:
    """Give each pixel to the region of lowest Shannon entropy among those that contain it."""
    sums = _pool(segmentations, softmax(scores, 1.0), classes, delta)
    doubted = sums + np.float32(UNDECIDED_PIXELS / classes)
    doubted /= doubted.sum(axis=1, keepdims=True)
    entropies = -(doubted * np.log(doubted)).sum(axis=1)
    chosen = _most_consistent(segmentations, entropies)
    areas = np.bincount(chosen.ravel(), minlength=len(sums)).astype(np.int32)
    used = areas > 0
    regions = np.take(np.cumsum(used, dtype=np.int32) - 1, chosen)
    return Partition(
        regions, sums[used] / sums[used].sum(axis=1, keepdims=True), entropies[used], areas[used]
    )


@kernel
def _border_pixels(regions: I32) -> U32:
    """(n, 2): the pairs of neighbouring pixels that lie in different regions."""
    height, width = regions.shape
    pairs = np.empty((2 * regions.size, 2), np.uint32)
    count = 0
    for y in range(height):
        for x in range(width):
            for v, u in ((y, min(x + 1, width - 1)), (min(y + 1, height - 1), x)):
                if regions[v, u] != regions[y, x]:
                    pairs[count, 0], pairs[count, 1] = y * width + x, v * width + u
                    count += 1
    return pairs[:count]


def label_regions(frame: Frame, scores: F32, crf: Crf, watch: Stopwatch, co_occurrence: F32 | None) -> U8:
    """(height, width) class ids, from the CRF on the frame's most consistent regions."""
    segmentations = segment_many(frame)
    watch.lap("segmentations")
    regions, distributions, _, areas = partition(segmentations, scores, len(crf.class_bias), frame.delta)
    # Areas and border lengths are counted in cells, so the CRF's weights mean what they do on the grid.
    evidence = np.log(distributions) * (areas[:, None] / frame.delta**2).astype(np.float32)
    classes, costs, places = contenders(pad_classes(evidence, IMPOSSIBLE)[None])
    watch.lap("regions")
    if len(classes) > 1:
        pixels = _border_pixels(regions)
        along = edge_weights(frame.bgr.reshape(-1, 3), pixels, crf.edge_contrast, crf.edge_constant)
        first, second = regions.ravel()[pixels].astype(np.int64).T
        pairs, pair_of = np.unique(
            np.minimum(first, second) << 32 | np.maximum(first, second), return_inverse=True
        )
        graph = Graph(len(areas), np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF]))
        weights = (np.bincount(pair_of, along) / frame.delta).astype(np.float32)
        expand(
            graph,
            weights,
            costs,
            pair_costs_for(co_occurrence, classes, crf),
            places,
            [*range(len(classes))] * _SWEEPS,
        )
    labels = np.take(classes[places], regions[: frame.height, : frame.width])
    watch.lap("cuts")
    return labels
