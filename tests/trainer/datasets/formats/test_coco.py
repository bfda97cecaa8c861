"""COCO."""

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset


def coco(*regions, **changes):
    return {
        "images": [{"id": 7, "file_name": "a.png", "width": 60, "height": 40}],
        "categories": [
            {"id": 0, "name": "things", "supercategory": "none"},
            {"id": 9, "name": "sky", "supercategory": "things"},
            {"id": 3, "name": "kite", "supercategory": "things"},
        ],
        "annotations": [{"image_id": 7, "category_id": c, "segmentation": s} for c, s in regions],
    } | changes


ALL_SKY = (9, [[0, 0, 60, 0, 60, 20, 0, 20]])
KITE = np.zeros((40, 60), np.uint8)
KITE[5:8, 10:12] = 1


@pytest.mark.parametrize(
    "outline",
    [
        [[10, 5, 12, 5, 12, 8, 10, 8]],
        [10, 5, 12, 5, 12, 8, 10, 8],
        {"size": [40, 60], "counts": [405, 3, 37, 3, 1952]},
        {"size": [40, 60], "counts": coco_mask.encode(np.asfortranarray(KITE))["counts"].decode()},
    ],
    ids=["polygons", "one flat polygon", "list", "string"],
)
def test_coco_outlines(names_at, write, photo, outline):
    folder = write({"images/a.png": photo(), "result.json": coco((3, outline), ALL_SKY)})
    assert load_dataset(folder).classes == ["sky", "kite"]
    expected = np.where(KITE, "kite", np.where(np.arange(40)[:, None] < 20, "sky", ""))
    np.testing.assert_array_equal(names_at(folder), expected)


@pytest.mark.parametrize("labels", ["annotations/instances_{}.json", "{}/_annotations.coco.json"])
def test_coco_splits(write, photo, labels):
    content = {}
    for split in ("train2017", "val2017"):
        content |= {f"{split}/a.png": photo(), labels.format(split): coco(ALL_SKY, (3, [[1, 1, 9, 1, 9, 9]]))}
    splits = load_dataset(write(content)).splits
    assert [splits[split][0].name for split in splits] == ["train2017/a.png", "val2017/a.png"]


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (coco((3, []), (9, None)), "only boxes"),
        (coco(ALL_SKY, (4, [])), "category_id that is not listed: 4"),
        (coco(ALL_SKY, (3, {"size": [40, 60], "counts": [1, 2]})), "3 pixels, not 2400"),
        (coco(ALL_SKY, (3, {"size": [60, 40], "counts": [2400]})), "run-length mask of 40x60"),
        (coco(ALL_SKY, (3, {"size": [40, 60], "counts": "1ooo0"})), "damaged"),
        (coco(ALL_SKY, images=[{"id": 7, "file_name": "b.png"}]), "'b.png' is missing"),
        (coco(ALL_SKY), "--background class"),
    ],
)
def test_coco_problems(write, photo, document, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write({"a.png": photo(), "result.json": document}))


def test_boxes_on_request(names_at, notes_of, write, photo):
    document = coco(ALL_SKY, (3, []))
    document["annotations"][1]["bbox"] = [10, 5, 2, 3]
    folder = write({"a.png": photo(), "result.json": document})
    assert "pass --boxes" in notes_of(folder)
    np.testing.assert_array_equal(names_at(folder, boxes=True) == "kite", KITE)


def test_label_studio_records_the_size_before_the_turn(names_at, write, turned):
    # Its polygons are shares of the upright picture times that size, but its boxes are upright pixels.
    document = coco(
        (9, [[0, 0, 40, 0, 40, 30, 0, 30]]),
        (3, []),
        images=[{"id": 7, "file_name": "a.jpg", "width": 40, "height": 60}],
    )
    document["annotations"][1]["bbox"] = [10, 5, 2, 3]
    with pytest.raises(InputError, match="as Label Studio does, keep the tag"):
        load_dataset(write({"a.jpg": turned(6), "result.json": document}))
    folder = write({"result.json": document | {"info": {"contributor": "Label Studio"}}})
    expected = np.where(KITE, "kite", np.where(np.arange(40)[:, None] < 20, "sky", ""))
    np.testing.assert_array_equal(names_at(folder, boxes=True), expected)
