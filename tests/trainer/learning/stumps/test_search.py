import itertools

import numpy as np
import pytest
from scipy import special

from textond.pipeline.scores import IMPOSSIBLE, pad_classes
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.stumps import boosters, boosting, search
from textond.trainer.learning.stumps.shape_filters import NO_FILTERS, draw_filters

L2 = 0.5


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def batch(rng, classes, count=300):
    scores = rng.standard_normal((count, classes), np.float32)
    return scores, rng.integers(classes, size=count).astype(np.uint8), rng.random(count, np.float32)


def halves(rows, classes):
    return np.moveaxis(rows.reshape(*rows.shape[:-1], 2, -1)[..., :classes], -2, 0)


def quantised(counts):
    levels = np.empty((len(counts) // search.BLOCK, counts.shape[1], search.BLOCK), np.uint8)
    search.quantise(counts, search.LEVEL_OF, levels, 0)
    return levels


@pytest.mark.parametrize("classes", [2, 21])
def test_derivatives_are_the_textbook_ones(rng, classes):
    scores, labels, weights = batch(rng, classes)
    arguments, truth = (pad_classes(scores, IMPOSSIBLE), labels, weights, classes), np.eye(classes)[labels]
    chances, signs = special.softmax(scores, axis=1), 2 * truth - 1
    for derive, expected in (
        (boosters.softmax_derivatives, [truth - chances, chances * (1 - chances)]),
        (boosters.joint_derivatives, [signs * np.exp(-signs * scores), np.exp(-signs * scores)]),
    ):
        found = halves(derive(*arguments), classes)
        np.testing.assert_allclose(found, np.array(expected) * weights[:, None], rtol=2e-4, atol=1e-4)


@pytest.mark.parametrize("classes", [3, 21])
def test_the_search_matches_a_naive_twin(rng, classes):
    scores, labels, weights = batch(rng, classes)
    counts = np.exp(rng.uniform(-1, 8, (24, 400))).astype(np.uint16)
    samples, blocks = np.sort(rng.permutation(400)[:300]), np.array([2, 0])
    derivatives = boosters.softmax_derivatives(pad_classes(scores, IMPOSSIBLE), labels, weights, classes)
    sums = search.sums_above(quantised(counts), blocks, samples, derivatives)
    chosen = np.r_[16:24, 0:8]
    fires = counts[chosen][:, None, samples] > search.THRESHOLDS[:, None]
    np.testing.assert_allclose(sums[:, 1:], fires @ derivatives, atol=1e-3)
    np.testing.assert_array_equal(
        search.gather(quantised(counts), chosen, samples), quantised(counts[chosen][:, samples])
    )

    sides = [halves(side @ derivatives, classes) for side in (~fires, fires)]
    gains = sum((gradient**2 / (hessian + L2)).sum(axis=2) for gradient, hessian in sides)
    split = boosters.choose_unshared(sums, classes, L2)
    best = split.filter, split.level - 1
    assert gains[best] == pytest.approx(gains.max(), rel=1e-4)
    for values, (gradient, hessian) in zip((split.below, split.above), sides, strict=True):
        np.testing.assert_allclose(values, gradient[best] / (hessian[best] + L2), atol=1e-4)


def test_joint_boosting_finds_the_sharing_set_that_brute_force_finds(rng):
    classes, count = 6, 3000
    labels = rng.integers(classes, size=count).astype(np.uint8)
    counts = rng.integers(0, 3, (8, count)).astype(np.uint16)
    counts[5] = np.where(np.isin(labels, [1, 3, 4]) ^ (rng.random(count) < 0.05), 9, 0)
    zeros = pad_classes(np.zeros((count, classes), np.float32), IMPOSSIBLE)
    derivatives = boosters.joint_derivatives(zeros, labels, np.ones(count, np.float32), classes)
    sums = search.sums_above(quantised(counts), np.arange(1), np.arange(count), derivatives)
    split = boosters.choose_shared(sums, classes, 1e-3)
    fires, signs = counts[5] > 0, 2 * np.eye(classes)[labels] - 1

    def stump(sharing):
        values = np.tile(signs.mean(axis=0), (count, 1))  # each class's constant
        for side in (fires, ~fires):
            values[np.ix_(side, sharing)] = signs[np.ix_(side, sharing)].mean()
        return values

    sets = [list(chosen) for size in range(1, 7) for chosen in itertools.combinations(range(classes), size)]
    errors = [((signs - stump(sharing)) ** 2).sum() for sharing in sets]
    found = np.flatnonzero(split.above != split.below).tolist()
    # A set and its complement are told apart by the same filter, and are nearly as good.
    assert split.filter == 5 and found in ([1, 3, 4], [0, 2, 5])
    assert errors[sets.index(found)] <= sorted(errors)[1]
    np.testing.assert_allclose(np.where(fires[:, None], split.above, split.below), stump(found), atol=1e-3)


def test_applying_stumps_by_level_matches_numpy(rng):
    counts = np.exp(rng.uniform(-1, 8, (16, 90))).astype(np.uint16)
    filters, splits = np.array([3, 12, 3]), np.array([1, 9, 15], np.int32)
    votes, shift = rng.standard_normal((3, 32), np.float32), rng.standard_normal(32, np.float32)
    expected = (search.THRESHOLDS[splits - 1] < counts[filters].T) @ votes
    by_level = np.zeros((90, 32), np.float32)
    boosting._add_stumps(quantised(counts), filters, splits, votes, shift, by_level)
    np.testing.assert_allclose(by_level, expected + shift, atol=1e-5)


def test_pixels_are_drawn_by_weight_and_a_thin_stroke_is_found(rng):
    labels = np.full((50, 60), 255, np.uint8)
    labels[7, 3:33], labels[20:50, 40:50] = 1, 0
    weights = np.zeros(256)
    weights[:2] = 1, 10
    places, drawn = Picture(None, labels).draw(weights, 200, rng)
    np.testing.assert_array_equal(labels[tuple(places.T)], drawn)
    assert np.bincount(drawn).tolist() == [100, 100]
    assert len(Picture(None, labels * 0 + 255).draw(weights, 9, rng)[1]) == 0
    doubted = np.where(labels == 1, 1 / 3, 1).astype(np.float32)
    assert np.bincount(Picture(None, labels, doubted).draw(weights, 200, rng)[1]).tolist() == [150, 50]


@pytest.mark.parametrize("longest", [1, 5, 60])
def test_candidate_rectangles_stay_within_their_reach(rng, longest):
    filters = NO_FILTERS
    for _ in range(4):
        filters = draw_filters(2000, np.full(10, 0.1), longest, filters, rng)
        sides = filters.rectangles[:, 2:] - filters.rectangles[:, :2]
        assert (sides.min(), sides.max()) == (1, longest) and np.abs(filters.rectangles).max() <= longest + 1
