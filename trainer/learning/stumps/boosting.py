"""Boosting on a stream of varied pictures.

Each pool holds cells from freshly varied pictures and the responses of freshly drawn shape
filters. A batch draws the pool's hardest cells, screens part of the filters on them, and fits a
few stumps, one after another, from the best of those.
"""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, F64, I32, I64, U8, U16, aligned
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Stumps, Textons, longest_rectangle
from textond.pipeline.scores import IMPOSSIBLE, pad_classes
from textond.pipeline.terms.textons.words import Vocabulary
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.stumps import search
from textond.trainer.learning.stumps.boosters import BOOSTERS
from textond.trainer.learning.stumps.refitting import Outcomes, refit
from textond.trainer.learning.stumps.search import HALF_LANES
from textond.trainer.learning.stumps.shape_filters import NO_FILTERS, Responder, ShapeFilters, draw_filters

UNIT = 1 / 128  # of a vote. Votes are rounded as they are fitted, so later stumps mend the rounding.
POOL_CELLS = 72_000
_MOST_CELLS = 400  # from one picture
BATCH_CELLS = 12_000
BATCH_STUMPS = 16
SCREENED = 512
SHORTLIST = 48
_EASY_CELL = 0.03  # the least gradient that a cell counts as having when a batch is drawn


class Pool(NamedTuple):
    """Labelled cells, with the responses of some candidate filters and the ensemble's present scores."""

    candidates: ShapeFilters
    levels: U8  # (blocks of candidates, cells, BLOCK)
    labels: U8
    scores: F32
    outcomes: Outcomes  # of the ensemble's stumps, with room for this pool's


@dataclass
class Ensemble:
    """The stumps so far."""

    filters: ShapeFilters
    thresholds: U16
    votes: F32  # (stumps, padded classes), in whole units
    bias: F32

    @classmethod
    def empty(cls, classes: int) -> "Ensemble":
        """No stumps yet."""
        bias = pad_classes(np.zeros(classes, np.float32), IMPOSSIBLE)
        return cls(NO_FILTERS, np.empty(0, np.uint16), np.empty((0, len(bias)), np.float32), bias)

    @classmethod
    def of(cls, term: Stumps) -> "Ensemble":
        """The stumps of a term, to go on from."""
        votes, bias = pad_classes(term.votes * np.float32(UNIT)), pad_classes(term.bias, IMPOSSIBLE)
        return cls(ShapeFilters(term.words, term.rectangles), term.thresholds, votes, bias)


