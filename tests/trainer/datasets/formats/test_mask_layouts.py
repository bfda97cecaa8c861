"""The folders in which tools export masks."""

import numpy as np
import pytest
from colour_masks import COLOURS, LABELMAP, coloured
from PIL import Image

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset
from textond.trainer.datasets.class_list import voc_colour

NAMES = "sky\ngrass\nbrick\n"


@pytest.mark.parametrize("name", ["A.PNG", "a.bmp", "a.tif", "a.gif", "a_mask.png", "a.jpg.png"])
def test_mask_names(labels_of, plain, truth, name):
    np.testing.assert_array_equal(labels_of(plain(name=name)), truth)


def test_cvat_with_background_last(labels_of, write, photo, truth):
    folder = write(
        {
            "labelmap.txt": LABELMAP + "background:0,0,0::\n",
            "JPEGImages/day 1/a.jpg": photo(),
            "SegmentationClass/day 1/a.png": coloured(truth),
            "SegmentationObject/day 1/a.png": photo(),
            "ImageSets/Segmentation/default.txt": "day 1/a\n",
        }
    )
    np.testing.assert_array_equal(labels_of(folder), np.where(truth == 255, 3, truth))
    np.testing.assert_array_equal(labels_of(folder, background="unknown"), truth)
    dataset = load_dataset(folder)
    assert dataset.colours[:3] == COLOURS
    assert any("--background unknown" in note for note in dataset.notes)
    assert not any("Left out" in note for note in dataset.notes)


def test_voc_without_a_class_list(write, photo, truth):
    root = "VOCdevkit/VOC2012/"
    mask = Image.fromarray(np.where(truth == 2, 15, truth).astype(np.uint8))
    mask.putpalette([channel for value in range(256) for channel in voc_colour(value)])
    content = {f"{root}JPEGImages/{name}.jpg": photo() for name in "abc"}
    content |= {f"{root}SegmentationClass/{name}.png": mask for name in "ab"}
    lists = {
        "Segmentation/train": "a",
        "Segmentation/val": "b",
        "Segmentation/trainval": "a\nb",
        "Main/train": "b",
    }
    dataset = load_dataset(
        write(content | {f"{root}ImageSets/{name}.txt": text for name, text in lists.items()})
    )
    assert {split: len(samples) for split, samples in dataset.splits.items()} == {"train": 1, "validation": 1}
    assert dataset.pixels()[dataset.classes.index("person")] == 600
    assert any("no mask" in note and "c.jpg" in note for note in dataset.notes)


def test_original_msrc_download(labels_of, write, photo, truth):
    grass, boat, horse = (0, 128, 0), (192, 64, 0), (128, 0, 128)
    mask = coloured(truth, [grass, boat, horse])
    folder = write(
        {"v2/Images/1_1_s.bmp": photo(), "v2/GroundTruth/1_1_s_GT.bmp": mask, "v2/Images/Thumbs.db": b""}
    )
    assert len(load_dataset(folder).classes) == 21
    np.testing.assert_array_equal(labels_of(folder), np.select([truth == 0, truth == 1], [1, 20], 255))


@pytest.mark.parametrize(
    "table",
    [
        "Pixel Value, Class\n0, sky\n1, grass\n2, brick",
        '\ufeff"Pixel Value";"Class"\r\n"2";"brick"\r\n"0";"sky"\r\n;\r\n"1";"grass"\r\n',
        "My export,,\nClass,checked,Pixel Value\nsky,yes,0\ngrass,no,1.0\nbrick,,2\n",
        "0\tsky\n1\tgrass\n2\tbrick\n",
    ],
)
def test_roboflow(write, photo, truth, table):
    content = {}
    for folder, stem in [("train", "a_jpg.rf.01"), ("valid", "a_jpg.rf.02"), ("valid", "b_jpg.rf.03")]:
        content |= {
            f"{folder}/{stem}.jpg": photo(),
            f"{folder}/{stem}_mask.png": truth,
            f"{folder}/_classes.csv": table,
        }
    dataset = load_dataset(write(content))
    assert dataset.classes == ["sky", "grass", "brick"]
    assert [sample.name for sample in dataset.splits["validation"]] == ["valid/b_jpg.rf.03.jpg"]
    np.testing.assert_array_equal(dataset.splits["train"][1].load()[1], truth)


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("{}/a.jpg", "{}annot/a.png"),
        ("{}/images/a.jpg", "{}/masks/a.png"),
        ("Images/{}/a.JPG", "Masks/{}/a.png"),
    ],
)
def test_splits_by_folder(write, photo, truth, picture, mask):
    content = {"classes.txt": NAMES}
    for split in ("train", "val", "test"):
        content |= {picture.format(split): photo(), mask.format(split): truth}
    splits = load_dataset(write(content)).splits
    assert [splits[split][0].name for split in ("validation", "test")] == [
        picture.format(s) for s in ("val", "test")
    ]


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("VOC2007/JPEGImages/000001.jpg", "VOC2007/SegmentationClass/000001.png"),
        ("Images/a.jpg", "GroundTruth/a_GT.png"),
        ("leftImg8bit/a_leftImg8bit.png", "gtFine/a_gtFine_labelIds.png"),
    ],
)
def test_own_classes_in_the_folders_of_a_public_set(write, photo, truth, picture, mask):
    with pytest.raises(InputError, match="there is no class list"):
        load_dataset(write({picture: photo(), mask: truth}))


def test_original_cityscapes_download(names_at, write, photo, truth):
    labels, stem = "gtFine_trainvaltest/gtFine/val/ulm", "ulm_000001_000019"
    content = {
        f"leftImg8bit_trainvaltest/leftImg8bit/val/ulm/{stem}_leftImg8bit.png": photo(),
        f"{labels}/{stem}_gtFine_labelIds.png": np.select(
            [truth == 0, truth == 1, truth == 2], [23, 7, 33], 4
        ).astype(np.uint8),
        f"{labels}/{stem}_gtFine_color.png": coloured(truth),
        f"{labels}/{stem}_gtFine_polygons.json": {"imgHeight": 40, "imgWidth": 60, "objects": []},
    }
    folder = write(content)
    assert names_at(folder)[[0, 39, 25, 0], [0, 0, 10, 59]].tolist() == ["sky", "road", "bicycle", ""]
    assert list(load_dataset(folder).splits) == ["validation"]


def test_cvat_cityscapes_and_camvid(labels_of, write, photo, truth):
    cityscapes = {
        "imgsFine/leftImg8bit/default/a_leftImg8bit.png": photo(),
        "gtFine/default/a_gtFine_labelIds.png": truth,
        "label_colors.txt": "0 0 0 sky\n0 0 0 grass\n9 9 9 brick",
    }
    camvid = {
        "Day 1/a.jpg": photo(),
        "Day 1annot/a.png": coloured(truth),
        "label_colors.txt": "10 20 200 sky\n0 160 30 grass\n190 40 40 brick",
    }
    np.testing.assert_array_equal(labels_of(write(cityscapes, "one")), truth)
    np.testing.assert_array_equal(labels_of(write(camvid, "two")), truth)
