import numpy as np
import pytest
from scipy import special

from textond.pipeline.frame import Frame
from textond.pipeline.trust import doubt, palette, view
from textond.pipeline.trust.statistics import statistics


@pytest.fixture
def frame(scene):
    return Frame(scene(0, 240, 320)[0], 4)


def test_statistics_match_a_naive_twin(frame):
    b, g, r = frame.shrunk(8).astype(int).transpose(2, 0, 1)
    grey = (b + 2 * g + r) // 4
    detail = (abs(np.diff(grey, axis=0)).sum() + abs(np.diff(grey, axis=1)).sum()) / grey.size
    colourfulness = np.sqrt(((r - b) ** 2 + 4 * (g - grey) ** 2).mean())
    shadows = np.quantile(frame.shrunk(8).min(axis=2), 0.02, method="inverted_cdf")
    expected = [grey.mean() + 5, grey.std() + 2, detail + 1, colourfulness + 0.5, shadows + 40.0]
    np.testing.assert_allclose(np.exp(statistics(frame)), expected, rtol=1e-4)


def test_palettes_match_a_naive_twin(frame):
    places = frame.shrunk(8).reshape(-1, 3)[::3, :, None] * (7 / 255)
    nearness = (1 - abs(places - np.arange(8))).clip(0)
    roots = np.sqrt(np.einsum("nb,ng,nr->bgr", *nearness.transpose(1, 0, 2)).ravel() / len(places))
    own, other = palette.palette(frame), palette.palette(Frame(255 - frame.bgr, 4))
    np.testing.assert_allclose(own, 255 * roots, atol=0.51)
    apart = np.linalg.norm(own / 255 - other / 255) / 2**0.5
    assert palette.distance_to_nearest(own, np.array([other])) == pytest.approx(apart)
    assert palette.distance_to_nearest(own, np.array([other, own])) == 0


def test_edge_directions_match_a_naive_twin(frame):
    small = view.thumbnail(frame)
    grey = small.sum(axis=2, dtype=float)
    gradient = (grey[1:-1, 2:] - grey[1:-1, :-2]) + 1j * (grey[2:, 1:-1] - grey[:-2, 1:-1])
    doubled = np.pad(gradient**2 / (abs(gradient) ** 2 + (6 + 0.05 * grey[1:-1, 1:-1]) ** 2), 1)
    pooled = (doubled - doubled.mean()).reshape(48, 2, 64, 2).sum(axis=(1, 3))
    expected = np.dstack([pooled.real, pooled.imag]) / np.linalg.norm(pooled)
    np.testing.assert_allclose(view.edge_directions(small), expected, atol=1e-5)


def test_doubt_matches_a_naive_twin():
    rng = np.random.default_rng(0)
    scores, cells = (
        4 * rng.standard_normal((3, 4, 32), np.float32),
        rng.integers(32, size=(3, 4)).astype(np.uint8),
    )
    chances = np.take_along_axis(special.softmax(0.8 * scores, axis=2), cells[..., None], 2)[..., 0]
    np.testing.assert_allclose(doubt._cell_doubt(scores, cells, 0.8), 1 - chances, atol=2e-4)
    values = rng.random((10, 15), np.float32)
    padded = np.pad(values, ((0, 2), (0, 1)), constant_values=np.nan).reshape(3, 4, 4, 4)
    np.testing.assert_allclose(doubt._cell_means(values, 3, 4, 4), np.nanmean(padded, axis=(1, 3)), rtol=1e-5)
