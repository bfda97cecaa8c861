import numpy as np
import pytest
from scipy import special

from textond.trainer.learning import adam
from textond.trainer.learning.options import choose_options
from textond.trainer.learning.stumps import refitting
from textond.trainer.learning.stumps.learner import stumps_after


def recorded(fired):
    """As boosting records them: the older stumps picture by picture, then the new ones."""
    outcomes = refitting.Outcomes(fired.shape[1], len(fired))
    for cells in (slice(0, 7), slice(7, None)):
        outcomes.record(cells, 0, np.ascontiguousarray(fired[:11, cells]))
    outcomes.record(slice(None), 11, fired[11:])
    return outcomes


def test_outcomes_and_their_centring_match_a_naive_twin():
    rng = np.random.default_rng(0)
    fired, cells, offsets = rng.random((21, 40)) < 0.3, rng.permutation(40)[:9], rng.integers(50, size=9)
    means, keep = rng.random(21, np.float32), rng.random(71, np.float32)
    scaling = np.stack([means, np.ones_like(means)])
    found = adam.standardise(recorded(fired).of(cells), np.arange(9), scaling, keep, offsets)
    np.testing.assert_allclose(
        found, (fired.T[cells] - means) * keep[offsets[:, None] + np.arange(21)], atol=1e-6
    )


def test_refitting_finds_the_votes_that_made_the_labels():
    rng = np.random.default_rng(0)
    fired, true = rng.random((30, 72_000)) < 0.3, rng.normal(0, 0.2, (30, 3))
    true -= true.mean(axis=1, keepdims=True)
    labels = (fired.T @ true + rng.gumbel(size=(72_000, 3))).argmax(axis=1).astype(np.uint8)
    votes, bias = refitting.refit(recorded(fired), labels, 0 * true, np.zeros(3), 1.0, rng)
    assert np.corrcoef(votes.ravel(), true.ravel())[0, 1] > 0.95
    shares = special.softmax(fired.T @ votes + bias, axis=1).mean(axis=0)
    np.testing.assert_allclose(shares, np.bincount(labels) / len(labels), atol=0.02)


@pytest.mark.parametrize(
    ("booster", "expected"), [("softmax", [40, 80, 120, 120]), ("joint", [30, 60, 90, 120])]
)
def test_the_last_pools_only_refit_unless_classes_share_their_votes(booster, expected):
    options = choose_options(overrides={"stumps": "120", "pools": "4", "booster": booster})
    assert [stumps_after(pools, options) for pools in range(1, 5)] == expected
