"""Supervisely's projects."""

import base64
import io
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from textond.trainer.datasets import load_dataset


def square(left, top, side):
    return [[left, top], [left + side, top], [left + side, top + side], [left, top + side]]


def test_a_project(names_at, notes_of, write, photo):
    bitmap, png = Image.fromarray(np.array([[0, 1, 1], [0, 0, 1]], np.uint8)), io.BytesIO()
    bitmap.putpalette([0, 0, 0, 255, 255, 255])
    bitmap.save(png, "PNG", transparency=0)
    data = base64.b64encode(zlib.compress(png.getvalue())).decode()
    objects = [
        {"classTitle": "sky", "geometryType": "rectangle", "points": {"exterior": [[0, 0], [59, 19]]}},
        {"classTitle": "ring", "points": {"exterior": square(5, 5, 10), "interior": [square(8, 8, 4)]}},
        {"classTitle": "dot", "geometryType": "bitmap", "bitmap": {"data": data, "origin": [40, 30]}},
        {"classTitle": "dot", "geometryType": "graph", "nodes": {}},
    ]
    classes = [{"title": "sky", "color": "#0080FF"}, {"title": "ring", "shape": "polygon"}, {"title": "dot"}]
    content = {"meta.json": {"classes": classes}}
    for folder in ("train", "val"):
        content[f"{folder}/img/a.jpg"] = content[f"{folder}/masks_human/a.jpg"] = photo()
        content[f"{folder}/ann/a.jpg.json"] = {"size": {"width": 60, "height": 40}, "objects": objects}
    dataset, names = load_dataset(folder := write(content)), names_at(folder)
    assert (dataset.classes, dataset.colours[0]) == (["sky", "ring", "dot"], (0, 128, 255))
    assert dataset.splits["validation"][0].name == "val/img/a.jpg"
    assert names[[19, 20, 6, 10], [59, 59, 6, 10]].tolist() == ["sky", "", "ring", "sky"]
    assert np.argwhere(names == "dot").tolist() == [[30, 41], [30, 42], [31, 42]]
    assert "are left out: 'dot' in train/ann/a.jpg.json" in notes_of(folder)


@pytest.fixture
def pixels_of(names_at, write, photo):
    """The pixels that one object covers."""

    def pixels_of(**keys):
        document = {"size": {"width": 60, "height": 40}, "objects": [{"classTitle": "x", **keys}]}
        return names_at(write({"img/a.jpg": photo(), "ann/a.jpg.json": document}), background="class") == "x"

    return pixels_of


def test_polygons_cover_what_opencv_fills_as_in_superviselys_own_drawing(pixels_of):
    parts = [
        {"exterior": square(5, 5, 20), "interior": [square(8, 8, 4)]},
        {"exterior": [[40, 5], [55, 20], [40, 35]], "interior": []},
    ]
    expected = np.zeros((40, 60), np.uint8)
    for part in parts:
        cv2.fillPoly(expected, np.array([part["exterior"]]), 1)
    cv2.fillPoly(expected, np.array(parts[0]["interior"]), 0)
    np.testing.assert_array_equal(pixels_of(geometryType="multipolygon", parts=parts), expected)


def test_an_oriented_box_turns_clockwise_about_its_centre(pixels_of):
    pixels = pixels_of(geometryType="oriented_bbox", points=[[15, 18], [45, 22]], angle=np.pi / 4)
    assert pixels[[12, 28, 12, 20], [22, 38, 38, 44]].tolist() == [True, True, False, False]


def test_opacity_alone_marks_a_bitmap_that_has_any_transparency(pixels_of):
    rgba = np.array([[[0, 0, 0, 255], [255, 255, 255, 0], [9, 9, 9, 255]]], np.uint8)
    data = base64.b64encode(cv2.imencode(".png", rgba)[1]).decode()
    assert np.argwhere(pixels_of(bitmap={"data": data, "origin": [7, 3]})).tolist() == [[3, 7], [3, 9]]
