import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Level, Stumps, Textons
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Update
from textond.pipeline.terms.textons.stumps import StumpScorer
from textond.pipeline.terms.textons.words import CodebookLevel
from textond.pipeline.window import Window
from textond.trainer.learning.stumps.shape_filters import Responder, ShapeFilters

KINDS = (Textons(descriptor="pattern", shrink=1, step=1), Textons(descriptor="pattern", shrink=2, step=2))


def stumps_of(words, rectangles, thresholds, votes):
    return Stumps(
        textons=KINDS,
        words=np.array(words, np.uint16),
        rectangles=np.array(rectangles, np.int16),
        thresholds=np.array(thresholds, np.uint16),
        votes=np.array(votes, np.int8),
        unit=1 / 64,
        bias=np.arange(len(votes[0]), dtype=np.float32),
    )


def score(stumps, frame, update=None):
    return StumpScorer(stumps).score(frame, Stopwatch(), update).scores[..., : len(stumps.bias)]


def naive_counts(stumps, frame, maps):
    planes = np.zeros((2 * 243, frame.rows, frame.columns), int)
    for number, (words, kind) in enumerate(zip(maps, KINDS, strict=True)):
        y, x = (np.indices(words.shape) * kind.stride + kind.stride // 2) // frame.delta
        np.add.at(
            planes, (243 * number + words, y.clip(max=frame.rows - 1), x.clip(max=frame.columns - 1)), 1
        )
    counts = []
    for word, (top, left, bottom, right) in zip(stumps.words, stumps.rectangles, strict=True):
        down = np.arange(frame.rows) - np.arange(frame.rows)[:, None]
        across = np.arange(frame.columns) - np.arange(frame.columns)[:, None]
        counts.append(
            ((down >= top) & (down < bottom)) @ planes[word] @ ((across >= left) & (across < right)).T
        )
    return np.array(counts)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    height=st.integers(1, 50),
    width=st.integers(1, 150),
    delta=st.sampled_from([1, 2, 3, 4]),
    classes=st.sampled_from([2, 17, 40]),
    count=st.sampled_from([1, 50, 300]),
    share=st.sampled_from([0.01, 0.5, 1.0]),
)
def test_scores_and_training_responses_match_a_naive_twin(height, width, delta, classes, count, share):
    rng = np.random.default_rng([height, width, count])
    frame = Frame(rng.integers(100, 110, (height, width, 3), np.uint8), delta)
    vocabulary = StumpScorer(stumps_of([0], [[0, 0, 1, 1]], [0], [[0, 0]])).vocabulary
    maps = vocabulary.maps(frame)
    words = rng.choice(np.concatenate([maps[0].ravel(), maps[1].ravel() + 243]), count)
    reach = rng.choice([2, 20])
    starts = rng.integers(-2 * reach, reach, (count, 2))
    rectangles = np.hstack([starts, starts + rng.integers(1, 3 * reach, (count, 2))])
    stumps = stumps_of(
        words, rectangles, rng.integers(0, 6, count), rng.integers(-128, 128, (count, classes))
    )
    counts = naive_counts(stumps, frame, maps)
    fired = counts > stumps.thresholds[:, None, None]
    expected = np.tensordot(fired, stumps.votes / 64, (0, 0)) + stumps.bias

    wanted = rng.random((frame.rows, frame.columns)) < share
    wanted[-1, -1] = True
    np.testing.assert_allclose(score(stumps, frame), expected, atol=1e-3)
    update = Update(Window(frame, wanted, stride=4), maps)
    np.testing.assert_allclose(score(stumps, frame, update)[wanted], expected[wanted], atol=1e-3)
    cells = np.ascontiguousarray(np.argwhere(wanted), np.int32)
    responses = Responder(ShapeFilters(stumps.words, stumps.rectangles))(vocabulary.index(maps, frame), cells)
    np.testing.assert_array_equal(responses, counts[:, wanted])


def test_neither_wrapping_counts_nor_many_large_votes_change_the_scores():
    frame = Frame(np.full((400, 400, 3), 90, np.uint8), 4)  # 160,000 of one word
    flat_word, count = 121, 1000
    stumps = stumps_of([flat_word] * count, [[-2, -2, 2, 2]] * count, [255] * count, [[127, -128]] * count)
    scores = score(stumps, frame)
    np.testing.assert_allclose(scores[90, 90], np.array([127, -128]) * count / 64 + [0, 1])
    np.testing.assert_allclose(scores[0, 0], [0, 1])


@pytest.mark.parametrize(("count", "branches"), [(0, 4), (1, 1), (203, 16), (203, 37)])
def test_codebook_search_matches_a_naive_twin(count, branches):
    rng = np.random.default_rng(0)
    weights, bias = (
        rng.standard_normal((5, 17, branches), np.float32),
        rng.standard_normal((5, branches), np.float32),
    )
    samples, nodes = (
        rng.standard_normal((count, 17), np.float32),
        rng.integers(5, size=count).astype(np.uint16),
    )
    expected = nodes * branches + (np.einsum("nd,ndb->nb", samples, weights[nodes]) + bias[nodes]).argmax(
        axis=1
    )
    np.testing.assert_array_equal(
        CodebookLevel(Level(weights=weights, bias=bias)).descend(samples, nodes), expected
    )
