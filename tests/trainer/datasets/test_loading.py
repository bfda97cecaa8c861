"""The checks of a whole data set, and joining several."""

from pathlib import Path

import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset, mask_files, survey_dataset

NAMES = "sky\ngrass\nbrick\n"


def test_one_class_is_refused(plain, truth):
    with pytest.raises(InputError, match="only 'sky' is labelled"):
        load_dataset(plain(np.zeros_like(truth)))


def test_every_problem_is_listed_at_once(write, photo, truth):
    content = {f"images/{name}.png": photo() for name in ("good", "twice", "small", "broken_mask")}
    content |= {f"masks/{name}.png": truth for name in ("good", "twice", "orphan", "broken")}
    content |= {"images/twice.jpg": photo(), "masks/small.png": truth[1:], "masks/broken_mask.png": b"?"}
    content |= {
        "images/broken.png": b"\x89PNG",
        "classes.txt": NAMES,
        "train.txt": "good",
        "test.txt": "good.png",
    }
    dataset = survey_dataset(write(content))
    expected = ["twice.jpg", "orphan.png", "60x39", "masks/broken_mask.png", "images/broken.png", "one split"]
    assert [sum(text in problem for problem in dataset.problems) for text in expected] == [1] * 6
    assert [sample.name for sample in dataset.samples] == ["images/good.png"]


def test_data_sets_join_by_class_name(plain, write, photo, truth):
    other = write({"images/b.png": photo(), "masks/b.png": truth, "classes.txt": "Brick\nsnow\nsky"}, "more")
    dataset = load_dataset(plain(), other)
    assert dataset.classes == ["sky", "grass", "brick", "snow"]
    assert len(set(dataset.colours)) == 4
    assert dataset.pixels().tolist() == [1150, 1200, 1150, 1200]
    expected = np.select([truth == 0, truth == 1, truth == 2], [2, 3, 0], 255)
    np.testing.assert_array_equal(dataset.samples[1].load()[1], expected)


def test_mask_files(write, photo, truth, monkeypatch):
    frames = ["set/images/1.jpg", "set/images/2.jpg", "beside/a.png", "day1/0001.png", "day2/0001.png"]
    masks = ["set/GT/1_gt.png", "set/GT/2_gt.png", "set/GT/3_gt.png", "beside/a_mask.png"]
    content = {name: photo(seed) for seed, name in enumerate(frames)} | dict.fromkeys(masks, truth)
    monkeypatch.chdir(write(content | {"set/GT/2_gt.png": truth * 0, "set/images/4.jpg": photo() * 0}))
    assert {path.as_posix() for path in mask_files([Path()])} == set(masks)
    assert {path.as_posix() for path in mask_files(map(Path, ["set/images", "set/GT"]))} == set(masks[:3])
