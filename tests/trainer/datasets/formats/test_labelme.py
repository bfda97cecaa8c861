"""LabelMe and X-AnyLabeling."""

import base64
import io
import json
import shutil
import zlib

import numpy as np
import pytest
from PIL import Image

from textond.pipeline.errors import InputError
from textond.trainer.datasets import Reading, load_dataset, survey_dataset
from textond.trainer.datasets.formats.labelme import marked_as_suggestion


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


def test_unmarked_pixels_are_unknown_unless_asked(names_at, write, photo):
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
        (shape("x", "rotation", (30, 12), (38, 20), (30, 28), (22, 20)), (30, 26), (37, 27)),
        (shape("x", "quadrilateral", (10, 12), (30, 12), (20, 28), (10, 28)), (12, 26), (28, 26)),
        (shape("x", "ellipse", (24, 10), (44, 30), (38, 36), (18, 16)), (39, 31), (37, 17)),
        (
            shape("x", "cuboid", *[(x + d, y + d) for d in (0, 9) for x in (9, 19) for y in (11, 21)]),
            (26, 28),
            (27, 12),
        ),
        (shape("x", "rectangle", (-50, 15), (500, 25)), (0, 20), (0, 12)),
    ],
)
def test_each_kind_of_shape(names_at, write, photo, drawn, inside, outside):
    names = names_at(write({"a.png": photo(), "a.json": labelme(SKY, drawn)}))
    assert (names[inside[::-1]], names[outside[::-1]]) == ("x", "")


def test_later_shapes_win(names_at, write, photo):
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


def test_a_misspelt_label_can_be_renamed_into_the_list(names_at, write, photo):
    content = {
        "a.png": photo(),
        "a.json": labelme(SKY, GRASS | {"label": "gras"}),
        "labels.txt": "sky\ngrass",
    }
    assert names_at(write(content), renames=(("gras", "grass"),))[35, 5] == "grass"


TOP = shape("sky", "polygon", (0, 0), (59, 0), (59, 19), (0, 19))
STROKE = shape("snow", "line", (10.5, 10.5), (30.5, 10.5))


def own_and_suggested(folder, **options):
    """The class names at a pixel of TOP, of STROKE, of GRASS and of none: the user's, then the model's."""
    dataset = survey_dataset(folder, reading=Reading(**options))
    (sample,) = dataset.samples
    names, own, suggested = np.array(dataset.classes + [""] * 256), sample.load()[1], sample.suggested()
    assert sample.pixels.tolist() == [(own == index).sum() for index in range(len(dataset.classes))]
    assert sample.model_labelled == (own == 255).all()
    spots = [2, 10, 35, 25], [50, 20, 5, 5]
    return names[own[spots]].tolist(), None if suggested is None else names[suggested[spots]].tolist()


def with_one_digest(document):
    """A suggestion as version 0.1.0 marked it."""
    shapes = [(s["label"], [(float(x), float(y)) for x, y in s["points"]]) for s in document["shapes"]]
    return document | {"model_labelled": f"{zlib.crc32(repr(shapes).encode()):08x}"}


@pytest.mark.parametrize("mark", [marked_as_suggestion, with_one_digest])
def test_untouched_shapes_are_never_the_users(write, photo, mark):
    suggestion = mark(labelme(TOP, GRASS))

    def read(*shapes, **options):
        return own_and_suggested(
            write({"a.png": photo(), "a.json": suggestion | {"shapes": shapes}}), **options
        )

    assert read(TOP, GRASS) == (["", "", "", ""], ["sky", "sky", "grass", ""])
    for shapes in ((TOP, GRASS, STROKE), (STROKE, TOP, GRASS)):
        assert read(*shapes) == (["", "snow", "", ""], ["sky", "", "grass", ""])
    assert read(TOP, GRASS, STROKE, background="class") == (
        ["", "snow", "", ""],
        ["sky", "", "grass", "background"],
    )
    assert read(TOP) == (["", "", "", ""], ["sky", "sky", "", ""])
    moved = GRASS | {"points": [(0.5, 29.5), *GRASS["points"][1:]]}
    assert read(TOP, moved) == (["", "", "grass", ""], ["sky", "sky", "", ""])
    assert read(TOP, GRASS, renames=(("sky", "air"),))[1] == ["air", "air", "grass", ""]
    added = shape("snow", "polygon", (10, 5), (30, 5), (30, 15), (10, 15))
    assert read(TOP, GRASS, added)[0] == ["", "snow", "", ""]

    del suggestion["model_labelled"]
    assert read(TOP, GRASS) == (["sky", "sky", "grass", ""], None)
