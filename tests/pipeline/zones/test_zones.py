import cv2
import numpy as np
import pytest
from matplotlib.path import Path

from textond.pipeline.zones.coverage import measure
from textond.pipeline.zones.polygons import Shares

WHOLE = ((0, 0), (1, 0), (1, 1), (0, 1))


def test_halves_and_unknown_pixels():
    labels = np.array([[0, 0, 1, 255]] * 2, np.uint8)
    whole, zones = measure(labels, 3, {"right": ((0.5, 0), (1, 0), (1, 1), (0.5, 1)), "all": WHOLE})
    assert whole == zones["all"] == Shares([0.5, 0.25, 0], 0.25)
    assert zones["right"] == Shares([0, 0.5, 0], 0.5)


@pytest.mark.parametrize("seed", range(30))
def test_against_testing_each_pixel_centre(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(20, 60, 2)
    labels = random.choice(np.array([0, 1, 2, 255], np.uint8), (height, width))
    labels = np.sort(labels, axis=None).reshape(height, width) if seed % 2 else labels  # long runs
    corners = random.random((random.integers(4, 9), 2))
    rows, columns = np.indices(labels.shape).reshape(2, -1)
    inside = Path(corners).contains_points(np.c_[(columns + 0.5) / width, (rows + 0.5) / height])
    shares = measure(labels, 3, {"zone": tuple(map(tuple, corners))})[1]["zone"]
    expected = [np.mean(labels.ravel()[inside] == value) for value in (0, 1, 2, 255)]
    assert [*shares.classes, shares.unknown] == pytest.approx(expected)


def test_a_zone_smaller_than_a_pixel_reads_the_pixel_under_it():
    labels = np.array([[0, 0], [0, 1]], np.uint8)
    assert measure(labels, 2, {"dot": ((0.9, 0.9), (1, 0.9), (1, 1))})[1]["dot"].classes == [0, 1]


@pytest.mark.parametrize("seed", range(30))
def test_shares_at_another_shape_are_those_of_the_scaled_map(seed):
    random = np.random.default_rng(seed)
    labels = random.choice(np.array([0, 1, 2, 255], np.uint8), random.integers(1, 200, 2))
    labels = np.sort(labels, axis=None).reshape(labels.shape) if seed % 2 else labels
    height, width = random.integers(1, 700, 2).tolist()
    zones = {
        "zone": tuple(map(tuple, random.random((6, 2)))),
        "box": ((0.2, 0.3), (0.7, 0.3), (0.7, 0.9), (0.2, 0.9)),
    }
    scaled = cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    assert measure(labels, 3, zones, (height, width)) == measure(scaled, 3, zones)


def test_zones_that_share_an_edge_through_pixel_centres_share_no_pixel():
    labels = np.eye(49, dtype=np.uint8)
    _, zones = measure(labels, 2, {"upper": ((0, 0), (1, 0), (1, 1)), "lower": ((0, 0), (1, 1), (0, 1))})
    assert (zones["upper"].classes[1], zones["lower"].classes[1]) == (49 / (49 * 25), 0)
