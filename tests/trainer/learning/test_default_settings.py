"""The default preset, unchanged, on kinds of data that break naive settings. Textures are photographs."""

import cv2
import numpy as np
import pytest
from skimage import data
from sklearn.datasets import load_sample_image

from textond.pipeline import Segmenter
from textond.trainer.evaluation.scores import Scores, confusion
from textond.trainer.learning.options import choose_options
from textond.trainer.learning.training import train

DRIVE = np.s_[120:205, 20:300]
GRAVEL, GRASS, BRICK = data.gravel(), data.grass(), data.brick()


def swatch(texture, tint, shape, rng):
    """A random part of a grey photograph, tinted."""
    tiled = np.pad(texture, [(0, side) for side in shape], mode="reflect")
    y, x = rng.integers(512, size=2)
    return tiled[y : y + shape[0], x : x + shape[1], None] * np.array(tint)


def shot(picture, rng):
    return np.clip(picture * rng.uniform(0.9, 1.1) + rng.normal(0, 2, picture.shape), 0, 255).astype(np.uint8)


def yard(cover, seed):
    """One fixed view with a gravel drive; `cover` marks where leaves lie."""
    rng = np.random.default_rng(seed)
    picture = (
        cv2.resize(load_sample_image("china.jpg")[..., ::-1], (320, 213), interpolation=cv2.INTER_AREA) * 1.0
    )
    labels = np.zeros((213, 320), np.uint8)
    picture[DRIVE], labels[DRIVE] = swatch(GRAVEL, (1, 1, 1), (85, 280), np.random.default_rng(0)), 1
    picture[cover], labels[cover] = swatch(GRASS, (0.9, 1, 1.05), labels.shape, rng)[cover], 2
    return shot(picture, rng), labels


def on_drive(where):
    cover = np.zeros((213, 320), bool)
    cover[DRIVE] = where
    return cover


@pytest.mark.parametrize("held_out", [0, 2])
def test_a_fixed_camera_that_saw_only_bare_and_covered_measures_partial_cover(in_memory, held_out):
    pairs = [yard(on_drive(seed % 2), seed) for seed in range(4 + held_out)]
    dataset = in_memory(["other", "drive", "leaves"], pairs[:4], pairs[4:])
    segmenter = Segmenter.from_bytes(train(dataset, choose_options()))
    y, x = np.indices((85, 280))
    patches = cv2.resize(np.random.default_rng(0).random((4, 10)), (280, 85), interpolation=cv2.INTER_CUBIC)
    for where in (x < 28, x < 196, x > 140, y < 25, y > 25, patches > 0.7, patches > 0.3, x < 0, x >= 0):
        result = segmenter.segment(yard(on_drive(where), 50)[0])
        assert (result.labels[DRIVE] == 2).mean() == pytest.approx(where.mean(), abs=0.05)
        assert not result.unfamiliar
    elsewhere = np.zeros((213, 320), bool)
    elsewhere[15:70, 200:290] = True
    labels = segmenter.segment(yard(elsewhere, 51)[0]).labels
    assert (labels[elsewhere] == 2).mean() > 0.9
    assert (labels == 2).mean() == pytest.approx(elsewhere.mean(), abs=0.02)


def scores_after_training(in_memory, make, training, validation):
    pairs = [make(np.random.default_rng(seed)) for seed in range(training + validation + 6)]
    dataset = in_memory(["gravel", "grass", "brick"], pairs[:training], pairs[training:-6])
    segmenter = Segmenter.from_bytes(train(dataset, choose_options()))
    return Scores(
        sum(confusion(truth, segmenter.segment(picture).labels, 3) for picture, truth in pairs[-6:])
    )


def collage(labels, rng, zoom=1):
    small = [side // zoom for side in labels.shape]
    looks = ((GRAVEL, (1, 1, 1)), (GRASS, (0.8, 1, 0.9)), (BRICK, (0.9, 1, 1.2)))
    layers = [cv2.resize(shot(swatch(*look, small, rng), rng), labels.shape[::-1]) for look in looks]
    return np.where(
        labels[..., None] == 2, layers[2], np.where(labels[..., None] == 1, *layers[1::-1])
    ), labels


def test_with_more_degrading_textures_are_known_in_a_soft_sub_stream(in_memory):
    def make(seed):
        rng = np.random.default_rng(seed)
        field = cv2.resize(rng.random((3, 4, 3)), (256, 192), interpolation=cv2.INTER_CUBIC)
        labels = field.argmax(axis=2).astype(np.uint8)
        greys = [shot(swatch(look, (1, 1, 1), labels.shape, rng), rng) for look in (GRAVEL, GRASS, BRICK)]
        return np.choose(labels[..., None], greys), labels

    dataset = in_memory(["gravel", "grass", "brick"], [make(seed) for seed in range(5)], [])
    segmenter = Segmenter.from_bytes(train(dataset, choose_options(overrides={"degrading": "0.4"})))
    right = [
        segmenter.segment(
            cv2.resize(picture, (128, 96), interpolation=cv2.INTER_AREA), full_size=False
        ).labels
        == truth
        for picture, truth in map(make, range(5, 8))
    ]
    assert np.mean(right) > 0.8  # 0.72 with no degraded variations


def test_sixty_thumbnails(in_memory):
    def make(rng):
        field = cv2.resize(rng.random((4, 4, 3)), (96, 96), interpolation=cv2.INTER_CUBIC)
        return collage(field.argmax(axis=2).astype(np.uint8), rng)

    assert scores_after_training(in_memory, make, 48, 12).miou > 88


def test_small_and_thin_things_in_twenty_large_frames(in_memory):
    def make(rng):
        labels = (np.indices((1080, 1920))[0] > rng.integers(400, 700)).astype(np.uint8)
        for _ in range(3):
            x, y = (int(value) for value in rng.integers(100, (1800, 600)))
            cv2.line(labels, (x, y), (x + int(rng.integers(-90, 90)), y + 400), 2, 20)
            cv2.circle(labels, (1920 - x, y + 300), 42, 2, -1)
        return collage(labels, rng, zoom=3)

    scores = scores_after_training(in_memory, make, 16, 4)
    assert 0.015 < scores.matrix[2].sum() / scores.matrix.sum() < 0.025
    assert scores.accuracy[2] > 75 and scores.iou[2] > 65
