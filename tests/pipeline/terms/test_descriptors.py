import cv2
import numpy as np
import pytest
from scipy import ndimage
from sklearn.datasets import load_sample_image

from textond.pipeline.frame import Frame
from textond.pipeline.terms.textons import descriptors
from textond.pipeline.terms.textons.words import every_place

SHAPES = [(1, 1), (3, 50), (37, 21), (48, 64)]


def noise(shape):
    return np.random.default_rng(0).integers(100, 125, shape, np.uint8)


def textbook_filter_bank(lab, later_variance):
    def gauss(channel, sigma, order=0):
        return ndimage.gaussian_filter(
            lab[..., channel], (sigma**2 - later_variance) ** 0.5, order, mode="nearest"
        )

    blurs = [gauss(channel, sigma) for sigma in (1, 2, 4) for channel in range(3)]
    laplacians = [ndimage.laplace(gauss(0, sigma)) for sigma in (1, 2, 4, 8)]
    slopes = [gauss(0, sigma, order) for sigma in (2, 4) for order in ((0, 1), (1, 0))]
    return np.dstack(blurs + laplacians + slopes)


@pytest.mark.parametrize("step", [1, 2])
def test_filter_bank_follows_the_textbook_filters(step):
    frame = Frame(load_sample_image("china.jpg")[100:260, 100:340, ::-1], 4)
    lab = frame.lab(1).astype(float)
    finest = textbook_filter_bank(lab, 0)[step // 2 :: step, step // 2 :: step, 9]
    expected = textbook_filter_bank(lab, (step**2 - 1) / 12)  # averaging the blocks adds that much blur
    expected = cv2.resize(expected, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    expected[..., 9] = finest
    found = descriptors.filter_responses(frame.lab(step), frame.grey(1), step)(every_place(*finest.shape))
    inner = np.s_[12:-12, 12:-12]
    found, expected = found.reshape(expected.shape)[inner].reshape(-1, 17), expected[inner].reshape(-1, 17)
    assert np.abs(found - expected)[:, :9].mean(axis=0).max() < 4  # of 255; blocks alias the finest
    # Whitening removes each filter's gain, so the derivatives need only be proportional.
    assert min(np.corrcoef(found[:, k], expected[:, k])[0, 1] for k in range(17)) > 0.98


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("step", [1, 2, 4])
def test_gradient_histograms_match_a_naive_twin(shape, step):
    grey = noise(shape)
    rows, columns = (max(1, side // step) for side in shape)
    padded = np.pad(grey, ((1, step), (1, step)), mode="edge").astype(float)
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    turn = np.arctan2(dy, dx)[..., None] - np.arange(8) * np.pi / 4
    shares = np.hypot(dx, dy)[..., None] * np.maximum(np.cos(turn) - np.cos(np.pi / 4), 0)
    blocks = shares[: rows * step, : columns * step].reshape(rows, step, columns, step, 8).sum(axis=(1, 3))
    blocks = np.pad(blocks, ((1, 1), (1, 1), (0, 0)), mode="edge")
    patches = np.array([blocks[y : y + 3, x : x + 3].ravel() for y, x in np.ndindex(rows, columns)])
    expected = patches / (patches.sum(axis=1, keepdims=True) + descriptors.FLAT_GRADIENT * 9 * step**2)
    found = descriptors.gradient_histograms(grey, step)(every_place(rows, columns))
    np.testing.assert_allclose(found**2, expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("step", [1, 2])
def test_ternary_patterns_match_a_naive_twin(shape, step):
    grey = noise(shape)
    padded = np.pad(grey, 2, mode="edge").astype(int)
    found = descriptors.ternary_patterns(grey, step)
    for row, column in np.ndindex(found.shape):
        y, x, word = row * step + 2, column * step + 2, 0
        for down, right in descriptors.PATTERN_NEIGHBOURS:
            difference = padded[y + down, x + right] - padded[y, x]
            word = 3 * word + 1 + np.sign(difference) * (abs(difference) > descriptors.PATTERN_TOLERANCE)
        assert found[row, column] == word
