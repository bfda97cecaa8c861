"""The CRF on the grid (TextonBoost, section 3): colour ICM around graph cuts with Potts edges."""

from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, U8, U32
from textond.pipeline.crf import colour
from textond.pipeline.crf.expansion import expand, grid_graph, potts
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Crf
from textond.pipeline.scores import contenders
from textond.pipeline.stopwatch import Stopwatch

SLACK = 0.25  # see `expand`
_RAREST_PAIR = 0.01
_USUAL_SURPRISE = 2.0  # such a pair costs 1, so context moves smoothing between pairs without adding any


class Labelling(NamedTuple):
    """Labels of the grid's cells, as indices into the short list of classes that contend in this frame."""

    classes: U8
    places: U8  # (cells,)
    costs: F32  # (classes, cells), without the colour term
    colour_model: tuple[F32, F32] | None = None  # the mixture and the class table

    @property
    def labels(self) -> U8:
        """The class id of each cell."""
        return self.classes[self.places]


@kernel
def edge_weights(colours: U8, edges: U32, contrast: float, constant: float) -> F32:
    """Eq. 3: contrast * exp(-β |colour difference|²) + constant, with β set by the mean difference."""
    count = len(edges)
    weights = np.zeros(count + FLOATS, np.float32)
    overall = np.int64(0)
    for edge in range(count):
        squared = np.int32(0)
        for channel in range(3):
            difference = np.int32(colours[edges[edge, 0], channel]) - np.int32(
                colours[edges[edge, 1], channel]
            )
            squared += difference * difference
        weights[edge] = squared
        overall += squared
    beta = count / (2.0 * overall + 1e-3)
    for edge in range(0, count, FLOATS):
        falling = simd.exp(simd.maximum(simd.load(weights, edge, FLOATS) * -beta, -20.0))
        simd.store(weights, edge, falling * contrast + constant)
    return weights[:count]


def pair_costs_for(co_occurrence: F32 | None, classes: U8, crf: Crf) -> F32:
    """What a border between two of `classes` costs: the more, the less likely the pair is in this frame."""
    if co_occurrence is None or not crf.context:
        return potts(len(classes))
    together = co_occurrence[np.ix_(classes, classes)]
    alone = np.sqrt(together.diagonal())
    surprise = -np.log(np.clip(together / (np.outer(alone, alone) + 1e-6), _RAREST_PAIR, 1))
    return np.asarray(
        potts(len(classes)) * (1 + crf.context * surprise) / (1 + crf.context * _USUAL_SURPRISE), np.float32
    )


def label_grid(
    frame: Frame,
    scores: F32,
    crf: Crf,
    watch: Stopwatch,
    co_occurrence: F32 | None = None,
    previous: U8 | None = None,
) -> Labelling:
    """Minimise the CRF's energy over the classes that win in some cell.

    The search starts from each cell's winner, or from `previous` where that holds a contender.
    """
    classes, costs, places = contenders(scores)
    if previous is not None:
        place_of = np.full(256, len(classes), np.uint8)
        place_of[classes] = np.arange(len(classes))
        np.copyto(places, place_of[previous], where=place_of[previous] < len(classes))
    watch.lap("cuts")
    if len(classes) == 1:
        return Labelling(classes, places, costs)
    colours = frame.cell_colours
    graph = grid_graph(frame.rows, frame.columns)
    weights = edge_weights(colours, graph.edges, crf.edge_contrast, crf.edge_constant)
    pair_costs, order = pair_costs_for(co_occurrence, classes, crf), list(range(len(classes)))
    if not crf.colour_power:
        expand(graph, weights, costs, pair_costs, places, order, SLACK)
        watch.lap("cuts")
        return Labelling(classes, places, costs)
    watch.lap("cuts")
    mixture = colour.fit_mixture(colours)
    shares = colour.soft_assign(mixture, colours)
    for iteration in range(crf.iterations if previous is None else 1):
        table = colour.class_table(shares, places, len(classes), crf.colour_power)
        coloured = colour.with_colour(costs, shares, table)
        watch.lap("colour")
        if iteration:  # a class that has lost its last cell has no colours left to win one back with
            order = np.flatnonzero(np.bincount(places)).tolist()
        expand(graph, weights, coloured, pair_costs, places, order, SLACK)
        watch.lap("cuts")
    return Labelling(classes, places, costs, (mixture, table))
