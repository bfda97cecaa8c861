"""Supervisely's projects."""

import base64
import io
import zlib

import numpy as np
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