class Boosting:
    """Grows an ensemble of stumps over fixed codebooks (TextonBoost, section 4)."""

    def __init__(self, textons: tuple[Textons, ...], lesson: Lesson) -> None:
        self.ensemble = Ensemble.empty(lesson.classes)
        options = self._options = lesson.options
        self._textons, self._classes = textons, lesson.classes
        self._booster = BOOSTERS[options.booster]
        self._vocabulary = Vocabulary(textons)
        sizes = np.diff(self._vocabulary.first_words)
        chances = np.repeat(sizes**-0.5, sizes)
        self._word_chances = chances / chances.sum()
        reach = round(options.reach * options.working_size / options.delta)
        self._longest = max(1, min(reach, longest_rectangle(textons, options.delta)))

    def term(self) -> Stumps:
        """The ensemble as a model holds it."""
        ensemble = self.ensemble
        return Stumps(
            weight=self._booster.logit_scale,
            textons=self._textons,
            words=ensemble.filters.words,
            rectangles=ensemble.filters.rectangles,
            thresholds=ensemble.thresholds,
            votes=np.rint(ensemble.votes[:, : self._classes] / UNIT).astype(np.int8),
            unit=UNIT,
            bias=ensemble.bias[: self._classes],
        )

    def grow(self, lesson: Lesson, count: int, pace: float, rng: np.random.Generator) -> float:
        """Add `count` stumps from a new pool, and refit all at some `pace`, if the booster allows it.

        Returns the accuracy on that pool before refitting, in percent.
        """
        pool = self._new_pool(lesson, count, rng)
        for done in range(0, count, BATCH_STUMPS):
            self._fit_batch(lesson.threads, pool, min(BATCH_STUMPS, count - done), rng)
        if self._booster.refits:
            self._refit(pool, pace, rng)
        return float(100 * np.mean(pool.scores.argmax(axis=1) == pool.labels))

    def _refit(self, pool: Pool, pace: float, rng: np.random.Generator) -> None:
        votes, bias = self.ensemble.votes[:, : self._classes], self.ensemble.bias[: self._classes]
        exact, bias[:] = refit(pool.outcomes, pool.labels, votes, bias, pace, rng)
        votes[:] = np.clip(np.rint(exact / UNIT), -127, 127) * UNIT

    def _new_pool(self, lesson: Lesson, new_stumps: int, rng: np.random.Generator) -> Pool:
        options, ensemble = self._options, self.ensemble
        count = simd.padded(options.candidates if new_stumps else 0, search.BLOCK)
        candidates = draw_filters(count, self._word_chances, self._longest, ensemble.filters, rng)
        respond = Responder(candidates.join(ensemble.filters))
        each = min(POOL_CELLS // options.pool_pictures, _MOST_CELLS)
        cells = each * options.pool_pictures
        levels = np.empty((count // search.BLOCK, cells, search.BLOCK), np.uint8)
        scores = aligned(np.tile(ensemble.bias, (cells, 1)))
        outcomes = Outcomes(cells, len(ensemble.thresholds) + new_stumps)

        def fill(rows: slice, picture: Picture, pixels: I32) -> None:
            frame = picture.frame(options.delta)
            counts = respond(
                self._vocabulary.index(self._vocabulary.maps(frame), frame), pixels // options.delta
            )
            search.quantise(counts, search.LEVEL_OF, levels, rows.start)
            fired = counts[count:] > ensemble.thresholds[:, None]
            outcomes.record(rows, 0, fired)
            scores[rows] += fired.T.astype(np.float32) @ ensemble.votes

        labels = lesson.visit(options.pool_pictures, each, rng, fill)
        return Pool(candidates, levels, labels, scores, outcomes)

    def _draw_batch(self, pool: Pool, rng: np.random.Generator) -> tuple[I64, F32]:
        """Cells drawn in proportion to their gradient, and the weights that make up for that."""
        ones = np.ones(len(pool.labels), np.float32)
        gradient = (
            _gradient_norms(self._booster.derivatives(pool.scores, pool.labels, ones, self._classes))
            + _EASY_CELL
        )
        chance = np.minimum(gradient * (BATCH_CELLS / gradient.sum()), 1)
        batch = np.flatnonzero(rng.random(len(chance), np.float32) < chance)
        return batch, (BATCH_CELLS / len(chance) / chance[batch]).astype(np.float32)

    def _fit_batch(self, threads: Executor, pool: Pool, count: int, rng: np.random.Generator) -> None:
        booster, ensemble, classes, l2 = self._booster, self.ensemble, self._classes, self._options.l2
        batch, weights = self._draw_batch(pool, rng)
        scores, labels = pool.scores[batch], pool.labels[batch]
        derivatives = booster.derivatives(scores, labels, weights, classes)

        def screen(blocks: I64) -> F64:
            return search.best_splits(search.sums_above(pool.levels, blocks, batch, derivatives), l2)[0]

        blocks = rng.permutation(len(pool.levels))[: SCREENED // search.BLOCK]
        gains = np.concatenate(list(threads.map(screen, np.array_split(blocks, 8))))
        best = np.argsort(-gains, kind="stable")[:SHORTLIST]
        shortlist = blocks[best // search.BLOCK] * search.BLOCK + best % search.BLOCK
        levels = search.gather(pool.levels, shortlist, batch)
        every_block, every_cell = np.arange(len(levels)), np.arange(len(batch))

        chosen, splits = np.empty(count, np.int64), np.empty(count, np.int32)
        votes, shifts = np.zeros((2, count, len(ensemble.bias)), np.float32)
        for stump in range(count):
            if stump:
                derivatives = booster.derivatives(scores, labels, weights, classes)
            split = booster.choose(
                search.sums_above(levels, every_block, every_cell, derivatives), classes, l2
            )
            chosen[stump], splits[stump] = split.filter, split.level
            below, above = (np.clip(step * self._options.shrinkage, -0.49, 0.49) for step in split[2:])
            votes[stump, :classes], shifts[stump, :classes] = np.rint((above - below) / UNIT) * UNIT, below
            one = slice(stump, stump + 1)
            _add_stumps(levels, chosen[one], splits[one], votes[one], shifts[stump], scores)
        _add_stumps(pool.levels, shortlist[chosen], splits, votes, shifts.sum(axis=0), pool.scores)
        block, lane = np.divmod(shortlist[chosen], search.BLOCK)
        fired = pool.levels[block, :, lane] >= splits[:, None]
        pool.outcomes.record(slice(None), len(ensemble.thresholds), fired)
        self.ensemble = Ensemble(
            ensemble.filters.join(pool.candidates.take(shortlist[chosen])),
            np.append(ensemble.thresholds, search.THRESHOLDS[splits - 1]),
            np.vstack([ensemble.votes, votes]),
            ensemble.bias + shifts.sum(axis=0),
        )


@kernel
def _gradient_norms(derivatives: F32) -> F32:
    width = derivatives.shape[1]
    out = np.empty(len(derivatives), np.float32)
    for sample in range(len(out)):
        size: Any = simd.splat(np.float32(0), HALF_LANES)
        for lane in range(0, width // 2, HALF_LANES):
            gradient = simd.load(derivatives, sample * width + lane, HALF_LANES)
            size += gradient * gradient
        out[sample] = np.sqrt(simd.total(size))
    return out


@kernel
def _add_stumps(levels: U8, filters: I64, splits: I32, votes: F32, shift: F32, scores: F32) -> None:
    cells, depth = scores.shape
    flat = levels.reshape(-1)
    starts = (filters // search.BLOCK) * cells * search.BLOCK + filters % search.BLOCK
    for cell in range(cells):
        for lane in range(0, depth, FLOATS):
            score = simd.load(scores, cell * depth + lane, FLOATS) + simd.load(shift, lane, FLOATS)
            for stump in range(len(starts)):
                fires = flat[np.uint64(starts[stump] + cell * search.BLOCK)] >= splits[stump]
                score += simd.load(votes, stump * depth + lane, FLOATS) * np.float32(fires)
            simd.store(scores, cell * depth + lane, score)
