"""Alpha-expansion (Boykov, Veksler and Zabih) on any graph: the grid, a border band or regions.

The energy is  sum_i costs[label_i, i] + sum_e weights[e] * pair_costs[label_a(e), label_b(e)].
Before each cut, every node whose choice its neighbours cannot change is settled and left out.
That is exact, and leaves PyMaxflow a small part of the graph.
"""

from collections.abc import Iterable
from functools import cache, lru_cache

import maxflow
import numpy as np
from numpy.typing import NDArray

from textond.pipeline.arrays import F32, F64, U8
from textond.pipeline.kernel_cache import kernel

U32 = NDArray[np.uint32]
_OPEN, _KEEPS, _MOVES = 0, 1, 2


class Graph:
    """Undirected edges, as (edges, 2) node numbers, and each node's list of them."""

    def __init__(self, nodes: int, edges: NDArray[np.integer]) -> None:
        self.edges = np.ascontiguousarray(edges, np.uint32)
        self.starts, self.links = _link(nodes, self.edges)


@kernel
def _link(nodes: int, edges: U32) -> tuple[U32, U32]:
    """links[starts[i]:starts[i + 1]] are node i's (neighbour, edge) pairs."""
    starts = np.zeros(nodes + 2, np.uint32)
    for linked in edges.ravel():
        starts[linked + 2] += 1
    for node in range(nodes):
        starts[node + 2] += starts[node + 1]
    links = np.empty((2 * len(edges), 2), np.uint32)
    for edge in range(len(edges)):
        for end in range(2):
            place = starts[edges[edge, end] + 1]
            starts[edges[edge, end] + 1] += 1
            links[place, 0], links[place, 1] = edges[edge, 1 - end], edge
    return starts[:-1], links


@lru_cache(maxsize=16)
def grid_graph(rows: int, columns: int) -> Graph:
    """The 4-connected grid."""
    nodes = np.arange(rows * columns).reshape(rows, columns)
    across = np.stack([nodes[:, :-1].ravel(), nodes[:, 1:].ravel()], axis=1)
    down = np.stack([nodes[:-1].ravel(), nodes[1:].ravel()], axis=1)
    return Graph(rows * columns, np.concatenate([across, down]))


@cache
def potts(labels: int) -> F32:
    return 1 - np.eye(labels, dtype=np.float32)


def energy(graph: Graph, weights: F32, costs: F32, pair_costs: F32, labels: U8) -> float:
    unary = costs[labels, np.arange(len(labels))].sum(dtype=np.float64)
    pairs = pair_costs[labels[graph.edges[:, 0]], labels[graph.edges[:, 1]]]
    return float(unary + (weights * pairs).sum(dtype=np.float64))


def expand(graph: Graph, weights: F32, costs: F32, pair_costs: F32, labels: U8, order: Iterable[int]) -> None:
    """Make the best expansion move for each label in `order`, changing `labels` in place.

    `pair_costs` is symmetric with a zero diagonal. Where it breaks the triangle inequality, a move
    minimises an upper bound that is exact at the present labels, so the energy still cannot rise.
    """
    for alpha in order:
        nodes, moving, keeping, first, second, capacities = _prepare_move(
            graph.edges, graph.starts, graph.links, weights, costs, pair_costs, labels, alpha
        )
        if len(nodes):
            cut = maxflow.GraphFloat(len(nodes), len(first))
            numbers = cut.add_nodes(len(nodes))
            cut.add_edges(first, second, capacities, capacities)
            cut.add_grid_tedges(numbers, moving, keeping)
            cut.maxflow()
            labels[nodes[cut.get_grid_segments(numbers)]] = alpha


@kernel
def _prepare_move(
    edges: U32, starts: U32, links: U32, weights: F32, costs: F32, pair_costs: F32, labels: U8, alpha: int
) -> tuple[U32, F64, F64, U32, U32, F64]:
    """Settle what can be settled, and return the cut problem of the nodes that stay open.

    The move is  min sum_i price_i x_i + sum_e bond_e [x_a != x_b],  where x = 1 takes alpha.
    A node whose price outweighs all its bonds is settled, which moves its neighbours' prices.
    """
    count = len(labels)
    price = np.empty(count, np.float32)
    for node in range(count):
        price[node] = costs[alpha, node] - costs[labels[node], node]
    hold = np.zeros(count, np.float32)
    bonds = np.empty(len(edges), np.float32)
    to_alpha = pair_costs[alpha]
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        if labels[a] == labels[b]:
            bond = weights[edge] * to_alpha[labels[a]]
        else:
            half = np.float32(0.5) * weights[edge]
            now, a_keeps, b_keeps = pair_costs[labels[a], labels[b]], to_alpha[labels[a]], to_alpha[labels[b]]
            price[a] += half * (b_keeps - a_keeps - now)
            price[b] += half * (a_keeps - b_keeps - now)
            bond = half * max(a_keeps + b_keeps - now, np.float32(0))
        bonds[edge] = bond
        hold[a] += bond
        hold[b] += bond

    state = np.zeros(count, np.uint8)
    queue = np.empty(count + 1, np.uint32)
    queued = 0
    for node in range(count):
        if labels[node] == alpha:
            state[node] = _KEEPS
        elif abs(price[node]) >= hold[node]:
            state[node] = _KEEPS if price[node] >= 0 else _MOVES
            queue[queued] = node
            queued += 1
    done = 0
    while done < queued:
        node = queue[done]
        done += 1
        sign = np.float32(1) if state[node] == _KEEPS else np.float32(-1)
        for link in range(starts[node], starts[node + 1]):
            # Written without branches: whether a neighbour is open or settles cannot be predicted.
            other, bond = links[link, 0], bonds[links[link, 1]]
            price[other] += sign * bond
            hold[other] -= bond
            settles = (state[other] == _OPEN) & (abs(price[other]) >= hold[other])
            state[other] += settles * (_KEEPS + (price[other] < 0))
            queue[np.uint64(queued)] = other
            queued += settles

    nodes = np.empty(count, np.uint32)
    number = queue
    open_count = 0
    for node in range(count):
        if state[node] == _MOVES:
            labels[node] = alpha
        elif state[node] == _OPEN:
            nodes[open_count], number[node] = node, open_count
            open_count += 1
    moving, keeping = np.empty(open_count), np.empty(open_count)
    first, second = np.empty(len(edges), np.uint32), np.empty(len(edges), np.uint32)
    capacities = np.empty(len(edges))
    kept = 0
    for index in range(open_count):
        node = nodes[index]
        moving[index], keeping[index] = max(price[node], 0), max(-price[node], 0)
        for link in range(starts[node], starts[node + 1]):
            other = links[link, 0]
            if other > node and state[other] == _OPEN:
                first[kept], second[kept], capacities[kept] = index, number[other], bonds[links[link, 1]]
                kept += 1
    return nodes[:open_count], moving, keeping, first[:kept], second[:kept], capacities[:kept]
