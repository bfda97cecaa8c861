"""Mask exports: every layout, and masks as editors and tools save them."""

import io
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from textond.pipeline.errors import InputError
from textond.trainer.datasets import Reading, files, load_dataset, survey_dataset
from textond.trainer.datasets.class_list import voc_colour

NAMES = "sky\ngrass\nbrick\n"
COLOURS = [(10, 20, 200), (0, 160, 30), (190, 40, 40)]
LABELMAP = "# label:color_rgb:parts:actions\nsky:10,20,200::\ngrass:0,160,30::\nbrick:190,40,40::\n"


def coloured(labels, colours=COLOURS):
    table = np.zeros((256, 3), np.uint8)
    table[: len(colours)] = colours
    return table[labels]


def with_palette(labels, colours):
    image = Image.fromarray(labels)
    image.putpalette(np.array(colours, np.uint8).tobytes().ljust(768, b"\0"))
    return image


def with_alpha(pixels, alpha):
    return np.dstack([pixels, np.broadcast_to(alpha, pixels.shape[:2]).astype(np.uint8)])


def optimised(labels):
    """As a PNG optimiser leaves a grey mask: a palette of its greys, in any order."""
    greys = np.unique(labels)[::-1]
    return with_palette((labels[..., None] == greys).argmax(axis=2).astype(np.uint8), np.repeat(greys, 3))


def labels_of(folder, **options):
    dataset = load_dataset(folder, reading=Reading(**options))
    (sample,) = dataset.samples
    labels = sample.load()[1]
    counted = [(labels == index).sum() for index in range(len(dataset.classes))]
    assert dataset.pixels().tolist() == counted
    return labels


@pytest.fixture
def plain(write, photo, truth):
    def plain(mask=truth, name="a.png", **extra):
        lists = extra or {"classes": NAMES}
        texts = {f"{stem}.txt": text for stem, text in lists.items() if text is not None}
        return write({"images/a.jpg": photo(), f"masks/{name}": mask} | texts)

    return plain


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t,
        lambda t: with_palette(t, COLOURS),
        lambda t: with_palette(t, [(0, 0, 0), (255, 255, 255), (128, 128, 128)]),
        lambda t: t.astype(np.uint16),
        lambda t: np.where(t == 255, 65535, t.astype(np.uint16)),
        lambda t: np.dstack([t] * 3),
        lambda t: with_alpha(t, 255),
        lambda t: with_alpha(np.dstack([t] * 3), 0),
        lambda t: with_alpha(np.where(t == 255, 0, t), np.where(t == 255, 0, 255)),
        lambda t: coloured(t, [voc_colour(value) for value in range(256)]),
        optimised,
    ],
    ids="grey palette grey-palette 16-bit 16-bit-void rgb alpha padding clear voc small".split(),  # noqa: SIM905
)
def test_index_masks_however_saved(plain, truth, save):
    np.testing.assert_array_equal(labels_of(plain(save(truth))), truth)


@pytest.mark.parametrize(
    "save",
    [
        coloured,
        lambda t: with_alpha(coloured(t), 255),
        lambda t: with_alpha(coloured(t), np.where(t == 255, 0, 128)),
        lambda t: Image.fromarray(coloured(t)).quantize(4),
        lambda t: t,
    ],
    ids=["rgb", "alpha", "half-transparent", "reordered-palette", "indices"],
)
def test_colour_masks_however_saved(plain, truth, save):
    np.testing.assert_array_equal(labels_of(plain(save(truth), labelmap=LABELMAP)), truth)


@pytest.mark.parametrize("name", ["A.PNG", "a.bmp", "a.tif", "a.gif", "a_mask.png", "a.jpg.png"])
def test_mask_names(plain, truth, name):
    np.testing.assert_array_equal(labels_of(plain(name=name)), truth)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsky\r\ngrass\r\nbrick",
        "sky\rgrass\rbrick\r",
        " sky \t\ngrass\u00a0\nbrick\n\n\n",
        "# my classes\nsky\ngrass\nbrick\nvoid\n",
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


def test_ignored_names_take_no_id(plain, truth):
    labels = labels_of(plain(classes="Void\ngrass\nbrick"))
    np.testing.assert_array_equal(labels, np.select([truth == 1, truth == 2], [0, 1], 255))


@pytest.mark.parametrize("names", ["road\nsnow", "snow", None])
@pytest.mark.parametrize(
    "save", [lambda white: white * np.uint8(255), lambda white: white], ids=["8-bit", "1-bit"]
)
def test_white_is_the_foreground_of_a_black_and_white_mask(plain, truth, names, save):
    folder = plain(save(truth == 2), classes=names)
    np.testing.assert_array_equal(labels_of(folder), truth == 2)
    assert any("black and white" in note for note in load_dataset(folder).notes)


def test_white_is_unlabelled_if_any_mask_has_a_one(write, photo, truth):
    strokes = np.where(truth == 0, 0, 255).astype(np.uint8)
    masks = {"masks/a.png": strokes, "masks/b.png": (truth == 1).astype(np.uint8)}
    dataset = load_dataset(
        write({"images/a.png": photo(), "images/b.png": photo(), "classes.txt": "x\ny"} | masks)
    )
    np.testing.assert_array_equal(dataset.samples[0].load()[1], strokes)


