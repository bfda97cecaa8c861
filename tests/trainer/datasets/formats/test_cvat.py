"""CVAT's XML."""

import cv2
import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset

META = """<meta><project><labels>
<label><name>sky</name><color>#0080ff</color></label><label><name>x</name></label>
<label><name>night</name><type>tag</type></label>
</labels></project></meta>"""
SKY = '<box label="sky" xtl="0" ytl="0" xbr="60" ybr="10" z_order="1"/>'


def xml(shapes, more=""):
    image = (
        f'<image name="a.png" width="60" height="40" subset="Test">{SKY}{shapes}<tag label="night"/></image>'
    )
    return f"<annotations>{META}{image}{more}</annotations>"


@pytest.mark.parametrize(
    ("shape", "inside", "outside"),
    [
        ('<polygon label="x" points="10,0;30,0;30,20;10,20" z_order="0"/>', (29, 19), (20, 5)),
        ('<box label="x" xtl="20" ytl="23" xbr="40" ybr="27" rotation="45"/>', (35, 30), (35, 20)),
        ('<ellipse label="x" cx="30" cy="25" rx="12" ry="3" rotation="45"/>', (35, 30), (35, 20)),
        ('<polyline label="x" points="10,25;50,25"/>', (30, 28), (30, 33)),
        ('<points label="x" points="10,25;50,25"/>', (50, 27), (30, 25)),
        ('<mask label="x" rle="1, 2, 3" left="20" top="30" width="3" height="2"/>', (22, 30), (21, 31)),
    ],
)
def test_each_kind_of_shape(names_at, write, photo, shape, inside, outside):
    names = names_at(write({"images/Test/a.png": photo(), "annotations.xml": xml(shape)}))
    assert names[inside[::-1]] == "x" != names[outside[::-1]]
    assert (names == "sky").sum() == 600


@pytest.mark.parametrize("degrees", [0, 30, 100, 315])
def test_an_ellipse_is_within_a_pixel_of_opencvs_as_in_cvats_own_masks(names_at, write, photo, degrees):
    shape = f'<ellipse label="x" cx="30" cy="25" rx="13" ry="5" rotation="{degrees}"/>'
    ours = names_at(write({"a.png": photo(), "annotations.xml": xml(shape)})) == "x"
    theirs, around = (
        cv2.ellipse(np.zeros((40, 60)), (30, 25), (13, 5), degrees, 0, 360, 1, -1),
        np.ones((3, 3)),
    )
    assert (cv2.erode(theirs, around) <= ours).all()
    assert (ours <= cv2.dilate(theirs, around)).all()


def test_a_project_with_subsets(write, photo):
    other = '<image name="a.png" subset="Train"><points label="x" points="9,9"/></image><image name="b.png"/>'
    content = {"images/Test/a.png": photo(), "images/Train/a.png": photo(), "annotations.xml": xml("", other)}
    dataset = load_dataset(write(content))
    assert (dataset.classes, dataset.colours[0]) == (["sky", "x"], (0, 128, 255))
    assert [dataset.splits[split][0].name for split in ("test", "train")] == list(content)[:2]


def test_tracks_of_a_video(write, photo):
    box = '<box frame="{}" outside="{}" xtl="0" ytl="0" xbr="6" ybr="5"/>'
    tracks = f'<track label="sky">{box.format(3, 0)}{box.format(4, 1)}</track>'
    tracks += f'<track label="x">{box.format(12, 0)}</track>'
    content = {f"images/frame_{number:06}.PNG": photo() for number in (3, 4, 12)}
    dataset = load_dataset(write(content | {"annotations.xml": f"<annotations>{META}{tracks}</annotations>"}))
    assert {sample.name[-6:]: sample.pixels.tolist() for sample in dataset.samples} == {
        "03.PNG": [30, 0],
        "12.PNG": [0, 30],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e "eeee">]>' + xml("&e;"), "DOCTYPE"),
        (xml("")[:-5], "not valid XML"),
        ('<?xml version="1.0" encoding="none"?>' + xml(""), "not valid XML"),
        (xml('<mask label="x" rle="1, 2" left="0" top="0" width="3" height="2"/>'), "do not fill it"),
        (
            xml('<mask label="x" rle="10000000000" left="0" top="0" width="100000" height="100000"/>'),
            "too large",
        ),
        (xml('<polygon label="x" points="1,1;nan,2;3,3"/>'), r"in a\.png: points"),
    ],
)
def test_bad_files_are_refused(write, photo, text, message):
    with pytest.raises(InputError, match=rf"annotations\.xml: .*{message}"):
        load_dataset(write({"a.png": photo(), "annotations.xml": text}))
