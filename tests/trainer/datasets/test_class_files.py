"""Class lists, as people type and save them."""

import numpy as np
import pytest
from colour_masks import coloured

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset

NAMES = "sky\ngrass\nbrick\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsky\r\ngrass\r\nbrick",
        "sky\rgrass\rbrick\r",
        " sky \t\ngrass\u00a0\nbrick\n\n\n",
        "# my classes\nsky\ngrass\nbrick\nvoid\n",
        "\u200esky\ngra\xadss\n\u202abrick\u202c\x1a",
        "2 brick\n0 sky\n1 grass\n",
    ],
)
def test_class_lists_however_typed(plain, truth, text):
    dataset = load_dataset(plain(classes=text))
    assert dict(zip(dataset.classes, dataset.pixels(), strict=True)) == {
        "sky": 850,
        "grass": 1200,
        "brick": 300,
    }


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"classes": "sky\n\ngrass\nbrick"}, "classes.txt: line 2 is empty"),
        ({"classes": NAMES.encode("utf-16")}, "classes.txt: not UTF-8"),
        ({"classes": "Classes:\n" + NAMES}, "line 1 is a heading"),
        ({"classes": ""}, "lists no classes"),
        ({"classes": None}, "there is no class list"),
        ({"classes": "\n".join(f"c{n}" for n in range(256))}, "limit is 255"),
        ({"labelmap": "sky:1,2,3::\ngrass:1,2,3::"}, "'sky' and 'grass' have the same colour"),
        ({"labelmap": "sky:1,2,3::\ngrass:1,2,300::"}, "labelmap.txt: line 2"),
    ],
)
def test_doubtful_class_lists_are_refused(plain, lists, message):
    with pytest.raises(InputError, match=message):
        load_dataset(plain(**lists))


def test_ignored_names_take_no_id(labels_of, plain, truth):
    labels = labels_of(plain(classes="Void\ngrass\nbrick"))
    np.testing.assert_array_equal(labels, np.select([truth == 1, truth == 2], [0, 1], 255))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("class_dict.csv", "name,r,g,b\nsky,10, 20, 200\ngrass,0,160,30\nbrick,190,40,40"),
        ("labels_class_dict.csv", "Title\nB;G;R;class_names\n200;20;10;sky\n30;160;0;grass\n40;40;190;brick"),
        ("class_dict.csv", "sky,10,20,200\ngrass,0,160,30\nbrick,190,40,40"),
        ("classes.csv", "name,hex\nsky,#0A14C8\ngrass,#00a01e\nbrick,#be2828"),
        ("label_colors.txt", "10 20 200\tsky\r\n0 160 30 grass\r\n190 40 40 brick\r\n"),
    ],
)
def test_lists_of_colours(labels_of, write, photo, truth, name, text):
    folder = write({"images/a.jpg": photo(), "masks/a.png": coloured(truth), name: text})
    assert load_dataset(folder).classes == ["sky", "grass", "brick"]
    np.testing.assert_array_equal(labels_of(folder), truth)


def test_a_line_break_in_a_cell_is_a_space(write, photo, truth):
    table = 'Pixel Value,Class\n0,sky\n1,"wet\ngrass"\n2,brick\n'
    folder = write({"images/a.jpg": photo(), "masks/a.png": truth, "_classes.csv": table})
    assert load_dataset(folder).classes == ["sky", "wet grass", "brick"]
