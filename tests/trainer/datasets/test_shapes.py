"""LabelMe and COCO."""

import base64
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from textond.pipeline.errors import InputError
from textond.trainer.datasets import Reading, load_dataset, survey_dataset

# pycocotools has yet to catch up with NumPy 2.
pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


def base64_png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def shape(label, kind, *points, **more):
    return {"label": label, "shape_type": kind, "points": points, **more}


SKY = shape("sky", "rectangle", (0, 0), (59, 9))
GRASS = shape("grass", "polygon", (0, 30), (59, 30), (59, 39), (0, 39))


def labelme(*shapes, **changes):
    return {
        "shapes": shapes,
        "imagePath": "a.png",
        "imageData": None,
        "imageWidth": 60,
        "imageHeight": 40,
    } | changes


def names_at(folder, **options):
    """The class name of each pixel of the first picture; "" where it is unlabelled."""
    dataset = load_dataset(folder, reading=Reading(**options))
    return np.array(dataset.classes + [""] * 256)[dataset.samples[0].load()[1]]


def test_unmarked_pixels_are_unknown_unless_asked(write, photo):
    folder = write({"a.png": photo(), "a.json": labelme(SKY, GRASS)})
    assert names_at(folder)[:, 7].tolist() == ["sky"] * 10 + [""] * 20 + ["grass"] * 10
    assert set(names_at(folder, background="class")[10:30].ravel()) == {"background"}
    assert any("--background class" in note for note in load_dataset(folder).notes)


@pytest.mark.parametrize(
    ("drawn", "inside", "outside"),
    [
        (shape("x", "rectangle", (30, 25), (20, 15)), (20, 15), (19, 15)),
        (shape("x", "circle", (30, 20), (33, 24)), (34, 20), (35, 25)),
        (shape("x", "line", (10, 20), (50, 20)), (30, 24), (30, 27)),
        (shape("x", "linestrip", (10, 20), (30, 20), (30, 35)), (30, 33), (22, 28)),
        (shape("x", "point", (30, 20)), (33, 20), (37, 20)),
        (shape("x", None, (10, 12), (30, 12), (10, 28)), (12, 14), (28, 26)),
        (
            shape("x", "mask", (20, 15), (22, 17), mask=base64_png(np.eye(3, dtype=np.uint8))),
            (22, 17),
            (21, 17),
        ),
        (shape("x", "rectangle", (-50, 15), (500, 25)), (0, 20), (0, 12)),
    ],
)
def test_each_kind_of_shape(write, photo, drawn, inside, outside):
    names = names_at(write({"a.png": photo(), "a.json": labelme(SKY, drawn)}))
    assert (names[inside[::-1]], names[outside[::-1]]) == ("x", "")


def test_later_shapes_win(write, photo):
    over = [shape("Grass ", "rectangle", (0, 0), (9, 9)), shape("__ignore__", "rectangle", (5, 0), (19, 9))]
    names = names_at(write({"a.png": photo(), "a.json": labelme(SKY, GRASS, *over)}))
    assert names[0, [0, 7, 30]].tolist() == ["grass", "", "sky"]


def test_labels_txt_gives_the_order_and_catches_typos(write, photo):
    content = {"a.png": photo(), "a.json": labelme(SKY, GRASS), "labels.txt": "__ignore__\nsky\ngrass\n"}
    assert load_dataset(write(content)).classes == ["sky", "grass"]
    with pytest.raises(InputError, match=r"a\.json: 'gras' not in labels\.txt"):
        load_dataset(write({"a.json": labelme(SKY, GRASS | {"label": "gras"})}))


@pytest.mark.parametrize(
    ("picture", "written"),
    [
        ("photos/b.png", "..\\photos\\b.png"),
        ("photos/B.PNG", "C:\\Users\\me\\b.png"),
        ("labels/a.png", "renamed since.jpg"),
        ("labels/b.bmp", "b.png"),
    ],
)
def test_labelme_finds_its_picture(write, photo, picture, written):
    folder = write({picture: photo(), "labels/a.json": labelme(SKY, GRASS, imagePath=written)})
    assert load_dataset(folder).samples[0].name == picture


def test_pictures_in_a_folder_called_labels_are_not_masks(write, photo):
    folder = write({"labels/a.png": photo(), "labels/b.png": photo(), "labels/a.json": labelme(SKY, GRASS)})
    dataset = load_dataset(folder)
    assert dataset.format == "LabelMe"
    assert "Left out, because they have no labels: labels/b.png." in dataset.notes


def test_the_embedded_picture_is_the_one_that_was_labelled(write, photo, tmp_path):
    document = json.dumps(labelme(SKY, GRASS, imageData=base64_png(photo(1))))
    folder = write({"a.png": photo(2), "a.json": document.encode("utf-8-sig")})
    dataset = load_dataset(shutil.make_archive(tmp_path / "export", "zip", folder))
    np.testing.assert_array_equal(dataset.samples[0].load()[0][..., ::-1], photo(1))
    assert not any("Left out" in note for note in dataset.notes)


def test_labelme_problems_name_their_files(write, photo):
    documents = {
        "cut": '{"shapes": [',
        "lost": labelme(SKY, imagePath="nowhere.png"),
        "resized": labelme(SKY, imagePath="b.png", imageWidth=120),
        "odd": labelme(shape("x", "star", (1, 1))),
        "wild": labelme(shape("x", "line", (1, 1), (1e30, 1))),
        "a": labelme(SKY),
        "a copy": labelme(GRASS),
    }
    folder = write({"a.png": photo(), "b.png": photo()} | {f"{k}.json": v for k, v in documents.items()})
    problems = survey_dataset(folder).problems
    assert len(problems) == 6
    assert all(any(f"{name}.json" in problem for problem in problems) for name in documents)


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
def test_coco_outlines(write, photo, outline):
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
