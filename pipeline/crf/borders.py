"""From labels of cells to labels of pixels, so that borders follow the picture's edges.

Only cells beside a change of label are looked at. In them, pixels either vote among the
cells around them by colour, or are labelled by graph cuts in the paper's own CRF.
"""

from functools import cache

import numpy as np

from textond.pipeline.arrays import F32, I32, U8, U32, Mask
from textond.pipeline.crf import colour
from textond.pipeline.crf.expansion import Graph, expand, potts
from textond.pipeline.crf.grid import Labelling, edge_weights
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.interpolation import bilinear, neighbours
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Crf

VOTE_REACH = 0.7  # σ of a cell's weight in the votes of pixels, in cells
VOTE_TOLERANCE = 20.0  # colour distance at which a cell's weight falls to a quarter
_FORBIDDEN = 1e6


def label_pixels(frame: Frame, labelling: Labelling, crf: Crf) -> U8:
    """Class ids for the padded frame, by the method "blocks", "vote" or "cut"."""
    grid = labelling.labels.reshape(frame.rows, frame.columns)
    labels = enlarge(grid, frame.delta)
    if crf.borders in ("vote", "cut") and frame.delta > 1:
        band = border_cells(grid)
        if crf.borders == "vote":
            _vote(frame.bgr, frame.shrunk(frame.delta), grid, band, _nearness(frame.delta), labels)
        elif band.any():
            _cut(frame, labelling, crf, band, labels)
    return labels


@kernel
def enlarge(grid: U8, delta: int) -> U8:
    """Each cell's value in all of its pixels."""
    rows, columns = grid.shape
    labels = np.empty((rows * delta, columns * delta), np.uint8)
    line = np.empty(columns * delta + 32, np.uint8)
    for row in range(rows):
        for column in range(columns):
            simd.store(line, column * delta, simd.splat(grid[row, column], 32))
        for y in range(row * delta, row * delta + delta):
            target = labels[y]
            for x in range(len(target)):
                target[x] = line[x]
    return labels


@kernel
def border_cells(grid: U8) -> Mask:
    """The cells with another label among their eight neighbours."""
    rows, columns = grid.shape
    band = np.zeros((rows, columns), np.bool_)
    for y in range(max(rows - 1, 1)):
        upper, lower = grid[y], grid[min(y + 1, rows - 1)]
        for x in range(max(columns - 1, 1)):
            after = min(x + 1, columns - 1)
            if (upper[x] ^ upper[after]) | (upper[x] ^ lower[x]) | (upper[x] ^ lower[after]):
                band[y, x] = band[y, after] = True
                band[min(y + 1, rows - 1), x] = band[min(y + 1, rows - 1), after] = True
    return band


@cache
def _nearness(delta: int) -> F32:
    """(9, pixels of a cell, padded): the spatial weight of each of the 3x3 cells around it."""
    offsets = (np.arange(delta) + 0.5) / delta - 0.5 - np.arange(-1, 2)[:, None]
    along = np.exp(-(offsets**2) / (2 * VOTE_REACH**2))
    weights = np.zeros((9, simd.padded(delta * delta)), np.float32)
    weights[:, : delta * delta] = np.einsum("ay,bx->abyx", along, along).reshape(9, -1)
    return weights


