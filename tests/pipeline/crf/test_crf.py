import cv2
import numpy as np
import pytest
from scipy import ndimage, special, stats

from textond.pipeline.crf import borders, colour
from textond.pipeline.crf.expansion import grid_graph
from textond.pipeline.crf.grid import edge_weights, label_grid
from textond.pipeline.crf.inference import Unaries, infer
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Crf
from textond.pipeline.scores import IMPOSSIBLE, confidence_of, contenders, pad_classes, resized, softmax
from textond.pipeline.stopwatch import Stopwatch


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def crf_with(**changes):
    fields = {"edge_contrast": 2, "edge_constant": 0.2, "colour_power": 1, "iterations": 2, "borders": "vote"}
    return Crf(**fields | changes, class_bias=np.zeros(2, np.float32))


def test_edge_weights_are_equation_3(rng):
    colours, edges = rng.integers(0, 256, (35, 3), np.uint8), grid_graph(5, 7).edges
    squared = ((colours[edges[:, 0]].astype(float) - colours[edges[:, 1]]) ** 2).sum(axis=1)
    expected = 45 * np.exp(-squared / (2 * squared.mean())) + 10
    np.testing.assert_allclose(edge_weights(colours, edges, 45.0, 10.0), expected, rtol=2e-4)
    np.testing.assert_allclose(edge_weights(colours * 0, edges, 45.0, 10.0), 55, rtol=2e-4)


def test_mixture_matches_naive_em(rng):
    centres = rng.integers(40, 215, (4, 3))
    colours = np.clip(centres[rng.integers(4, size=900)] + rng.normal(0, 12, (900, 3)), 0, 255).astype(
        np.uint8
    )
    points = (colours - 128.0) / colour.SCALE
    sample = points[(np.arange(colour.SAMPLES) * 0.6180339887 % 1 * 900).astype(int)]

    def posterior(shares, at):
        densities = [
            np.log(own.sum())
            + stats.multivariate_normal(
                np.average(sample, 0, own),
                np.cov(sample.T, aweights=own, ddof=0) + colour.VARIANCE_FLOOR * np.eye(3),
            ).logpdf(at)
            for own in shares.T
        ]
        return special.softmax(np.transpose(densities), axis=1)

    shares = np.eye(colour.SAMPLES, colour.COMPONENTS)
    for _ in range(colour.EM_STEPS):
        shares = posterior(shares, sample)
    found = colour.soft_assign(colour.fit_mixture(colours), colours)
    np.testing.assert_allclose(found[:, :15], posterior(shares, points), atol=5e-3)


def test_colour_potential_is_equations_5_and_8(rng):
    shares = rng.dirichlet(np.ones(16), 50).astype(np.float32)
    labels, costs = rng.integers(3, size=50).astype(np.uint8), rng.random((3, 50), np.float32)
    table = ((np.eye(3)[labels].T @ shares + 0.1) / (shares.sum(axis=0) + 0.1)) ** 3
    found = colour.with_colour(costs, shares, colour.class_table(shares, labels, 3, 3.0))
    np.testing.assert_allclose(found, costs - np.log(table @ shares.T), atol=1e-3)


@pytest.mark.parametrize("classes", [2, 21, 255])
def test_score_helpers_match_numpy(rng, classes):
    raw = rng.standard_normal((30, 40, classes), np.float32)
    raw[..., -1] += 1
    scores, flat = pad_classes(raw, IMPOSSIBLE), raw.reshape(-1, classes)
    present, costs, places = contenders(scores)
    np.testing.assert_array_equal(present[places], flat.argmax(axis=1))
    assert np.all(np.diff(np.bincount(places)) <= 0)
    np.testing.assert_allclose(costs, flat.max(axis=1) - flat[:, present].T)
    chances = softmax(scores.reshape(len(flat), -1), 1.0)
    np.testing.assert_allclose(chances[:, :classes], special.softmax(flat, axis=1), atol=1e-4)
    labels = rng.integers(classes, size=(59, 79)).astype(np.uint8)
    y, x = np.indices(labels.shape) // 2
    chances = chances.reshape(scores.shape)
    np.testing.assert_allclose(confidence_of(labels, chances, 2), 255 * chances[y, x, labels], atol=0.51)


