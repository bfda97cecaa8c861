import numpy as np
import pytest

from textond.trainer.learning.augment import Augmenter
from textond.trainer.learning.pictures import Picture


def tiles(seed, scale, weighted):
    """Each class is pure blue, green or red; a weighted picture's weight is (class + 1) / 4."""
    labels = np.random.default_rng(seed).integers(3, size=(6, 8)).astype(np.uint8).repeat(10, 0).repeat(10, 1)
    bgr = (40 + 120 * np.eye(3, dtype=np.uint8))[labels].repeat(scale, 0).repeat(scale, 1)
    return Picture(bgr, labels, (labels + np.float32(1)) / 4 if weighted else None)


@pytest.mark.parametrize("scale", [1, 3])
def test_labels_and_weights_stay_on_their_pixels(scale):
    pictures, rng = (
        [tiles(0, scale, True), tiles(1, 1, False), tiles(2, scale, False)],
        np.random.default_rng(0),
    )
    augmenter, changed = Augmenter(pictures, 1.0, 0.7, 0.0), []
    for picture in pictures * 10:
        varied = augmenter.vary(picture, rng)
        step = varied.bgr.shape[0] // 60
        assert (
            varied.bgr[step // 2 :: step, step // 2 :: step].argmax(axis=2) == varied.labels
        ).mean() > 0.985
        assert varied.weights is None or np.all(
            (varied.weights == 1) | (varied.weights == (varied.labels + 1) / 4)
        )
        changed.append((varied.labels != picture.labels).mean())
    assert np.median(changed) > 0.3