@kernel
def _vote(bgr: U8, means: U8, grid: U8, band: Mask, nearness: F32, labels: U8) -> None:
    rows, columns = grid.shape
    delta, span = bgr.shape[0] // rows, nearness.shape[1]
    pixels = np.zeros((3, span), np.uint8)
    winners = np.empty(span, np.uint8)
    tally = np.zeros((256, FLOATS), np.float32)
    around = np.empty((9, 4), np.uint8)  # a neighbour's colour, then its label
    for row in range(rows):
        for column in range(columns):
            if not band[row, column]:
                continue
            for cell in range(9):
                y, x = (
                    min(max(row + cell // 3 - 1, 0), rows - 1),
                    min(max(column + cell % 3 - 1, 0), columns - 1),
                )
                for channel in range(3):
                    around[cell, channel] = means[y, x, channel]
                around[cell, 3] = grid[y, x]
            for y in range(delta):
                for x in range(delta):
                    for channel in range(3):
                        value = bgr[np.uint64(row * delta + y), np.uint64(column * delta + x), channel]
                        pixels[channel, np.uint64(y * delta + x)] = value
            for at in range(0, span, FLOATS):
                blue = simd.to_float(simd.load(pixels, at, FLOATS))
                green = simd.to_float(simd.load(pixels, span + at, FLOATS))
                red = simd.to_float(simd.load(pixels, 2 * span + at, FLOATS))
                best = simd.splat(np.float32(0), FLOATS)
                winner = simd.splat(around[4, 3], FLOATS)
                for cell in range(9):
                    b, g, r = blue - around[cell, 0], green - around[cell, 1], red - around[cell, 2]
                    distance = (b * b + g * g + r * r) * VOTE_TOLERANCE**-2 + 1.0
                    label = around[cell, 3]
                    votes = simd.load(nearness, cell * span + at, FLOATS) / (distance * distance)
                    votes += simd.load(tally, label * FLOATS, FLOATS)
                    simd.store(tally, label * FLOATS, votes)
                    winner = simd.where(votes > best, simd.splat(label, FLOATS), winner)
                    best = simd.maximum(best, votes)
                for cell in range(9):
                    simd.store(tally, around[cell, 3] * FLOATS, simd.splat(np.float32(0), FLOATS))
                simd.store(winners, at, winner)
            for y in range(delta):
                for x in range(delta):
                    value = winners[np.uint64(y * delta + x)]
                    labels[np.uint64(row * delta + y), np.uint64(column * delta + x)] = value


def _cut(frame: Frame, labelling: Labelling, crf: Crf, band: Mask, labels: U8) -> None:
    grid = labelling.places.reshape(frame.rows, frame.columns)
    pixels, edges, costs, places = _band_problem(grid, band, labelling.costs, frame.delta)
    colours = frame.bgr.reshape(-1, 3)[pixels]
    if labelling.colour_model is not None:
        mixture, table = labelling.colour_model
        costs = colour.with_colour(costs, colour.soft_assign(mixture, colours), table)
    # A cell's cost now counts once for each of its pixels, but its side only once for each on that side.
    weights = edge_weights(colours, edges, crf.edge_contrast * frame.delta, crf.edge_constant * frame.delta)
    order = np.flatnonzero(np.bincount(places)).tolist()
    expand(Graph(len(pixels), edges), weights, costs, potts(len(costs)), places, order)
    labels.reshape(-1)[pixels] = labelling.classes[places]


@kernel
def _band_problem(grid: U8, band: Mask, cell_costs: F32, delta: int) -> tuple[I32, U32, F32, U8]:
    """The band's pixels, the edges between them, their interpolated costs and their present labels.

    A pixel may take only the labels of the cells around it. One on the band's rim keeps its own.
    """
    rows, columns = grid.shape
    height, width = rows * delta, columns * delta
    count = np.count_nonzero(band) * delta * delta
    pixels, places = np.empty(count, np.int32), np.empty(count, np.uint8)
    edges = np.empty((2 * count, 2), np.uint32)
    costs = np.full((len(cell_costs), count), _FORBIDDEN, np.float32)
    planes, node_above = cell_costs.reshape(-1, rows, columns), np.empty(width, np.uint32)
    node = edge = 0
    for y in range(height):
        row, row_before, row_after = y // delta, max(y - 1, 0) // delta, min(y + 1, height - 1) // delta
        between_rows = neighbours(y, height, rows, False)
        for column in range(columns):
            if not band[row, column]:
                continue
            for x in range(column * delta, column * delta + delta):
                before, after = max(x - 1, 0) // delta, min(x + 1, width - 1) // delta
                if x > 0 and band[row, before]:
                    edges[edge, 0], edges[edge, 1] = node - 1, node
                    edge += 1
                if y > 0 and band[row_before, column]:
                    edges[edge, 0], edges[edge, 1] = node_above[x], node
                    edge += 1
                pixels[node], places[node], node_above[x] = y * width + x, grid[row, column], node
                if band[row, before] & band[row, after] & band[row_before, column] & band[row_after, column]:
                    between_columns = neighbours(x, width, columns, False)
                    for near_row in range(max(row - 1, 0), min(row + 2, rows)):
                        for near_column in range(max(column - 1, 0), min(column + 2, columns)):
                            label = grid[near_row, near_column]
                            if costs[label, node] == _FORBIDDEN:
                                costs[label, node] = bilinear(planes[label], between_rows, between_columns)
                else:
                    costs[places[node], node] = 0
                node += 1
    return pixels, edges[:edge], costs, places
