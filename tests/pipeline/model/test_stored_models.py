"""A model of each released format, with every kind of term, must keep opening and giving its labels."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from textond.pipeline import Segmenter
from textond.pipeline.media.images import read_image
from textond.pipeline.model import model_file

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("version", range(1, model_file.VERSION + 1))
def test_a_stored_model_gives_its_stored_labels(version):
    whole, picture = Segmenter.load(STORED / f"format-{version}.model"), read_image(STORED / "scene.jpg")
    assert whole.classes == ["sky", "grass", "brick"]
    # Confidence shows a change in a term's scores long before the labels do.
    expected = np.array(Image.open(STORED / f"format-{version}.png")).reshape(-1, 2, *picture.shape[:2])
    terms = set(whole.info.terms)
    variants = [
        whole,
        whole.without("regions" if version == 1 else "teacher"),
        *(whole.without(*terms - {term}) for term in sorted(terms)),
    ]
    for segmenter, (labels, confidence) in zip(variants, expected, strict=True):
        result = segmenter.segment(picture, confidence=True)
        assert (result.labels == labels).mean() > 0.99
        assert np.abs(result.confidence.astype(int) - confidence).mean() < 1
