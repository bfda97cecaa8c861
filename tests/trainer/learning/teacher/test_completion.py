import numpy as np
import pytest

from textond.pipeline.terms.evidence import PixelScores
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.teacher.completion import completed, prior_shift


@pytest.fixture
def thin_class():
    """Strokes with as much of a rare class as of the rest; its true pixels; a balanced head's guesses."""
    rng, strokes = np.random.default_rng(0), np.full((300, 300), 255, np.uint8)
    strokes[:2], strokes[2:4] = 0, 1
    truth = rng.random(strokes.shape) < 0.1
    odds = 3 * (rng.standard_normal(strokes.shape, np.float32) + np.where(truth, 1.5, -1.5))
    first = (odds > 0).astype(np.uint8)
    return Picture(None, strokes), truth, odds, PixelScores(first, 1 - first, abs(odds), np.ones_like(odds))


def test_the_prior_shift_takes_back_the_share_that_strokes_add_to_a_rare_class(thin_class):
    picture, truth, odds, pixels = thin_class
    shift = prior_shift([picture], [pixels], 2)
    assert (odds > 0).mean() - truth.mean() > 0.05
    assert (odds + shift[1] - shift[0] > 0).mean() == pytest.approx(truth.mean(), abs=0.015)


def test_finished_pictures_shift_nothing():
    pictures = [Picture(None, (np.arange(100).reshape(10, 10) < count).astype(np.uint8)) for count in (5, 60)]
    np.testing.assert_allclose(prior_shift(pictures, [None, None], 3), 0, atol=1e-9)


def test_completion_keeps_the_users_labels_and_never_outweighs_them(thin_class):
    picture, _, odds, pixels = thin_class
    filled = completed(picture, pixels)
    np.testing.assert_array_equal(filled.labels[:4], picture.labels[:4])
    assert (filled.labels[4:][abs(odds[4:]) < 0.8] == 255).all() and (
        filled.labels[4:][odds[4:] > 1] == 1
    ).all()
    assert 1.5 * picture.mass < filled.mass < 2 * picture.mass
