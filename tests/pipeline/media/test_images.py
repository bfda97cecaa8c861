import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import TooLarge, decode_image, palette_png
from textond.pipeline.media.inputs import list_inputs
from textond.pipeline.media.overlay import overlay

RGB = np.kron(np.random.default_rng(0).integers(0, 256, (2, 3, 3)), np.ones((32, 32, 1))).astype(np.uint8)


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_as_a_viewer_shows_them(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(Image.fromarray(RGB), kind, exif=exif)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert np.abs(decode_image(data)[..., ::-1].astype(int) - shown).mean() < 2


@pytest.mark.parametrize(("mode", "kind"), [("RGBA", "PNG"), ("P", "PNG"), ("L", "JPEG"), ("CMYK", "JPEG")])
def test_other_modes_become_bgr(mode, kind):
    data = saved(Image.fromarray(RGB).convert(mode), kind)
    shown = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    assert np.abs(decode_image(data)[..., ::-1].astype(int) - shown).mean() < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP"])
def test_a_truncated_picture_is_an_error_and_not_half_grey(kind):
    data = saved(Image.fromarray(RGB), kind)
    with pytest.raises(InputError, match="cut short"):
        decode_image(data[: len(data) * 9 // 10])


def test_the_size_limit_needs_only_the_header():
    with pytest.raises(TooLarge, match="96x64"):
        decode_image(saved(Image.fromarray(RGB), "PNG")[:60], max_pixels=6000)


def test_palette_png_keeps_ids_and_shows_colours():
    labels = np.array([[0, 1, 255]], np.uint8)
    image = Image.open(io.BytesIO(palette_png(labels, [(1, 2, 3), (4, 5, 6)])))
    np.testing.assert_array_equal(image, labels)
    np.testing.assert_array_equal(image.convert("RGB"), [[(1, 2, 3), (4, 5, 6), (0, 0, 0)]])


def test_folders_are_listed_in_natural_order_without_hidden_files_or_loops(tmp_path):
    for name in ["f10.JPG", "f9.png", "._f9.png", "notes.txt", "__MACOSX/f9.png", "sub/clip.MP4"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    found = [(item.relative.as_posix(), item.is_video) for item in list_inputs([tmp_path])]
    assert found == [("f9.png", False), ("f10.JPG", False), ("sub/clip.MP4", True)]


def test_overlay_tints_labelled_pixels_and_lists_only_the_classes_present():
    labels = np.zeros((20, 200), np.uint8)
    labels[10:] = 255
    picture = overlay(np.full((20, 200, 3), 100, np.uint8), labels, ["a", "b"], [(200, 0, 0), (0, 200, 0)])
    assert picture[0, 0].tolist() == [50, 50, 150]
    assert picture[15, 0].tolist() == [100, 100, 100]
    assert (picture[20:] == (0, 0, 200)).all(axis=2).any()
    assert not (picture[20:] == (0, 200, 0)).all(axis=2).any()
