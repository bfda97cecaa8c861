import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import TooLarge, decode_image, decode_pixels, palette_png, read_image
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
        decode_pixels(saved(Image.fromarray(RGB), "PNG")[:60], max_pixels=6000)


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


END = b"\xff\xd9"
NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


def with_stray_bytes(data):
    return data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lost_its_second_half_is_damaged_despite_its_end_marker(options):
    data = saved(Image.fromarray(NOISE), "JPEG", **options)
    half = data[: len(data) // 2]
    damaged = [half + END, half + bytes(20 * len(half)) + END]
    for each in damaged if "progressive" in options else [*damaged, with_stray_bytes(half) + END]:
        with pytest.raises(InputError, match="damaged or cut short"):
            decode_image(each)


def test_a_whole_jpeg_is_read_despite_harmless_flaws():
    data = saved(Image.fromarray(NOISE), "JPEG")
    expected = np.asarray(Image.open(io.BytesIO(data)))[..., ::-1]
    padded = [data[:-2] + filler * 40 + END for filler in (b"\0", b"x")]
    for flawed in (data[:-2], data + b"trailer", with_stray_bytes(data), *padded):
        np.testing.assert_array_equal(decode_image(flawed), expected)


def test_a_reduced_picture_is_upright_too():
    exif = Image.Exif()
    exif[0x0112] = 6
    reduced = decode_image(saved(Image.fromarray(RGB), "JPEG", exif=exif), longest_side=24)
    assert np.abs(reduced[..., ::-1].astype(int) - np.rot90(RGB[::4, ::4], -1)).mean() < 8


def test_a_phones_heic_is_read():
    photo = decode_image((Path(__file__).parent / "stored/red-over-blue.heic").read_bytes())
    assert photo.shape == (64, 48, 3)
    assert np.abs(photo[[5, -5], 24].astype(int) - [(0, 0, 255), (255, 0, 0)]).max() < 8


def test_an_unsupported_format_is_named_with_an_export_that_works(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jp2")
    Image.fromarray(RGB).save(tmp_path / "a.NEF", "TIFF")
    for name, words in (("a.jp2", "JPEG 2000"), ("a.NEF", "raw")):
        with pytest.raises(InputError, match=f"{name}: .*{words} format .* export it as JPEG"):
            read_image(tmp_path / name)
