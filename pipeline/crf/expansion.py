"""Alpha-expansion (Boykov, Veksler and Zabih) on any graph: the grid, a border band or regions.

The energy is  sum_i costs[label_i, i] + sum_e weights[e] * pair_costs[label_a(e), label_b(e)].
Before each cut, every node whose choice its neighbours cannot change is settled and left out.
That leaves PyMaxflow a small part of the graph.
"""

from collections.abc import Iterable
from functools import cache, lru_cache

import maxflow
import numpy as np
from numpy.typing import NDArray

from textond.pipeline.arrays import F32, F64, U8, U32
from textond.pipeline.jit.kernel_cache import inlined, kernel

_OPEN, _KEEPS, _MOVES = 0, 1, 2
_LEFT_OUT = 2**32 - 1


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
    """The pair costs of the Potts model: 1 between any two different labels."""
    return 1 - np.eye(labels, dtype=np.float32)


def energy(graph: Graph, weights: F32, costs: F32, pair_costs: F32, labels: U8) -> float:
    """The energy that `expand` lowers."""
    unary = costs[labels, np.arange(len(labels))].sum(dtype=np.float64)
    pairs = pair_costs[labels[graph.edges[:, 0]], labels[graph.edges[:, 1]]]
    return float(unary + (weights * pairs).sum(dtype=np.float64))


def expand(
    graph: Graph,
    weights: F32,
    costs: F32,
    pair_costs: F32,
    labels: U8,
    order: Iterable[int],
    slack: float = 1.0,
) -> None:
    """Make the best expansion move for each label in `order`, changing `labels` in place.

    `pair_costs` is symmetric with a zero diagonal. Where it breaks the triangle inequality, a move
    minimises an upper bound that is exact at the present labels, so the energy still cannot rise.

    A node is left out of a move if the new label costs it more than `slack` times all that its
    edges could save. At 1 that loses nothing; below, moves are quicker and nearly the best.
    """
    limits = _edge_totals(graph.starts, graph.links, weights, slack * float(pair_costs.max()))
    for alpha in order:
        nodes, moving, keeping, first, second, capacities = _prepare_move(
            graph.starts, graph.links, weights, limits, costs, pair_costs, labels, alpha
        )
        if len(nodes):
            cut = maxflow.GraphFloat(len(nodes), len(first))
            numbers = cut.add_nodes(len(nodes))
            cut.add_edges(first, second, capacities, capacities)
            cut.add_grid_tedges(numbers, moving, keeping)
            cut.maxflow()
            labels[nodes[cut.get_grid_segments(numbers)]] = alpha


@kernel
def _edge_totals(starts: U32, links: U32, weights: F32, scale: float) -> F32:
    totals = np.empty(len(starts) - 1, np.float32)
    for node in range(len(totals)):
        total = np.float32(0)
        for link in range(starts[node], starts[node + 1]):
            total += weights[links[link, 1]]
        totals[node] = total * scale
    return totals


@inlined
def _settle(count: int, unary: F32, incident: F32, starts: U32, others: U32, arc_capacities: F32) -> U8:
    """Fix each node whose unary cost exceeds the capacity of all its edges, since no cut can change it.

    Its edges then become part of its neighbours' unary costs, which may fix those in turn.
    """
    state = np.zeros(count, np.uint8)
    queue = np.empty(count + 1, np.uint32)
    queued = done = 0
    for node in range(count):
        settles = abs(unary[node]) >= incident[node]
        state[node] = settles * (_KEEPS + (unary[node] < 0))
        queue[np.uint64(queued)] = node
        queued += settles
    while done < queued:
        node = queue[done]
        done += 1
        sign = np.float32(1) if state[node] == _KEEPS else np.float32(-1)
        for link in range(starts[node], starts[node + 1]):
            # Written without branches: whether a neighbour is open or settles cannot be predicted.
            other = others[link]
            unary[other] += sign * arc_capacities[link]
            incident[other] -= arc_capacities[link]
            settles = (state[other] == _OPEN) & (abs(unary[other]) >= incident[other])
            state[other] += settles * (_KEEPS + (unary[other] < 0))
            queue[np.uint64(queued)] = other
            queued += settles
    return state


@kernel
def _prepare_move(
    starts: U32, links: U32, weights: F32, limits: F32, costs: F32, pair_costs: F32, labels: U8, alpha: int
) -> tuple[U32, F64, F64, U32, U32, F64]:
    """Settle what can be settled, and return the cut problem of the nodes that stay open.

    The move is  min sum_i unary_i x_i + sum_ij capacity_ij [x_i != x_j],  where x = 1 takes alpha.
    """
    nodes, number = np.empty(len(labels) + 1, np.uint32), np.empty(len(labels), np.uint32)
    own_costs, to_alpha = costs[alpha], pair_costs[alpha]
    count = 0
    for node in range(len(labels)):
        takes_part = (own_costs[node] - costs[labels[node], node] < limits[node]) & (labels[node] != alpha)
        nodes[np.uint64(count)], number[node] = node, count if takes_part else _LEFT_OUT
        count += takes_part

    unary, incident = np.empty(count, np.float32), np.empty(count, np.float32)
    arc_starts = np.zeros(count + 1, np.uint32)
    others, arc_capacities = np.empty(len(links) + 1, np.uint32), np.empty(len(links) + 1, np.float32)
    arcs = 0
    for index in range(count):
        node = nodes[index]
        label = labels[node]
        own_unary, own_incident = own_costs[node] - costs[label, node], np.float32(0)
        for link in range(starts[node], starts[node + 1]):
            other, weight = links[link, 0], weights[links[link, 1]]
            now, if_moved = pair_costs[label, labels[other]], to_alpha[labels[other]]
            if number[other] == _LEFT_OUT:
                own_unary += weight * (if_moved - now)
            else:
                half = np.float32(0.5) * weight
                own_unary += half * (if_moved - to_alpha[label] - now)
                capacity = half * max(if_moved + to_alpha[label] - now, np.float32(0))
                others[np.uint64(arcs)], arc_capacities[np.uint64(arcs)] = number[other], capacity
                own_incident += capacity
                arcs += 1
        unary[index], incident[index], arc_starts[index + 1] = own_unary, own_incident, arcs

    state = _settle(count, unary, incident, arc_starts, others, arc_capacities)
    moving, keeping = np.empty(count), np.empty(count)
    first, second = np.empty(arcs // 2, np.uint32), np.empty(arcs // 2, np.uint32)
    capacities = np.empty(arcs // 2)
    still_open = edges = 0
    for index in range(count):
        if state[index] == _MOVES:
            labels[nodes[index]] = alpha
        elif state[index] == _OPEN:
            nodes[still_open], number[index] = nodes[index], still_open
            moving[still_open], keeping[still_open] = max(unary[index], 0), max(-unary[index], 0)
            for link in range(arc_starts[index], arc_starts[index + 1]):
                other = others[link]
                if other < index and state[other] == _OPEN:
                    first[edges], second[edges], capacities[edges] = (
                        still_open,
                        number[other],
                        arc_capacities[link],
                    )
                    edges += 1
            still_open += 1
    open_, kept = slice(0, still_open), slice(0, edges)
    return nodes[open_], moving[open_], keeping[open_], first[kept], second[kept], capacities[kept]
