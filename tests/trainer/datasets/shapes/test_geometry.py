"""Painting shapes."""

import numpy as np
import pytest
from PIL import Image
from skimage.measure import points_in_poly

from textond.pipeline.errors import InputError
from textond.trainer.datasets.shapes.geometry import Area


@pytest.mark.parametrize("seed", range(10))
def test_an_area_holds_the_pixels_whose_centres_are_inside(seed):
    corners = np.random.default_rng(seed).uniform(-30, 130, (5, 2))
    canvas = Image.new("L", (100, 80))
    Area(corners.tolist()).paint(canvas, 1)
    centres = np.argwhere(np.ones((80, 100)))[:, ::-1] + 0.5
    # Corners are rounded to a fifth of a pixel, so only a centre that close to an edge may differ.
    nudged = [
        points_in_poly(centres + np.array([x, y]), corners) for x in (-0.3, 0, 0.3) for y in (-0.3, 0, 0.3)
    ]
    clear = np.all(nudged, axis=0) | ~np.any(nudged, axis=0)
    np.testing.assert_array_equal(np.asarray(canvas).ravel()[clear], nudged[4][clear])


def test_a_wild_outline_is_refused_before_it_is_walked():
    with pytest.raises(InputError, match="outline of a shape is over the limit"):
        Area([(0, 0), (100_000, 100_000)] * 5000).paint(Image.new("L", (10, 10)), 1)
