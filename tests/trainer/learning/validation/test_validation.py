from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from textond.pipeline import Segmenter
from textond.pipeline.scores import pad_classes
from textond.pipeline.terms.evidence import Evidence
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.options import choose_options
from textond.trainer.learning.pictures import Picture, weights_for
from textond.trainer.learning.plan.folds import assign_folds
from textond.trainer.learning.progress import silent
from textond.trainer.learning.validation import calibration, flag, tuning
from textond.trainer.learning.validation.held_out import HeldOut, Trial


def test_the_climb_finds_the_peak_and_ignores_gains_within_the_noise():
    choices = {"a": [0, 1, 2, 4, 8], "b": [0, 1, 2]}
    best = tuning.climb({"a": 0, "b": 1}, choices, lambda p: -abs(p["a"] - 4) + 0.01 * p["b"], 0.05)
    assert best == {"a": 4, "b": 1}


def tuned(tiny_model, truth, scores_of):
    """The parameters for a flat picture with these labels, if the stumps gave these scores."""
    options, rng = replace(choose_options(), scenes="few", borders="blocks"), np.random.default_rng(0)
    stumps = Segmenter.load(tiny_model).model.terms[0]
    picture = Picture(np.zeros((*truth.shape, 3), np.uint8), truth)
    trials = [
        Trial(
            picture,
            picture.frame(4),
            [stumps],
            [Evidence(pad_classes(scores_of(np.eye(2)[truth[::4, ::4]], rng)))],
        )
        for _ in range(3)
    ]
    with ThreadPoolExecutor(1) as threads:
        lesson = Lesson(options, 2, weights_for(picture.pixels[:2], 0.5), [], [], threads, None, silent)
        start = tuning.default_parameters([stumps], options)
        return tuning.tune(HeldOut(trials, lesson), start)


def test_noisy_scores_stay_smoothed_and_small_things_are_not_smoothed_away(tiny_model):
    y, x = np.indices((96, 96)) // 4
    noisy = tuned(
        tiny_model, (x >= 12).astype(np.uint8), lambda truth, rng: truth + rng.normal(0, 1.5, truth.shape)
    )
    dotted = tuned(tiny_model, ((x % 3 == 0) & (y % 3 == 0)).astype(np.uint8), lambda truth, _: truth * 2.5)
    assert noisy["edge_contrast"] >= 2 and dotted["edge_contrast"] <= 0.25


@pytest.mark.parametrize("count", [12, 200])
@pytest.mark.parametrize("by_doubt", [False, True])
def test_margins_hold_nine_in_ten_new_errors(tiny_model, count, by_doubt):
    rng, start = np.random.default_rng(0), Segmenter.load(tiny_model).model.trust

    def draw(count):
        doubts, distances = rng.uniform(0.005, 0.05, count), rng.uniform(0.1, 0.6, count)
        return calibration.Outcomes(
            rng.exponential(3 * doubts if by_doubt else 0.25 * distances), doubts, distances
        )

    covered = []
    for _ in range(40):
        trust, new = calibration.fit_margins(start, draw(count), by_doubt=by_doubt), draw(200)
        margins = (
            trust.least_margin
            + trust.margin_per_doubt * new.doubts
            + trust.margin_per_distance * new.distances
        )
        covered.append((new.errors <= margins).mean())
    assert 0.85 < np.mean(covered) < 0.95


def test_about_as_many_frames_are_withheld_as_were_wrong():
    margins = np.linspace(0.1, 0.6, 101)
    assert np.mean(margins > flag.widest_margin([1, 2, 3, 40], margins)) == pytest.approx(0.29, abs=0.01)
    assert flag.widest_margin([1, 2, 3, 4], margins) == calibration.WIDEST_MARGIN


def test_near_duplicates_are_left_out_together(scene):
    pictures = [
        Picture(np.clip(scene(seed)[0] * gain, 0, 255).astype(np.uint8), scene(seed)[1])
        for seed in range(6)
        for gain in (1, 1.03)
    ]
    folds = assign_folds({picture: f"{index}.png" for index, picture in enumerate(pictures)})
    assert folds[::2] == folds[1::2] and set(folds) == {0, 1, 2, 3}
    assert assign_folds(dict.fromkeys(pictures[:2], "same.png")) == [0, 0]


def test_every_picture_is_scored_once_and_then_learnt_from(tiny_model):
    report = Segmenter.load(tiny_model).info.report
    names = [picture["name"] for picture in report["validation"]["pictures"]]
    assert len(names) == len(set(names)) == len(report["trained_on"].split()) == 12
