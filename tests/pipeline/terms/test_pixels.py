import cv2
import numpy as np
import pytest
from scipy import ndimage

from textond.pipeline.frame import Frame
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import PIXEL_FEATURES, PIXEL_LEVELS, PixelStumps
from textond.pipeline.terms.pixels.features import describe_pixels, pixel_planes
from textond.pipeline.terms.pixels.stumps import add_votes


def describe_all(bgr):
    pixels = np.ascontiguousarray(np.argwhere(np.ones(bgr.shape[:2])), np.int32)
    return describe_pixels(pixel_planes(bgr), pixels).reshape(*bgr.shape[:2], -1)


@pytest.mark.parametrize("shape", [(1, 1), (5, 40), (37, 21)])
def test_features_match_a_naive_twin(shape):
    bgr = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    planes = pixel_planes(bgr).astype(float)
    light, *blurred, red, yellow, texture = planes[:7]
    expected = [light]
    for finer, plane in zip([light, *blurred], blurred, strict=False):
        dy, dx = (ndimage.correlate1d(plane, [-1, 0, 1], axis) for axis in (0, 1))
        yy, xx = (ndimage.correlate1d(plane, [1, -2, 1], axis) for axis in (0, 1))
        xy = ndimage.correlate1d(dx, [-1, 0, 1], 0) / 4
        lesser, greater = np.linalg.eigvalsh(np.array([[xx, xy], [xy, yy]]).transpose(2, 3, 0, 1)).transpose(
            2, 0, 1
        )
        expected += [finer - plane, 2 * greater, 2 * lesser, np.hypot(dx, dy)]
    for own, near, wide in zip((blurred[-1], red, yellow), planes[7:10], planes[10:], strict=True):
        expected += [own - near, near - wide]
    expected = np.dstack([*expected, red, yellow, texture])[1 : shape[0] + 1, 1 : shape[1] + 1]
    np.testing.assert_allclose(describe_all(bgr), expected, atol=1e-4)
    np.testing.assert_allclose(expected[..., 0], np.log(bgr + 16.0) @ (0.114, 0.587, 0.299), atol=1e-4)


def test_only_the_brightness_depends_on_the_exposure(scene):
    bgr = scene(0)[0]
    change = describe_all(np.rint((bgr + 16.0) * 0.7 - 16).clip(0).astype(np.uint8)) - describe_all(bgr)
    assert change[..., 0].mean() == pytest.approx(np.log(0.7), abs=0.01)
    assert abs(change[..., 1:]).mean(axis=(0, 1)).max() < 0.01


def test_a_dark_line_is_a_ridge():
    picture = cv2.line(np.full((40, 40, 3), 150, np.uint8), (0, 20), (39, 20), (60, 60, 60))
    assert describe_all(picture)[:, 20, 2].argmax() == 20


@pytest.mark.parametrize("delta", [1, 4, 5])
def test_votes_match_a_naive_twin(delta):
    rng = np.random.default_rng(0)
    frame = Frame(rng.integers(0, 256, (23, 39, 3), np.uint8), delta)
    features = describe_all(frame.bgr)
    lowest, highest = np.quantile(features, [0.1, 0.9], axis=(0, 1)).astype(np.float32)
    tables = rng.standard_normal((3, PIXEL_FEATURES, PIXEL_LEVELS), np.float32)
    stumps = PixelStumps(weight=0.5, lowest=lowest, scales=PIXEL_LEVELS / (highest - lowest), tables=tables)
    labels, rivals = rng.integers(3, size=(2, frame.rows, frame.columns)).astype(np.uint8)
    leads = np.ones((len(frame.bgr), frame.bgr.shape[1] + FLOATS), np.float32)
    add_votes(stumps, frame, labels, rivals, leads)
    leads = leads[:, :-FLOATS]
    levels = ((features - lowest) * stumps.scales).clip(0, PIXEL_LEVELS - 1).astype(int)
    votes = tables[:, np.arange(PIXEL_FEATURES), levels].sum(axis=3)
    y, x = np.indices(leads.shape)
    cell = y // delta, x // delta
    expected = 1 + 0.5 * (votes[labels[cell], y, x] - votes[rivals[cell], y, x])
    np.testing.assert_allclose(leads, expected, atol=1e-4)
