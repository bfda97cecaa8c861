import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_image
from sklearn.linear_model import LogisticRegression

from textond.pipeline import Segmenter
from textond.pipeline.errors import InputError
from textond.trainer.learning import pixel_stumps
from textond.trainer.learning.corpus import _guessed, weighing_at_most
from textond.trainer.learning.footage import load_footage
from textond.trainer.learning.location import FixtureLearner
from textond.trainer.learning.options import choose_options
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.progress import Cancelled, silent
from textond.trainer.learning.teacher.probe import fit_probe
from textond.trainer.learning.training import train

real_weights = pytest.mark.skipif(
    not os.environ.get("TEXTOND_REAL_WEIGHTS"), reason="set TEXTOND_REAL_WEIGHTS=1 to download them"
)


def test_the_probe_matches_scikit_learn():
    rng = np.random.default_rng(0)
    tokens = rng.standard_normal((500, 6), np.float32) * np.float32([8, 4, 2, 1, 1, 0.5])
    labels = (tokens[:, :3] / (8, 4, 2) + rng.normal(0, 0.5, (500, 3))).argmax(axis=1)
    weights, _ = fit_probe(tokens, np.eye(3, dtype=np.float32)[labels], 0.05)
    np.testing.assert_allclose(
        weights, LogisticRegression(C=1 / (0.05 * 500)).fit(tokens, labels).coef_.T, atol=0.02
    )


def test_the_pixel_stumps_levels_match_a_naive_twin():
    rng = np.random.default_rng(0)
    features, (lowest, scales) = rng.standard_normal((37, 22), np.float32), rng.random((2, 22), np.float32)
    expected = ((features + lowest) * (20 * scales)).clip(0, 31).astype(int)
    np.testing.assert_array_equal(pixel_stumps._levels(features, -lowest, 20 * scales), expected.T)


def test_the_pixel_stumps_sums_match_a_naive_twin():
    rng = np.random.default_rng(0)
    levels, labels = rng.integers(32, size=300, dtype=np.int32), rng.integers(3, size=300).astype(np.uint8)
    chances = rng.dirichlet(np.ones(3), 300).astype(np.float32)
    expected = np.eye(32)[levels].T @ np.array([np.eye(3)[labels] - chances, chances * (1 - chances)])
    np.testing.assert_allclose(pixel_stumps._sums_by_level(levels, chances, labels, 3), expected, atol=1e-4)


def test_footage_gives_a_frame_of_each_rare_moment_and_names_what_it_cannot_read(scene, tmp_path):
    day, other = scene(0)[0], scene(1)[0]
    for number, picture in enumerate([day] * 9 + [day // 6] + [day] * 5 + [other]):
        cv2.imwrite(tmp_path / f"{number}.jpg", cv2.add(picture, (number % 3,) * 3))
    (tmp_path / "broken.jpg").write_bytes(b"nothing")
    options = choose_options(overrides={"footage_frames": "3", "working_size": "160"})
    with ThreadPoolExecutor(1) as threads:
        frames, errors = load_footage([tmp_path], options, threads, silent)
        with pytest.raises(InputError, match=r"no picture or video can be read.*broken"):
            load_footage([tmp_path / "broken.jpg"], options, threads, silent)
    for frame, expected in zip(
        sorted(frames, key=lambda each: each.bgr.mean()),
        sorted([day, day // 6, other], key=np.mean),
        strict=True,
    ):
        assert cv2.absdiff(frame.bgr, expected).mean() < 8
    assert len(errors) == 1 and "broken.jpg" in errors[0]


def test_only_classes_that_never_move_get_a_place():
    rng, pictures = np.random.default_rng(0), []
    for _ in range(12):
        labels = np.ones((96, 128), np.uint8)
        labels[:40], labels[40:, : rng.choice([0, 50, 128])] = (
            0,
            2,
        )  # sky; snow on none, some or all of the ground
        pictures.append(Picture(None, labels))
    table = FixtureLearner().learn(SimpleNamespace(pictures=pictures, classes=3), 1, []).table
    assert (table[42:, :, 0] < 0).all() and not table[:41, :, 0].any() and not table[..., 1:].any()


def test_a_models_labels_never_outweigh_the_users():
    strokes, polygon = np.full((100, 100), 255, np.uint8), np.zeros((100, 100), np.uint8)
    strokes[50, :40], polygon[50, :40] = 1, 255
    own = Picture(None, strokes)
    assert 0 < _guessed(own, polygon).mass < own.mass / 2
    untouched = _guessed(Picture(None, strokes * 0 + 255), polygon)
    assert sum(each.mass for each in weighing_at_most([untouched] * 3, own.mass)) == pytest.approx(own.mass)


def test_progress_is_reported_and_can_cancel(tiny_data, quick_options):
    stages = []

    def progress(stage, done, total):
        stages.append(stage)
        if stage == "Validating" and done == 1:
            raise Cancelled

    with pytest.raises(Cancelled):
        train(tiny_data, quick_options(), progress=progress)
    assert list(dict.fromkeys(stages)) == ["Pictures", "Textons", "Validating"]


@real_weights
def test_footage_teaches_the_default_preset_a_night_that_nobody_labelled(in_memory, quick_options, tmp_path):
    day = np.ascontiguousarray(
        cv2.resize(load_sample_image("china.jpg"), (240, 160), interpolation=cv2.INTER_AREA)[..., ::-1]
    )
    labels = np.full(day.shape[:2], 255, np.uint8)
    labels[2:45, 130:235], labels[2:40, 2:25], labels[95:158] = 0, 0, 1

    def night(seed):
        rng = np.random.default_rng(seed)
        lit = day * np.where(day.min(axis=2, keepdims=True) > 190, (0.3, 0.15, 0.08), (0.5, 0.8, 1.0))
        return (lit * rng.uniform(0.7, 1) + rng.normal(0, 2, day.shape)).clip(0, 255).astype(np.uint8)

    for seed in range(4):
        cv2.imwrite(tmp_path / f"{seed}.png", night(seed))
    data, options = in_memory(["sky", "land"], [(day, labels)]), quick_options(teacher_tokens=300)
    alone, taught = (
        Segmenter.from_bytes(train(data, options, footage=footage)) for footage in ([], [tmp_path])
    )
    assert "teacher" not in taught.info.terms
    result = taught.segment(night(9))
    assert (result.labels == labels)[labels != 255].mean() > 0.97 and not result.unfamiliar
    assert alone.segment(night(9)).margin > result.margin
