from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from textond.trainer.datasets import Dataset, Sample
from textond.trainer.datasets.likeness import thumbnail


@pytest.fixture(scope="session")
def in_memory():
    """Makes a data set of (picture, labels) pairs, with no files."""

    def sample(name, bgr, labels, classes):
        picture = SimpleNamespace(read=lambda: cv2.imencode(".bmp", bgr)[1].tobytes())
        annotation, pixels = (
            SimpleNamespace(draw=lambda _: labels),
            np.bincount(labels.ravel(), minlength=256),
        )
        return Sample(name, labels.shape[::-1], picture, annotation, pixels[:classes], thumbnail(bgr), name)

    def make(classes, training, validation=()):
        splits = {
            split: [sample(f"{split}{index}.bmp", *pair, len(classes)) for index, pair in enumerate(pairs)]
            for split, pairs in (("train", training), ("validation", validation))
            if pairs
        }
        return Dataset(classes, [(0, 0, 0)] * len(classes), splits)

    return make
