"""Deep pictures: their files, and their mapping to 8 bits."""

import cv2
import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import WHOLE_RANGE, fit_levels, spread_of, to_8_bits
from textond.pipeline.media.images import TooLarge, decode_image, decode_pixels


def bands(*values, dtype=np.uint16, noise=20):
    """One noisy band of 20 rows for each value."""
    rng = np.random.default_rng(0)
    return (np.repeat(values, 20)[:, None] + rng.uniform(0, noise, (20 * len(values), 50))).astype(dtype)


def encoded(suffix, pixels):
    return cv2.imencode(suffix, pixels)[1].tobytes()


@pytest.mark.parametrize("in_colour", [False, True])
@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(".png", "u2"), (".pnm", "u2"), *((".tif", dtype) for dtype in ("u2", "i2", "i4", "f4", "f8"))],
)
def test_a_deep_file_keeps_its_values(suffix, dtype, in_colour):
    pixels = bands(6700, 6800, dtype=dtype)
    pixels = np.dstack([pixels, pixels + 1, pixels + 2]) if in_colour else pixels
    data = encoded(suffix, pixels)
    assert np.array_equal(decode_pixels(data), pixels.astype(np.float32))
    with pytest.raises(TooLarge):
        decode_pixels(data, max_pixels=100)


@pytest.mark.parametrize(
    "pixels",
    [
        bands(6700, 6800, 6880),
        bands(100, 500, 900),
        bands(200, 2000, 4000),
        bands(-12.0, -3.0, 4.0, dtype="f4", noise=0.5),
        bands(1e-5, 2e-5, 3e-5, dtype="f4", noise=1e-6),
    ],
)
def test_classes_stay_apart_despite_fills_and_dead_pixels(pixels):
    spoilt = pixels.copy()
    spoilt[:, :10], spoilt[0, -1] = (0 if pixels.dtype == np.uint16 else -9999), 65535
    if pixels.dtype.kind == "f":
        spoilt[:, 10:12], spoilt[1, -1] = np.nan, np.inf
    seen = to_8_bits(spoilt, fit_levels([spread_of(spoilt)]))
    assert (np.diff(np.median(seen[:, 12:].reshape(3, -1), axis=1)) > 50).all()
    assert not seen[:, :10].any() and (seen[0, -1] == 255).all()
    assert pixels.dtype.kind != "f" or not seen[:, 10:12].any()


def test_a_16_bit_photograph_is_its_8_bit_copy(scene):
    picture = scene()[0]
    deep = picture.astype(np.uint16) * 256 + np.random.default_rng(0).integers(0, 256, picture.shape, "u2")
    assert np.array_equal(decode_image(encoded(".png", deep)), picture)
    assert np.array_equal(to_8_bits(picture // 8 * np.uint16(257), None), picture // 8)
    assert fit_levels([spread_of(deep), spread_of(deep // 100)]) == WHOLE_RANGE


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_the_whole_range_reads_files_as_opencv_does_for_format_1(suffix, shape):
    data = encoded(suffix, np.random.default_rng(0).integers(6000, 7000, shape, np.uint16))
    expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    assert np.array_equal(decode_image(data, WHOLE_RANGE), expected)


@pytest.mark.parametrize(
    ("pixels", "levels", "message"),
    [
        (bands(6700, 6800), None, "16-bit values from 67"),
        (bands(1, 2, dtype="f4"), None, "floating-point"),
        (bands(1, 2, dtype="f4"), WHOLE_RANGE, "floating-point"),
        (bands(26, dtype="u1"), (6600, 7000), "has 8 bits"),
        (bands(27000), (6600, 7000), "all outside the model's 6600 to 7000"),
        (bands(np.nan, dtype="f4"), (0, 1), "NaN"),
    ],
)
def test_a_picture_that_does_not_suit_the_levels_is_refused(pixels, levels, message):
    with pytest.raises(InputError, match=message):
        to_8_bits(pixels, levels)
