"""Masks whose values start at 1."""

import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset


@pytest.fixture
def strokes(truth):
    """`truth` with values from 1, and 0 where it is unlabelled."""
    return truth + np.uint8(1)


@pytest.mark.parametrize("ignore_strays", [False, True])
def test_doubt_is_refused_with_the_remedy(labels_of, plain, strokes, truth, ignore_strays):
    with pytest.raises(InputError, match=r"seem to start at 1.*first line 'void'") as error:
        labels_of(plain(strokes), ignore_strays=ignore_strays)
    assert "JPEG" not in str(error.value)
    np.testing.assert_array_equal(labels_of(plain(strokes, classes="void\nsky\ngrass\nbrick")), truth)


def test_masks_with_no_zero_are_read_from_one(labels_of, plain, truth):
    np.testing.assert_array_equal(labels_of(plain(truth % 255 + 1)), truth % 255)


@pytest.mark.parametrize(
    "names", ["sky\ngrass\nbrick", "void\nsky\ngrass\nbrick", "1 sky\n2 grass\n3 brick\n0 void"]
)
@pytest.mark.parametrize("export", ["Labels.png", "Simple Segmentation.tif"])
def test_ilastik_exports(labels_of, write, photo, strokes, truth, names, export):
    content = {
        "a.jpg": photo(),
        f"a_{export}": strokes,
        "a_Probabilities.png": photo(1),
        "classes.txt": names,
    }
    np.testing.assert_array_equal(labels_of(write(content)), truth)


def test_an_unused_last_class_does_not_hide_the_shift(notes_of, write, plain, photo, strokes, truth):
    names = "sky\ngrass\nbrick\nsnow"
    assert "No mask holds 0" in notes_of(plain(truth % 255 + 1, classes=names))
    with pytest.raises(InputError, match="named as ilastik's"):
        load_dataset(write({"a.jpg": photo(), "a_Labels.png": strokes, "classes.txt": names}, "ilastik"))


def test_specks_of_the_next_value_can_still_be_ignored(labels_of, plain, truth):
    mask = truth.copy()
    mask[30, :3] = 3
    np.testing.assert_array_equal(labels_of(plain(mask), ignore_strays=True), np.where(mask == 3, 255, truth))
