import json
from dataclasses import asdict

import pytest

from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.summaries.models import quality_lines
from textond.trainer.summaries.verdict import verdict


def model(errors, folds=4, iou=None, terms=("stumps",), **report):
    iou = iou or {"snow": 99.0, "road": 98.0}
    validation = {"global": 99.5, "class_average": 99.5, "miou": 99.5, "folds": folds}
    validation["per_class"] = {name: {"accuracy": 99.5, "iou": iou[name], "pixels": 9} for name in iou}
    validation["pictures"] = [
        {"name": f"{index}.jpg", "share_error": error, "margin": 3 * error}
        for index, error in enumerate(errors)
    ]
    report = {"validation": validation if errors else None, "withheld": 0.0, "footage_frames": 0} | report
    return ModelInfo(("snow", "road"), (), 480, "id", {"scenes": "few"}, report, terms)


def test_a_good_model_is_ready():
    judged = verdict(model([1, 4, 2, 0.5, 2.5]))
    assert (judged.status, judged.advice, judged.worst_picture) == ("ready", {}, "1.jpg")
    assert "2.0 points on average, from 0.5 to 4.0" in judged.measurement
    assert json.loads(json.dumps(asdict(judged)))["share_error"] == 2
    assert "about 6 points either way on each share, and up to 12" in " ".join(judged.lines())


@pytest.mark.parametrize(("errors", "folds"), [([], 0), ([0.1], 2), ([0.1, 0.1], 1), ([0.1] * 8, 2)])
def test_one_or_two_different_pictures_give_no_figure(errors, folds):
    info = model(errors, folds)
    assert (verdict(info).status, verdict(info).share_error) == ("unmeasured", None)
    text = "\n".join(quality_lines(info))
    assert "Label more" in text
    assert not any(boast in text for boast in ("99", "0.1", "Ready"))


def test_bad_news_from_two_pictures_is_told():
    assert "1.jpg was off by 30.0 points" in verdict(model([1, 30], 2)).headline


@pytest.mark.parametrize(
    ("info", "cause", "wanted"),
    [
        (model([1, 1, 1, 1, 20]), "1 of 5 pictures were off", "like 4.jpg"),
        (model([7] * 5), "over 5 points on average", "like 0.jpg"),
        (model([1] * 5, iou={"snow": 30, "road": 95}), "IoU of snow", "show snow"),
        (model([1] * 5, iou={"road": 95}), "snow could not be measured", "show snow"),
        (model([1] * 9, folds=3), "3 different pictures", "at least 5"),
        (model([1] * 3), "too few", "at least 5"),
        (model([1] * 5, withheld=0.8, footage_frames=50), "most (80%) of the footage", "suggest"),
    ],
)
def test_each_fault_is_named_with_what_to_label(info, cause, wanted):
    judged = verdict(info)
    assert judged.status == "not_ready"
    assert cause in judged.headline
    assert wanted in judged.advice["label"]


def test_only_what_was_not_tried_is_advised():
    assert list(verdict(model([20] * 5)).advice) == ["best", "label", "footage"]
    assert list(verdict(model([20] * 5, terms=("teacher",), footage_frames=9)).advice) == ["label"]


def test_withholding_is_told_even_with_nothing_held_out():
    assert "most (90%)" in verdict(model([], withheld=0.9, footage_frames=50)).headline


def test_a_model_of_format_1_keeps_its_scores():
    info = model([1])
    del info.report["validation"]["pictures"], info.report["validation"]["folds"], info.report["withheld"]
    assert verdict(info).status == "unmeasured"
    assert "global accuracy 99.5%" in "\n".join(quality_lines(info))
