from dataclasses import replace

import cv2
import numpy as np
import pytest
from codebooks import SMALL_TEXTONS

from textond.pipeline import Segmenter
from textond.pipeline.batch.runner import Runner
from textond.pipeline.model.model_file import read_info
from textond.pipeline.terms.scorers import SCORERS
from textond.trainer.datasets import load_dataset
from textond.trainer.datasets.splits import with_validation
from textond.trainer.evaluation.ablation import ablations, segment_with_each
from textond.trainer.evaluation.evaluate import evaluate
from textond.trainer.evaluation.seen import record_pictures
from textond.trainer.evaluation.shares import PictureScore, flag_record
from textond.trainer.learning.stumps.learner import StumpLearner
from textond.trainer.learning.training import train
from textond.trainer.summaries.evaluations import evaluation_lines


@pytest.fixture
def dataset_of(tmp_path):
    def dataset_of(pairs, classes="sky grass brick", folder="data"):
        for name, (bgr, labels) in pairs.items():
            for part, path, pixels in (("images", name, bgr), ("masks", name[:-3] + "png", labels)):
                (tmp_path / folder / part / path).parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(tmp_path / folder / part / path, pixels)
        (tmp_path / folder / "classes.txt").write_text(classes.replace(" ", "\n"))
        return load_dataset(tmp_path / folder, scoring="test")

    return dataset_of


@pytest.fixture
def runner(tiny_model):
    return Runner.for_file(tiny_model, workers=1)


def test_shares_are_those_of_the_labelled_pixels(dataset_of, runner, scene, tiny_model):
    pairs = {f"{seed}.png": scene(seed) for seed in range(3)}
    pairs["1.png"] = pairs["1.png"][0] // 12, pairs["1.png"][1]
    for _, labels in pairs.values():
        labels[labels == 2] = 255
    summary = evaluate(runner, dataset_of(pairs)).summary()

    expected = {}
    for name, (bgr, truth) in pairs.items():
        said = Segmenter.load(tiny_model).segment(bgr).labels[truth != 255]
        expected[f"images/{name}"] = max(
            100 * abs((said == label).mean() - (truth[truth != 255] == label).mean()) for label in range(3)
        )
    assert {each["name"]: each["share_error"] for each in summary["pictures"]} == pytest.approx(expected)
    assert summary["share_error"]["mean"] == pytest.approx(np.mean([*expected.values()]))
    assert summary["pictures"][0]["name"] == max(expected, key=expected.get)
    (night,) = (each for each in summary["pictures"] if each["unfamiliar"])
    assert night["name"] == "images/1.png"
    assert "than any that the model learnt from" in night["reason"]
    assert summary["labelled"] == pytest.approx(100 * np.mean([truth != 255 for _, truth in pairs.values()]))
    text = list(evaluation_lines(summary))
    assert text[0].startswith("Share error on 3 pictures")
    assert text[-1] == "Not measured, as these pictures have no labels of them: brick."


def test_the_flags_record():
    cases = [(2, 3, False), (5, 4, False), (10, 12, False), (11, 5, False), (5, 40, True), (30, 40, True)]
    pictures = [PictureScore("", 0, error, [], [], margin, withheld, "") for error, margin, withheld in cases]
    assert flag_record(pictures) == {
        "believed": 4,
        "withheld": 2,
        "wrong": 2,
        "good": 3,
        "wrong_believed": 1,
        "good_withheld": 1,
        "believed_within_margin": 2,
        "believed_mean_margin": 6,
    }


def test_training_pictures_are_known_by_their_looks(dataset_of, runner, scene):
    def changed(seed, change):
        bgr, labels = scene(seed)
        return change(bgr), labels

    pairs = {
        "saved again.jpg": scene(100),
        "brighter.png": changed(101, lambda bgr: cv2.convertScaleAbs(bgr, alpha=1.03)),
        "larger.png": [cv2.resize(each, None, fx=2, fy=2, interpolation=0) for each in scene(102)],
        "new.png": scene(1),
    }
    dataset = dataset_of(pairs)
    assert [each.score.name for each in evaluate(runner, dataset).pictures] == ["images/new.png"]
    assert "learnt from 3 of these 4" in evaluate(runner, dataset, "all").notes[-1]


def test_tuning_footage_and_untrained_classes_are_told(dataset_of, runner, scene):
    pairs = {"train/a.png": scene(1), "val/b.png": scene(2), "val/c.png": scene(3)}
    dataset = dataset_of(pairs, "sky grass brick snow")
    record = record_pictures(dataset, learnt_from_validation=False, footage=[scene(3)[0], scene(4)[0]])
    runner = replace(runner, info=replace(runner.info, report=record))
    summary = evaluate(runner, dataset).summary()
    assert "tuned on 2 of these 2" in summary["notes"][-1]
    assert summary["never_trained"] == ["snow"]
    assert (
        "footage had 1 of these 1" in evaluate(runner, dataset_of({"d.png": scene(4)}, folder="d")).notes[-1]
    )


def test_the_gap_beside_a_held_out_stretch_is_learnt_only_in_the_end(
    dataset_of, quick_options, scene, monkeypatch
):
    (first, labels), (last, _) = scene(1, 48, 64), scene(2, 48, 64)
    frames = {f"{n}.png": (cv2.addWeighted(first, 1 - n / 39, last, n / 39, 0), labels) for n in range(40)}
    dataset, lessons, learn = with_validation(dataset_of(frames), 0), [], StumpLearner.learn
    monkeypatch.setattr(StumpLearner, "learn", lambda *given: lessons.append(given[1]) or learn(*given))
    report = read_info(train(dataset, quick_options(textons=SMALL_TEXTONS))).report
    assert dataset.gap
    assert [len(lesson.pictures) for lesson in lessons] == [32 - len(dataset.gap), 40]
    assert len(report["validation"]["pictures"]) == 8


def test_an_ablation_loads_no_term_again_and_labels_as_segment_does(tiny_model, scene, monkeypatch):
    whole, bgr = Segmenter.load(tiny_model), scene(1)[0]
    for kind in SCORERS:
        monkeypatch.setitem(SCORERS, kind, lambda _: pytest.fail("loaded again"))
    variants = [whole, *(whole.without(*names) for names in ablations(whole))]
    assert len(variants) > 2
    for variant, result in zip(variants, segment_with_each(whole, variants, bgr), strict=True):
        np.testing.assert_array_equal(result.labels, variant.segment(bgr).labels)
