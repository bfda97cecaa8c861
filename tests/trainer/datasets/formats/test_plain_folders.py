"""Pictures and masks in folders of any name."""

import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import Reading, load_dataset

NAMES = {"classes.txt": "sky\ngrass\nbrick"}


def pairs_in(folder, **options):
    return {s.name: s.annotation.name for s in load_dataset(folder, reading=Reading(**options)).samples}


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("images/{}.jpg", "GT/{}_GT.png"),
        ("Fotos/{}.png", "Masken/{}.png"),
        ("images/{}_image.png", "masks/{}_mask.png"),
        ("raw/img{}.jpg", "annotation/label{}.tif"),
        ("image_{}.jpg", "seg_map_{}.png"),
        ("{}_training.tif", "1st_manual/{}_manual1.gif"),
        ("{}.jpg", "{}.png"),
        ("x/cam 2 {}.jpg", "y/cam 2 {}.jpg.png"),
        ("day{}/rgb/frame.jpg", "day{}/truth/frame.png"),
    ],
)
def test_pairs_by_name_and_content(notes_of, write, photo, truth, picture, mask):
    expected = {picture.format(n): mask.format(n) for n in (1, 2, 11)}
    content = {name: photo(seed) for seed, name in enumerate([*expected, picture.format(3)])}
    folder = write(content | dict.fromkeys(expected.values(), truth) | {mask.format(2): truth * 0} | NAMES)
    assert pairs_in(folder) == expected
    assert f"{picture.format(1)} does with {mask.format(1)}" in notes_of(folder)
    assert f"have no mask: {picture.format(3)}" in notes_of(folder)


def test_splits_with_the_same_stems(write, photo, truth):
    expected = {f"{split}/1.png": f"{split}_labels/1_L.png" for split in ("train", "val")}
    folder = write(dict.fromkeys(expected, photo()) | dict.fromkeys(expected.values(), truth) | NAMES)
    assert pairs_in(folder) == expected
    assert list(load_dataset(folder).splits) == ["train", "validation"]


def test_size_tells_a_picture_from_its_small_copy(write, photo, truth):
    content = {"big/a.jpg": photo(), "small/a.jpg": photo(size=(30, 20)), "gt/a.png": truth}
    assert pairs_in(write(content | NAMES)) == {"big/a.jpg": "gt/a.png"}


def test_black_and_white_jpeg_masks(write, photo, truth):
    content = {
        "x/1.jpg": photo(),
        "x/2.jpg": photo(1),
        "y/1.jpg": (truth == 2) * np.uint8(255),
        "y/2.jpg": truth * 0,
    }
    assert pairs_in(write(content)) == {"x/1.jpg": "y/1.jpg", "x/2.jpg": "y/2.jpg"}


def test_doubt_is_settled_by_the_options(notes_of, write, photo, truth, monkeypatch):
    content = {
        "raw/a.jpg": photo(),
        "preview/a.jpg": photo(),
        "gt/a_class.png": truth,
        "gt/a_object.png": truth,
    }
    folder = write(content | NAMES)
    assert "choose with --images" in notes_of(folder)
    assert "choose with --masks" in notes_of(folder, images="raw")
    monkeypatch.chdir(folder.parent)
    for images in ("RAW/", "data/raw", str(folder / "raw")):
        assert pairs_in(folder, images=images, masks="*_class.png") == {"raw/a.jpg": "gt/a_class.png"}
    with pytest.raises(InputError, match="--masks nowhere: no data set"):
        pairs_in(folder, masks="nowhere")


def test_the_options_override_a_layout_and_spare_other_data_sets(write, plain, photo, truth):
    content = {"images/b.jpg": photo(), "masks/b.png": truth, "fixed/b.png": truth}
    dataset = load_dataset(plain(), write(content | NAMES, "other"), reading=Reading(masks="fixed"))
    assert [sample.annotation.name for sample in dataset.samples] == ["masks/a.png", "fixed/b.png"]


def test_a_mask_without_a_picture_is_a_problem(write, photo, truth):
    with pytest.raises(InputError, match=r"gt/2_gt\.png: no picture"):
        load_dataset(write({"x/1.jpg": photo(), "gt/1_gt.png": truth, "gt/2_gt.png": truth} | NAMES))
