"""Masks, as editors and tools save them."""

import io

import numpy as np
import pytest
from colour_masks import COLOURS, LABELMAP, coloured
from PIL import Image

from textond.pipeline.errors import InputError
from textond.trainer.datasets import Reading, load_dataset, survey_dataset
from textond.trainer.datasets.class_list import voc_colour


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
def test_index_masks_however_saved(labels_of, plain, truth, save):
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
def test_colour_masks_however_saved(labels_of, plain, truth, save):
    np.testing.assert_array_equal(labels_of(plain(save(truth), labelmap=LABELMAP)), truth)


@pytest.mark.parametrize("names", ["road\nsnow", "snow", None])
@pytest.mark.parametrize(
    "save", [lambda white: white * np.uint8(255), lambda white: white], ids=["8-bit", "1-bit"]
)
def test_white_is_the_foreground_of_a_black_and_white_mask(labels_of, plain, truth, names, save):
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


def test_stray_values_are_named_and_never_become_classes(labels_of, plain, truth):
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
def test_black_and_white_jpeg_masks_are_thresholded(labels_of, plain, truth, names, channels):
    white = np.dstack([(truth == 2) * np.uint8(255)] * channels).squeeze()
    np.testing.assert_array_equal(labels_of(plain(white, "a.jpg", classes=names)), truth == 2)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_huge_masks_are_refused_undecoded(plain):
    small_file = io.BytesIO()
    Image.new("1", (10_000, 10_000)).save(small_file, "PNG")
    with pytest.raises(InputError, match="10000x10000 is over the limit"):
        load_dataset(plain(small_file.getvalue()))


def test_two_colours_are_recovered_from_jpeg(labels_of, plain, truth):
    mask = coloured((truth == 2).astype(np.uint8), COLOURS[1:])
    labels = labels_of(plain(mask, "a.jpg", labelmap="grass:0,160,30::\nbrick:190,40,40::"))
    assert (labels == (truth == 2)).mean() > 0.99


def test_a_third_grey_in_a_jpeg_is_not_thresholded_away(plain, truth):
    mask = np.select([truth == 0, truth == 2], [0, 128], 255).astype(np.uint8)
    with pytest.raises(InputError, match="no class"):
        load_dataset(plain(mask, "a.jpg", classes="road\nsnow"))


@pytest.mark.parametrize(
    "save",
    [
        lambda t: t,
        lambda t: np.where(t == 255, 255, t + 1).astype(np.uint8),
        lambda t: np.minimum(t, 2) * np.uint8(100) + np.uint8(55),
        coloured,
    ],
    ids=["from 0", "from 1", "greys", "colours"],
)
def test_the_listing_for_masks_without_a_class_list_can_be_pasted(labels_of, plain, truth, save):
    folder = plain(save(truth), classes=None)
    (problem,) = survey_dataset(folder).problems
    request, listing = problem.split("\n", 1)
    assert "# 50%" in listing
    (folder / ("labelmap.txt" if "labelmap.txt" in request else "classes.txt")).write_text(listing)
    labels = labels_of(folder)
    ids = [np.unique(labels[truth == value]).item() for value in range(3)]
    assert len(set(ids) - {255}) == 3
    assert not any("%" in name for name in load_dataset(folder).classes)