def test_resizing_scores_matches_opencv(rng):
    coarse = rng.random((5, 7, 16), np.float32)
    np.testing.assert_allclose(resized(coarse, 18, 23, False), cv2.resize(coarse, (23, 18)), atol=1e-5)


@pytest.mark.parametrize(("shape", "delta"), [((24, 32), 4), ((3, 30), 3), ((40, 8), 8)])
def test_border_votes_match_a_naive_twin(rng, shape, delta):
    frame = Frame(rng.integers(90, 150, (*shape, 3), np.uint8), delta)
    winners = rng.choice(3, (frame.rows, frame.columns), p=[0.7, 0.15, 0.15])
    labelling = label_grid(
        frame, pad_classes(99 * np.eye(3, dtype=np.float32)[winners], IMPOSSIBLE), crf_with(), Stopwatch()
    )
    mixed = ndimage.maximum_filter(winners, 3) != ndimage.minimum_filter(winners, 3)
    np.testing.assert_array_equal(borders.border_cells(winners.astype(np.uint8)), mixed)
    found = borders.label_pixels(frame, labelling, crf_with())
    for y, x in np.ndindex(shape):
        votes = np.zeros(3)
        for down, right in np.ndindex(3, 3):
            row, column = y // delta + down - 1, x // delta + right - 1
            apart = ((y + 0.5) / delta - row - 0.5) ** 2 + ((x + 0.5) / delta - column - 0.5) ** 2
            cell = np.clip(row, 0, frame.rows - 1), np.clip(column, 0, frame.columns - 1)
            unlike = ((frame.bgr[y, x] - frame.shrunk(delta)[cell].astype(float)) ** 2).sum()
            nearness = np.exp(-apart / (2 * borders.VOTE_REACH**2))
            votes[winners[cell]] += nearness / (1 + unlike / borders.VOTE_TOLERANCE**2) ** 2
        assert votes[found[y, x]] >= votes.max() * 0.9999


@pytest.mark.parametrize(("method", "most_wrong"), [("cut", 0), ("vote", 3), ("scores", 30)])
def test_borders_follow_a_slanted_edge_to_the_pixel(rng, method, most_wrong):
    y, x = np.indices((62, 83))
    truth = (y > 0.45 * x + 9).astype(np.uint8)
    picture = np.array([[200, 150, 90], [40, 110, 60]])[truth] + rng.integers(-4, 5, (*truth.shape, 3))
    frame = Frame(picture.astype(np.uint8), 4)
    share = cv2.resize(
        np.pad(truth, ((0, 2), (0, 1)), "edge").astype(np.float32), (21, 16), interpolation=cv2.INTER_AREA
    )
    scores = pad_classes(3 * np.dstack([1 - share, share]), IMPOSSIBLE)

    def wrong(crf):
        return np.count_nonzero(infer(frame, Unaries(scores, []), crf, Stopwatch()).pixels != truth)

    assert wrong(crf_with(borders=method)) <= most_wrong < 40 < wrong(crf_with(borders="blocks"))


def test_colour_wins_back_a_patch_that_the_unaries_got_wrong():
    picture = np.full((80, 80, 3), 40, np.uint8)
    picture[:, 40:] = 200
    margin = np.where(np.arange(20) < 10, -2.0, 2.0) * np.ones((20, 1))
    margin[5:11, 12:18] = -0.8
    frame, scores = Frame(picture, 4), pad_classes(np.dstack([0 * margin, margin]), IMPOSSIBLE)
    weak_edges = {"edge_contrast": 0, "edge_constant": 0.05}
    assert (
        label_grid(frame, scores, crf_with(colour_power=0, **weak_edges), Stopwatch()).labels.sum()
        == 200 - 36
    )
    assert label_grid(frame, scores, crf_with(colour_power=1, **weak_edges), Stopwatch()).labels.sum() == 200
