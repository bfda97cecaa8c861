import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textond.pipeline.crf.expansion import Graph, energy, expand, grid_graph, potts

seeded = settings(max_examples=60, deadline=None, derandomize=True)


def problem(seed, graph, nodes, count, smoothing):
    rng = np.random.default_rng(seed)
    weights = smoothing * rng.random(len(graph.edges), np.float32)
    return (
        weights,
        3 * rng.random((count, nodes), np.float32),
        rng.integers(count, size=nodes).astype(np.uint8),
    )


def test_a_lone_dissenter_is_outvoted_but_a_certain_one_is_not():
    graph = grid_graph(3, 3)
    for margin, expected in ((3.9, 0), (4.1, 1)):
        costs = np.array([[0] * 9, [9] * 9], np.float32)
        costs[:, 4] = margin, 0
        labels = costs.argmin(axis=0).astype(np.uint8)
        expand(graph, np.ones(12, np.float32), costs, potts(2), labels, [0, 1])
        assert labels.tolist() == [0, 0, 0, 0, expected, 0, 0, 0, 0]


@seeded
@given(
    seed=st.integers(0, 10**6),
    shape=st.sampled_from([(1, 1), (1, 7), (3, 3)]),
    smoothing=st.sampled_from([0, 1, 5]),
)
def test_a_move_is_the_best_of_all_expansions(seed, shape, smoothing):
    graph, nodes = grid_graph(*shape), shape[0] * shape[1]
    weights, costs, labels = problem(seed, graph, nodes, 4, smoothing)
    line = np.arange(4, dtype=np.float32)
    pair_costs = potts(4) if seed % 2 else np.abs(line - line[:, None])
    alpha = seed % 4
    best = min(
        energy(graph, weights, costs, pair_costs, np.where(moves, alpha, labels))
        for moves in itertools.product([False, True], repeat=nodes)
    )
    expand(graph, weights, costs, pair_costs, labels, [alpha])
    assert energy(graph, weights, costs, pair_costs, labels) == pytest.approx(best, abs=1e-4)


@seeded
@given(seed=st.integers(0, 10**6))
def test_two_labels_reach_the_global_minimum(seed):
    graph = grid_graph(2, 4)
    weights, costs, labels = problem(seed, graph, 8, 2, 2)
    every = (np.array(choice) for choice in itertools.product([0, 1], repeat=8))
    best = min(energy(graph, weights, costs, potts(2), choice) for choice in every)
    expand(graph, weights, costs, potts(2), labels, [0, 1])
    assert energy(graph, weights, costs, potts(2), labels) == pytest.approx(best, abs=1e-4)


@seeded
@given(seed=st.integers(0, 10**6), metric=st.booleans())
def test_energy_never_rises_on_any_graph_even_without_a_metric(seed, metric):
    rng = np.random.default_rng(seed)
    edges = rng.integers(60, size=(150, 2))
    graph = Graph(60, edges[edges[:, 0] != edges[:, 1]])
    weights, costs, labels = problem(seed, graph, 60, 5, 1)
    wild = np.triu(rng.random((5, 5), np.float32) ** 4 * 9, 1)
    pair_costs = potts(5) if metric else wild + wild.T
    energies = [energy(graph, weights, costs, pair_costs, labels)]
    for alpha in [*range(5)] * 2:
        expand(graph, weights, costs, pair_costs, labels, [alpha])
        energies.append(energy(graph, weights, costs, pair_costs, labels))
    assert np.diff(energies).max() <= 1e-4
    assert energies[-1] < energies[0]
