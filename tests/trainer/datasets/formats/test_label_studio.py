"""Label Studio's exports."""

import pickle
from itertools import groupby

import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset


def result(kind, label, size=(60, 40), **value):
    return {"original_width": size[0], "original_height": size[1], "value": value | {kind: [label]}}


def sky(size=(60, 40)):
    return result("polygonlabels", "sky", size, points=[[0, 0], [100, 0], [100, 25], [0, 25]])


def task(*results, image="/data/upload/1/0a1b2c3d-my_yard.jpg"):
    return {"id": 7, "data": {"photo": image}, "annotations": [{"id": 3, "result": results}]}


def packed(rgba):
    """rle-pack's bit stream, with both kinds of run."""
    bits = f"{rgba.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    runs = [(value, len(list(run))) for value, run in groupby(rgba.ravel().tolist())]
    for single, group in groupby(runs, lambda run: run[1] == 1):
        if single:
            values = [f"{value:08b}" for value, _ in group]
            bits += f"010{len(values) - 1:08b}" + "".join(values)
        else:
            bits += "".join(f"111{length - 1:016b}{value:08b}" for value, length in group)
    return [int(bits[start : start + 8].ljust(8, "0"), 2) for start in range(0, len(bits), 8)]


@pytest.mark.parametrize(
    ("region", "inside", "outside"),
    [
        (result("rectanglelabels", "x", x=50, y=50, width=25, height=10, rotation=90), (27, 34), (31, 22)),
        (result("ellipselabels", "x", x=50, y=60, radiusX=20, radiusY=5, rotation=45), (35, 29), (35, 19)),
        (result("keypointlabels", "x", x=50, y=50, width=0.3), (32, 20), (37, 20)),
        (result("labels", "x", points=[[0, 50], [50, 50], [0, 100]]), (2, 22), (28, 38)),
    ],
)
def test_each_kind_of_shape(names_at, write, photo, region, inside, outside):
    folder = write({"my yard.jpg": photo(), "project.json": [task(sky(), region)]})
    names = names_at(folder)
    assert (names[inside[::-1]], names[outside[::-1]]) == ("x", "")
    sample = pickle.loads(pickle.dumps(load_dataset(folder).samples[0]))
    assert (sample.load()[1] == 0).sum() == 600


def test_brush_strokes(names_at, write, photo, truth):
    rgba = np.zeros((40, 60, 4), np.uint8)
    rgba[19, 5:25] = 200, 10, 30, 20  # the smoothed edge
    rgba[truth == 2] = 200, 10, 30, 255
    runs = packed(rgba)
    folder = write({"my_yard.jpg": photo(), "p.json": [task(sky(), result("brushlabels", "x", rle=runs))]})
    np.testing.assert_array_equal(names_at(folder) == "x", truth == 2)
    for damaged, message in ((runs[:-9], "cut short"), ([255, *runs[1:]], "does not fit")):
        with pytest.raises(InputError, match=message):
            load_dataset(write({"p.json": [task(sky(), result("brushlabels", "x", rle=damaged))]}))


@pytest.mark.parametrize("recorded", [(60, 40), (40, 60)])
def test_labels_lie_on_the_upright_picture(names_at, write, turned, recorded):
    box = result("rectanglelabels", "x", recorded, x=0, y=50, width=50, height=25)
    names = names_at(write({"my_yard.jpg": turned(6), "p.json": [task(sky(recorded), box)]}))
    assert (names[:10] == "sky").all() and (names[20:30, :30] == "x").all() and (names != "").sum() == 900


def test_the_latest_annotation_counts_and_predictions_do_not(names_at, write, photo):
    def at(label):
        return [sky(), result("keypointlabels", label, x=50, y=50)]

    record = task(image="/data/local-files/?d=day%201/a.jpg") | {"predictions": [{"result": at("predicted")}]}
    record["annotations"] = [
        {"id": 5, "result": at("latest")},
        {"id": 2, "result": at("early")},
        {"id": 9, "result": at("skipped"), "was_cancelled": True},
    ]
    folder = write({"day 1/a.jpg": photo(), "day 2/a.jpg": photo(), "p.json": [record, task(image="b.jpg")]})
    assert load_dataset(folder).classes == ["latest", "sky"]


def test_json_min(write, photo):
    regions = [sky(), result("keypointlabels", "x", x=50, y=50)]
    record = {"id": 1, "annotation_id": 1, "image": "s3://yard/a.jpg", "tag": [r["value"] for r in regions]}
    assert load_dataset(write({"a.jpg": photo(), "p.json": [record]})).pixels()[0] == 600


def test_brush_pngs_need_their_json(labels_of, write, photo, truth):
    name = "masks/task-7-annotation-3-by-me@example.org-tag-{}-0.png".format
    strokes = {name("brick-wall"): truth == 2, name("grass"): (truth == 1) | (truth == 2)}
    folder = write({"images/a.jpg": photo()} | {key: on * np.uint8(255) for key, on in strokes.items()})
    with pytest.raises(InputError, match=r"Label Studio.*export the project as JSON"):
        load_dataset(folder)
    write({"p.json": [{"id": 7, "annotation_id": 3, "image": "/data/upload/1/0a1b2c3d-a.jpg"}]})
    assert load_dataset(folder).classes == ["brick-wall", "grass"]
    np.testing.assert_array_equal(labels_of(folder), np.select([truth == 2, truth == 1], [0, 1], 255))
