"""Scores terms and whole models on the validation pictures, without computing any term twice."""

from concurrent.futures import Executor

import numpy as np
from scipy.optimize import minimize

from textond.pipeline.arrays import F32, F64, I64
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Model, Term
from textond.pipeline.scores import IMPOSSIBLE, new_scores, pad_classes, softmax
from textond.pipeline.segmenter import label
from textond.pipeline.terms.scorers import scorer_for
from textond.trainer.evaluation.scores import Scores, confusion
from textond.trainer.learning.pictures import Picture, draw_pixels

MAX_PICTURES = 120
_SAMPLED_PIXELS = 400


class Validator:
    def __init__(self, pictures: list[Picture], classes: int, delta: int, threads: Executor) -> None:
        self.pictures = pictures[:: -(-len(pictures) // MAX_PICTURES)]
        self._frames = [Frame(picture.bgr, delta) for picture in self.pictures]
        self._classes, self._threads = classes, threads

    def term_scores(self, term: Term) -> list[F32]:
        """A term's scores for each picture, at weight one."""
        scorer = scorer_for(term.replace(weight=1.0))
        zeros = pad_classes(np.zeros(self._classes, np.float32))

        def score(frame: Frame) -> F32:
            scores = new_scores(frame.rows, frame.columns, zeros)
            frame.texton_maps = None
            scorer.add_scores(frame, scores)
            return scores

        return list(self._threads.map(score, self._frames))

    def sample(self, scores: list[F32], weights: F64) -> tuple[F32, I64]:
        """The scores and true labels of a fixed sample of pixels."""
        rows, truth = [], []
        for picture, frame, grid in zip(self.pictures, self._frames, scores, strict=True):
            pixels, labels = draw_pixels(
                picture.labels, weights, np.random.default_rng(0).random(_SAMPLED_PIXELS)
            )
            rows.append(grid[tuple((pixels // frame.delta).T)])
            truth.append(labels)
        return np.concatenate(rows), np.concatenate(truth).astype(np.int64)

    def calibrate(self, samples: list[F32], truth: I64) -> tuple[F64, float]:
        """The weights of some terms' sampled scores that give the least log-loss, and that loss."""
        stacked = np.stack(samples)
        padding = pad_classes(np.zeros(self._classes, np.float32), IMPOSSIBLE)
        every = np.arange(len(truth))

        def loss(weights: F64) -> tuple[float, F64]:
            chances = softmax(np.tensordot(weights.astype(np.float32), stacked, 1) + padding)
            value = -np.log(chances[every, truth]).mean(dtype=np.float64)
            chances[every, truth] -= 1
            return float(value), np.tensordot(stacked, chances, 2).astype(np.float64) / len(truth)

        start = np.full(len(samples), 1 / len(samples))
        found = minimize(loss, start, jac=True, bounds=[(0.01, 4)] * len(samples), options={"maxiter": 15})
        return found.x, float(found.fun)

    def measure(self, model: Model, term_scores: dict[str, list[F32]]) -> Scores:
        """The accuracy of `model`, given its terms' scores."""
        bias = pad_classes(model.crf.class_bias, IMPOSSIBLE)

        def count(index: int) -> I64:
            frame = self._frames[index]
            scores = new_scores(frame.rows, frame.columns, bias)
            for term in model.terms:
                scores += np.float32(term.weight) * term_scores[term.kind][index]
            labels = label(frame, scores, model.crf).pixels
            return confusion(self.pictures[index].labels[::2, ::2], labels[::2, ::2], self._classes)

        return Scores(np.sum(list(self._threads.map(count, range(len(self._frames)))), axis=0))
