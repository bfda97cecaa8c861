"""One fixed camera, one labelled picture, default settings."""

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from textond.pipeline import Segmenter
from textond.pipeline.frame import Frame
from textond.pipeline.trust import view
from textond.pipeline.trust.statistics import excess, statistics
from textond.trainer.learning.corpus import Corpus
from textond.trainer.learning.options import choose_options
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.plan.fixed_view import learn_view
from textond.trainer.learning.training import train_in_memory
from textond.trainer.learning.validation.familiar import learn_familiar

PHOTOGRAPH = np.ascontiguousarray(load_sample_image("china.jpg")[::2, ::2, ::-1])
Y, X = np.indices((180, 256))
LENS = (Y - 90) ** 2 / 100**2 + (X - 128) ** 2 / 135**2 < 1
CAR = np.s_[110:160, 60:140]


def shot(left=30, top=20, car=True, lens=True):
    picture = PHOTOGRAPH[top : top + 180, left : left + 256].copy()
    if car:
        picture[CAR] = (30, 30, 220)
    return np.where(LENS[..., None] | (not lens), picture, np.array([90, 0, 90], np.uint8))


@pytest.fixture(scope="module")
def segmenter():
    labels = np.full(LENS.shape, 255, np.uint8)
    labels[15:40, 150:200], labels[50:170, 40:210:8], labels[CAR] = 0, 1, 2
    labels[50:80, 150:], labels[~LENS] = 255, 255
    corpus = Corpus(["sky", "land", "car"], [(0, 0, 0)] * 3, {Picture(shot(), labels): "one.png"})
    return Segmenter.from_bytes(train_in_memory(corpus, choose_options(overrides={"working_size": "256"})))


@pytest.mark.parametrize(
    "picture",
    [shot(car=False), shot() // 5 * 3, cv2.resize(shot(), (352, 288)), shot()[:, 30:-30], shot(left=34)],
    ids=["the car leaves", "the exposure drops", "squeezed", "cut out", "the mast sways"],
)
def test_an_ordinary_change_is_believed_with_a_cautious_margin(segmenter, picture):
    result = segmenter.segment(picture)
    assert not result.unfamiliar, result.reason
    assert result.margin >= 0.04 and result.margins.mean() == pytest.approx(result.margin, abs=1e-4)


@pytest.mark.parametrize(
    ("picture", "reason"),
    [
        (np.roll(shot(), (14, 20), (0, 1)), "moved, swapped or covered"),
        (cv2.resize(load_sample_image("flower.jpg")[..., ::-1], (256, 180)), "moved, swapped or covered"),
        (np.full((180, 256, 3), (70, 80, 110), np.uint8), "moved, swapped or covered"),
        (shot() // 12, "much darker"),
    ],
    ids=["moved", "swapped", "covered", "night"],
)
def test_a_fault_is_flagged_with_its_reason(segmenter, picture, reason):
    result = segmenter.segment(picture)
    assert result.unfamiliar and reason in result.reason


def test_a_camera_that_slips_is_noticed_though_its_long_edges_still_match():
    def shelves(left):
        picture = PHOTOGRAPH[10:202, left : left + 256] // 3
        picture[np.arange(192) % 48 < 10] = 220
        return picture

    labels = np.zeros((192, 256), np.uint8)
    seen = learn_view([Picture(shelves(0), labels)], [])
    same, slipped = (view.thumbnail(Frame(shelves(left), 1)) for left in (0, 24))
    assert view.likeness(view.edge_directions(slipped), seen.edges) > 2 * seen.least_likeness
    assert view.change_of_view(same, 4 / 3, seen) < 0.5 and view.change_of_view(slipped, 4 / 3, seen) > 1


def test_a_teacher_is_believed_in_the_dark_but_not_through_a_cloth():
    familiar = learn_familiar([Picture(shot(lens=False), X.astype(np.uint8))], True, choose_options("best"))
    dark, covered = shot(lens=False) // 5, cv2.GaussianBlur(shot(lens=False), (0, 0), 25) // 5 + 30
    novelties = [excess(statistics(Frame(picture, 1)), familiar)[0] for picture in (dark, covered)]
    assert novelties[0] < 1 < novelties[1]


def test_corners_that_nobody_labelled_have_no_class_until_something_else_is_there(segmenter):
    labels = segmenter.segment(shot()).labels
    assert (labels[~LENS] == 255).mean() > 0.75 and (labels[LENS] == 255).mean() < 0.02
    assert (segmenter.segment(shot(lens=False)).labels == 255).mean() < 0.01


def test_confidence_falls_and_the_margin_grows_away_from_the_training_picture(segmenter):
    near, far = (segmenter.segment(picture, confidence=True) for picture in (shot(), shot()[..., ::-1] // 2))
    assert far.margin > near.margin and far.confidence.max() < 252 <= near.confidence.max()
