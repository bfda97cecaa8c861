"""The quick ways to a smaller picture and a larger label map, against the plain ones."""

import io

import av
import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from textond.pipeline.frame import resize_labels
from textond.pipeline.media.ffmpeg import Converter
from textond.pipeline.media.images import decode_image, decode_reduced_jpeg
from textond.pipeline.media.shots import ShotConverter

SMOOTH = cv2.resize(np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8), (648, 488))


@pytest.mark.parametrize("colorspace", [1, 2, 6, 9])
@pytest.mark.parametrize(
    ("layout", "colour_range"), [("yuv420p", 1), ("yuv420p", 2), ("yuvj420p", 2), ("yuv422p", 1)]
)
def test_halving_from_yuv_gives_ffmpegs_colours(layout, colour_range, colorspace):
    frame = av.VideoFrame.from_ndarray(SMOOTH, "bgr24").reformat(format=layout)
    frame.colorspace, frame.color_range = colorspace, colour_range
    small, size = ShotConverter()(frame, 160)
    assert (small.shape, size) == ((122, 162, 3), (648, 488))
    assert np.abs(small - Converter()(frame, 162).astype(int)).mean() < 1.5


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_reduced_jpeg_is_upright_and_knows_its_whole_size(orientation):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(SMOOTH).save(file, "JPEG", exif=exif)
    whole, (small, size) = decode_image(file.getvalue()), decode_reduced_jpeg(file.getvalue(), 150, 10**6)
    assert size == whole.shape[1::-1] == (4 * small.shape[1], 4 * small.shape[0])
    assert np.abs(small - cv2.resize(whole, small.shape[1::-1]).astype(int)).mean() < 2


def test_labels_are_enlarged_as_opencv_does():
    rng = np.random.default_rng(0)
    for _ in range(50):
        labels = rng.integers(0, 255, rng.integers(1, 200, 2), np.uint8)
        height, width = rng.integers(1, 1200, 2).tolist()
        expected = cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        assert np.array_equal(resize_labels(labels, height, width), expected)
