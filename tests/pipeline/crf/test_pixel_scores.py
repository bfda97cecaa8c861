import cv2
import numpy as np
import pytest
from scipy import ndimage

from textond.pipeline.crf import borders
from textond.pipeline.crf.pixel_scores import label_from_cells, label_from_pixels, with_labels_leading
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import PIXEL_FEATURES, PIXEL_LEVELS, PixelStumps
from textond.pipeline.scores import IMPOSSIBLE, pad_classes
from textond.pipeline.terms.evidence import PixelScores
from textond.pipeline.terms.pixels.stumps import REACH


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("classes", [2, 19])
def test_each_label_is_made_to_lead(rng, classes):
    raw, labels = (
        rng.standard_normal((6, 7, classes), np.float32),
        rng.integers(classes, size=(6, 7)).astype(np.uint8),
    )
    is_label = np.eye(classes, dtype=bool)[labels]
    best_other = np.where(is_label, -np.inf, raw).max(axis=2, keepdims=True)
    found, leads = with_labels_leading(pad_classes(raw, IMPOSSIBLE), labels, 0.5)
    expected = np.where(is_label, np.maximum(raw, best_other + 0.5), raw)
    np.testing.assert_allclose(found[..., :classes], expected, atol=1e-6)
    np.testing.assert_allclose(leads.ravel(), (expected - best_other)[is_label], atol=1e-6)


@pytest.mark.parametrize(("delta", "classes"), [(1, 2), (4, 2), (3, 19), (16, 3), (21, 3)])
def test_interpolated_scores_match_a_naive_twin(rng, delta, classes):
    raw = rng.standard_normal((6, 7, classes), np.float32)
    raw[:4, :4, 1] += 9  # cells with no border nearby
    labels, frame = (
        raw.argmax(axis=2).astype(np.uint8),
        Frame(np.zeros((6 * delta, 7 * delta, 3), np.uint8), delta),
    )
    found = label_from_cells(frame, pad_classes(raw, IMPOSSIBLE), labels, 0.0, [])
    smooth = cv2.resize(raw, found.shape[::-1])
    for y, x in np.ndindex(found.shape):
        row, column = y // delta, x // delta
        label, around = labels[row, column], raw[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
        gaps = (around - around[..., label, None]).max(axis=(0, 1))
        rival = np.where(np.arange(classes) == label, -np.inf, gaps).argmax()
        assert found[y, x] == (rival if smooth[y, x, rival] > smooth[y, x, label] else label)


def test_pixel_stumps_overrule_a_narrow_lead_but_are_not_asked_about_a_safe_one():
    raw = np.zeros((6, 12, 2), np.float32)
    raw[:, :6, 0], raw[:, 6:, 0] = REACH - 1, REACH + 1
    tables = np.zeros((2, PIXEL_FEATURES, PIXEL_LEVELS), np.float32)
    tables[1, 0] = 100
    ones = np.ones(PIXEL_FEATURES, np.float32)
    stumps, frame = (
        PixelStumps(lowest=ones, scales=ones, tables=tables),
        Frame(np.zeros((24, 48, 3), np.uint8), 4),
    )
    found = label_from_cells(frame, pad_classes(raw, IMPOSSIBLE), np.zeros((6, 12), np.uint8), 0.0, [stumps])
    assert found[:, :28].all() and not found[:, 28:].any()


def test_pixels_own_scores_are_shifted_by_their_cells(rng):
    offsets, lead = rng.standard_normal((6, 7, 16), np.float32), rng.random((24, 28), np.float32)
    first, second = rng.integers(16, size=(2, 24, 28)).astype(np.uint8)
    labels, leads = label_from_pixels(PixelScores(first, second, lead, lead), 2.0, offsets)
    smooth, (y, x) = cv2.resize(offsets, (28, 24)), np.indices(lead.shape)
    expected = 2 * lead + smooth[y, x, first] - smooth[y, x, second]
    np.testing.assert_array_equal(labels, np.where(expected >= 0, first, second))
    np.testing.assert_allclose(leads, abs(expected), atol=1e-5)


def test_the_band_of_the_pixel_cut_matches_a_naive_twin(rng):
    grid = (np.indices((7, 9)).sum(axis=0) // 6).astype(np.uint8)
    band, cell_costs = borders.border_cells(grid), rng.random((3, 63), np.float32)
    pixels, edges, costs, places = borders._band_problem(grid, band, cell_costs, 3)
    inside = band.repeat(3, 0).repeat(3, 1)
    np.testing.assert_array_equal(pixels, np.flatnonzero(inside))
    np.testing.assert_array_equal(places, borders.enlarge(grid, 3)[inside])
    pairs = {
        (a, a + step)
        for a in pixels
        for step in (1, 27)
        if a + step in pixels and (step == 27 or (a + 1) % 27)
    }
    assert set(map(tuple, pixels[edges].tolist())) == pairs
    free = ndimage.binary_erosion(inside, border_value=1)[inside]
    for label in range(3):
        near = ndimage.maximum_filter(grid == label, 3).repeat(3, 0).repeat(3, 1)[inside]
        smooth = cv2.resize(cell_costs[label].reshape(7, 9), (27, 21))[inside]
        expected = np.where(free & near, smooth, np.where(places == label, 0, 1e6))
        np.testing.assert_allclose(costs[label], expected, atol=1e-5)
