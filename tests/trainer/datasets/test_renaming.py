"""Renaming and merging classes, and likely misspellings."""

import shlex

import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import Reading, load_dataset


def test_merging_renaming_and_dropping(labels_of, plain, truth):
    folder = plain(classes="clode\ngrass\ncloud")
    merged = {"renames": (("Clode", "cloud"), ("grass", "lawn"))}
    assert load_dataset(folder, reading=Reading(**merged)).classes == ["lawn", "cloud"]
    np.testing.assert_array_equal(labels_of(folder, **merged), np.where(truth == 255, 255, truth != 1))
    dropped = labels_of(folder, renames=(("clode", "void"),))
    np.testing.assert_array_equal(dropped, np.select([truth == 1, truth == 2], [0, 1], 255))


def test_names_can_be_swapped(names_at, plain):
    assert names_at(plain(), renames=(("sky", "grass"), ("grass", "sky")))[[0, 39], 0].tolist() == [
        "grass",
        "sky",
    ]


def test_an_unknown_old_name_is_refused_unless_only_scoring(plain):
    reading = Reading(renames=(("skye", "air"),))
    with pytest.raises(InputError, match="no class 'skye'; there are sky, grass, brick"):
        load_dataset(plain(), reading=reading)
    assert load_dataset(plain(), reading=reading, scoring="test").classes == ["sky", "grass", "brick"]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("cloud", "clode"), ("contamination", "contination"), ("snow", "snwo"), ("wet road", "wet_road")],
)
def test_misspellings_are_pointed_out(notes_of, plain, right, wrong):
    assert f"--rename {shlex.quote(f'{wrong}={right}')}" in notes_of(plain(classes=f"sky\n{right}\n{wrong}"))


@pytest.mark.parametrize(
    "names",
    ["car,cat", "thin cloud,thick cloud", "cloud,no cloud", "zone1,zone2", "train,terrain", "road,roof"],
)
def test_different_names_are_left_alone(notes_of, plain, names):
    assert "misspelling" not in notes_of(plain(classes="sky\n" + names.replace(",", "\n")))
