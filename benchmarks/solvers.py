"""Our CRF beside plain expansion over all labels at every pixel, on the same energy. Part of presets.py."""

import time
from collections import defaultdict

import cv2
import maxflow
import numpy as np
from peers import figures
from tables import heading, row

from textond.pipeline.crf.expansion import energy, grid_graph, potts
from textond.pipeline.crf.grid import edge_weights
from textond.pipeline.crf.inference import Unaries, infer
from textond.pipeline.frame import Frame
from textond.pipeline.stopwatch import Stopwatch
from textond.trainer.evaluation.scores import Scores, confusion


def plain_expansion(graph, weights, costs):
    """One sweep, with every pixel in every cut."""
    labels, pixels = costs.argmin(axis=0), np.arange(costs.shape[1])
    first, second = graph.edges.T.copy()
    for alpha in range(len(costs)):
        now = weights * (labels[first] != labels[second])
        first_keeps, second_keeps = weights * (labels[first] != alpha), weights * (labels[second] != alpha)
        unary = costs[alpha] - costs[labels, pixels]
        unary = unary + np.bincount(first, (second_keeps - first_keeps - now) / 2, len(pixels))
        unary = unary + np.bincount(second, (first_keeps - second_keeps - now) / 2, len(pixels))
        capacities = ((first_keeps + second_keeps - now) / 2).astype(float)
        cut = maxflow.GraphFloat(len(pixels), len(first))
        nodes = cut.add_nodes(len(pixels))
        cut.add_edges(first, second, capacities, capacities)
        cut.add_grid_tedges(nodes, np.maximum(unary, 0), np.maximum(-unary, 0))
        cut.maxflow()
        labels[cut.get_grid_segments(nodes)] = alpha
    return labels


def ours(frame, scores, crf):
    return infer(frame, Unaries(scores, []), crf, Stopwatch()).pixels


def compare_solvers(segmenter, pairs, classes):
    """The colour term is off: it follows the labels, so each solver would get an energy of its own."""
    crf = segmenter.model.crf.replace(colour_power=0, context=0, regions=False)
    seconds, energies, matrices = defaultdict(list), defaultdict(float), defaultdict(int)
    for bgr, truth in pairs:
        whole = segmenter.stages.prepare(bgr, Stopwatch())
        scores, frame = segmenter.stages.unaries(whole, Stopwatch()).scores, Frame(whole.bgr, whole.delta)
        shape = frame.bgr.shape[:2]
        costs = -cv2.resize(scores[..., :classes], shape[::-1]).reshape(-1, classes).T
        costs = np.ascontiguousarray(costs - costs.min(axis=0))
        graph = grid_graph(*shape)
        sides = crf.edge_contrast * frame.delta, crf.edge_constant * frame.delta
        weights = edge_weights(frame.bgr.reshape(-1, 3), graph.edges, *sides)
        for name, solve, problem in (
            ("No CRF: each pixel's best class", np.argmin, (costs, 0)),
            ("Plain expansion: all labels, every pixel", plain_expansion, (graph, weights, costs)),
            ("Ours, borders by cuts", ours, (frame, scores, crf.replace(borders="cut"))),
            ("Ours, borders by scores", ours, (frame, scores, crf.replace(borders="scores"))),
        ):
            started = time.perf_counter()
            labels = solve(*problem)
            seconds[name].append(time.perf_counter() - started)
            labels = labels.astype(np.uint8).ravel()
            energies[name] += energy(graph, weights, costs, potts(classes), labels) / len(pairs)
            unpadded = labels.reshape(shape)[: whole.height, : whole.width]
            full = cv2.resize(unpadded, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            matrices[name] += confusion(truth, full, classes)
    heading(f"Solver, {len(pairs)} pictures", "Median ms", "Mean energy", "Global", "Class average", "mIoU")
    for name, times in seconds.items():
        row(
            name, f"{1000 * np.median(times):.2f}", f"{energies[name]:,.0f}", *figures(Scores(matrices[name]))
        )
