"""YOLO's text files."""

import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset

LINES = "1 0.25 0.25 0.5 0.25 0.5 0.5 0.25 0.5\r\n\r\n0 0 0 1 0 1 0.5 0 0.5\r\n"
EXPECTED = np.full((40, 60), 255)
EXPECTED[:20] = 0
EXPECTED[10:20, 15:30] = 1


@pytest.mark.parametrize(
    "names",
    [
        {"data.yaml": "path: D:\\yard\nnames: [sky, no]"},
        {"yard.yml": "names:\n  1: no\n  0: sky", "args.yaml": "epochs: 3"},
        {"classes.txt": "sky\nno"},
        {"obj.names": "sky\nno"},
    ],
)
@pytest.mark.parametrize("folder", ["{kind}/{split}", "{split}/{kind}", "{split}"])
def test_layouts(write, photo, names, folder):
    content = dict(names)
    for split in ("train", "val"):
        content[folder.format(kind="images", split=split) + "/a.b.jpg"] = photo()
        content[folder.format(kind="labels", split=split) + "/a.b.txt"] = LINES
    dataset = load_dataset(write(content))
    assert dataset.classes == ["sky", "no"]
    (sample,) = dataset.splits["validation"]
    assert "val" in sample.name
    np.testing.assert_array_equal(sample.load()[1], EXPECTED)


def test_boxes_on_request(labels_of, write, photo):
    folder = write(
        {"a.jpg": photo(), "a.txt": "0 0.5 0.25 1 0.5\n1 0.375 0.375 0.25 0.25", "classes.txt": "a\nb"}
    )
    with pytest.raises(InputError, match=r"only boxes.*--boxes"):
        load_dataset(folder)
    np.testing.assert_array_equal(labels_of(folder, boxes=True), EXPECTED)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels/a.txt": LINES + "2 0 0 1 0 1 1"}, "line 4: class 2 is not in data.yaml"),
        ({"labels/a.txt": "0 0 0 60 0 60 20"}, "from 0 to 1"),
        ({"labels/a.txt": "0 0 0 1 0 1 1 0.9"}, "no confidence"),
        ({"labels/a.txt": "0 0 0 1 0 1 0,5"}, "a point before the decimals"),
        ({"labels/b.txt": LINES}, "b.txt: its picture .* is missing"),
        ({"data.yaml": "nc: 2"}, "no class names"),
        ({"data.yaml": "names: [a, b]\nkpt_shape: [17, 3]"}, "pose"),
        ({"data.yaml": "names: [a"}, "not valid YAML"),
        ({"data.yaml": "a: &a [x, x]\nb: &b [*a, *a]\nnames: [*b, *b]"}, "data.yaml: names"),
    ],
)
def test_problems(write, photo, changes, message):
    content = {"images/a.jpg": photo(), "labels/a.txt": LINES, "data.yaml": "names: [a, b]"}
    with pytest.raises(InputError, match=message):
        load_dataset(write(content | changes))


def test_yaml_tags_build_no_objects(write, photo):
    content = {
        "a.jpg": photo(),
        "a.txt": LINES,
        "data.yaml": "names: !!python/object/apply:builtins.max [a, b]",
    }
    assert load_dataset(write(content)).classes == ["a", "b"]