def test_stray_values_are_named_and_never_become_classes(plain, truth):
    mask = truth.copy()
    mask[0, :24] = 15
    with pytest.raises(InputError, match=r"masks/a.png: 1% of its pixels have no class: 15 \(1%\)"):
        load_dataset(plain(mask))
    np.testing.assert_array_equal(
        labels_of(plain(mask), ignore_strays=True), np.where(mask == 15, 255, truth)
    )


def test_jpeg_index_masks_are_refused_even_without_strays(plain, truth):
    with pytest.raises(InputError, match=r"a\.jpg: JPEG changes class values"):
        load_dataset(plain(truth % 255, "a.jpg"), reading=Reading(ignore_strays=True))


@pytest.mark.parametrize("names", ["road\nsnow", "snow", None])
@pytest.mark.parametrize("channels", [1, 3])
def test_black_and_white_jpeg_masks_are_thresholded(plain, truth, names, channels):
    white = np.dstack([(truth == 2) * np.uint8(255)] * channels).squeeze()
    np.testing.assert_array_equal(labels_of(plain(white, "a.jpg", classes=names)), truth == 2)


def test_one_class_is_refused(plain, truth):
    with pytest.raises(InputError, match="only 'sky' is labelled"):
        load_dataset(plain(np.zeros_like(truth)))


def test_cvat_with_background_last(write, photo, truth):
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
    mask = with_palette(np.where(truth == 2, 15, truth).astype(np.uint8), [voc_colour(v) for v in range(256)])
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


def test_original_msrc_download(write, photo, truth):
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


def test_every_problem_is_listed_at_once(write, photo, truth):
    content = {f"images/{name}.png": photo() for name in ("good", "twice", "small", "broken_mask")}
    content |= {f"masks/{name}.png": truth for name in ("good", "twice", "orphan", "broken")}
    content |= {"images/twice.jpg": photo(), "masks/small.png": truth[1:], "masks/broken_mask.png": b"?"}
    content |= {
        "images/broken.png": b"\x89PNG",
        "classes.txt": NAMES,
        "train.txt": "good",
        "test.txt": "good.png",
    }
    dataset = survey_dataset(write(content))
    expected = ["twice.jpg", "orphan.png", "60x39", "masks/broken_mask.png", "images/broken.png", "one split"]
    assert [sum(text in problem for problem in dataset.problems) for text in expected] == [1] * 6
    assert [sample.name for sample in dataset.samples] == ["images/good.png"]


def test_exif_orientation(write, photo, truth):
    stored = Image.fromarray(np.rot90(photo()))
    exif = Image.Exif()
    exif[0x0112] = 6
    stored.info = {"exif": exif, "quality": 98}
    folder = write({"images/a.jpg": stored, "masks/a.png": truth, "classes.txt": NAMES})
    bgr, labels = load_dataset(folder).samples[0].load()
    assert np.abs(bgr[..., ::-1].astype(int) - photo()).mean() < 5
    np.testing.assert_array_equal(labels, truth)
    with pytest.raises(InputError, match="EXIF"):
        load_dataset(write({"masks/a.png": np.rot90(truth)}))


def test_zip_from_a_mac(plain, write, truth, tmp_path):
    folder = plain()
    write({"masks/._a.png": b"junk", "__MACOSX/masks/a.png": b"junk", ".DS_Store": b""})
    archive = shutil.make_archive(tmp_path / "export", "zip", tmp_path, folder.name)
    sample = pickle.loads(pickle.dumps(load_dataset(archive).samples[0]))
    np.testing.assert_array_equal(sample.load()[1], truth)


@pytest.mark.parametrize("name", ["test", "labels", "masks"])
def test_the_name_of_the_zipped_folder_means_nothing(write, photo, truth, tmp_path, name):
    write({"images/a.png": photo(), "masks/a.png": truth, "classes.txt": NAMES}, name)
    dataset = load_dataset(shutil.make_archive(tmp_path / "export", "zip", tmp_path, name))
    assert [sample.name for sample in dataset.splits["train"]] == ["images/a.png"]


def test_zip_limits(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("masks/a.png", bytes(2000))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "big.zip").read_bytes()[:-30])
    monkeypatch.setattr(files, "MAX_ZIP_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit for a zip"):
        load_dataset(tmp_path / "big.zip")
    with pytest.raises(InputError, match="nor a whole zip"):
        load_dataset(tmp_path / "cut.zip")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_huge_masks_are_refused_undecoded(plain):
    small_file = io.BytesIO()
    Image.new("1", (10_000, 10_000)).save(small_file, "PNG")
    with pytest.raises(InputError, match="10000x10000 is over the limit"):
        load_dataset(plain(small_file.getvalue()))


def test_data_sets_join_by_class_name(plain, write, photo, truth):
    other = write({"images/b.png": photo(), "masks/b.png": truth, "classes.txt": "Brick\nsnow\nsky"}, "more")
    dataset = load_dataset(plain(), other)
    assert dataset.classes == ["sky", "grass", "brick", "snow"]
    assert len(set(dataset.colours)) == 4
    assert dataset.pixels().tolist() == [1150, 1200, 1150, 1200]
    expected = np.select([truth == 0, truth == 1, truth == 2], [2, 3, 0], 255)
    np.testing.assert_array_equal(dataset.samples[1].load()[1], expected)
