"""VGG Image Annotator."""

import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import Reading, load_dataset

SKY = {"name": "rect", "x": 0, "y": 0, "width": 60, "height": 10}
DOT = {"name": "point", "cx": 30, "cy": 25}


def via(*regions):
    listed = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in regions]
    return {
        "a.jpg123": {"filename": "a.jpg", "regions": listed},
        "b.jpg9": {"filename": "b.jpg", "regions": []},
    }


@pytest.mark.parametrize(
    "shape",
    [
        {"name": "polygon", "all_points_x": [25, 45, 25], "all_points_y": [20, 38, 38]},
        {"name": "circle", "cx": 35, "cy": 31, "r": 6},
        {"name": "ellipse", "cx": 30, "cy": 25, "rx": 12, "ry": 3, "theta": 0.785},
        {"name": "polyline", "all_points_x": [20, 50], "all_points_y": [30, 30]},
    ],
)
def test_each_kind_of_shape(names_at, write, photo, shape):
    names = names_at(write({"a.jpg": photo(), "via.json": via((SKY, {"art": "sky"}), (shape, {"art": "x"}))}))
    assert (names[30, 35], names[20, 35], (names == "sky").sum()) == ("x", "", 600)


def test_a_project_with_check_boxes_and_numbered_regions(write, photo):
    images = via((SKY, {"Class": {"sky": True, "x": False}, "name": "n"}), (DOT, {"Class": {"x": True}}))
    images["a.jpg123"]["regions"] = dict(enumerate(images["a.jpg123"]["regions"]))
    folder = write({"a.jpg": photo(), "project.json": {"_via_settings": {}, "_via_img_metadata": images}})
    assert load_dataset(folder).classes == ["sky", "x"]


def test_the_class_attribute_is_not_guessed(write, photo):
    with pytest.raises(InputError, match=r"several attributes \(art, quality\)"):
        load_dataset(write({"a.jpg": photo(), "via.json": via((SKY, {"art": "sky", "quality": "good"}))}))


def test_regions_without_attributes_are_one_class(write, photo):
    dataset = load_dataset(write({"a.jpg": photo(), "via.json": via((SKY, {}))}), reading=Reading("class"))
    assert dict(zip(dataset.classes, dataset.pixels(), strict=True)) == {
        "background": 1800,
        "foreground": 600,
    }
