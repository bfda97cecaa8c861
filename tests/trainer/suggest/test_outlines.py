"""Label maps as LabelMe polygons."""

import json

import numpy as np
from PIL import Image

from textond.trainer.datasets import load_dataset
from textond.trainer.suggest.outlines import labelme_document


def test_correcting_a_polygon_does_not_claim_its_holes(tmp_path):
    labels = np.zeros((200, 300), np.uint8)
    labels[40:80, 50:120] = labels[120:170, 150:260] = 1
    document = labelme_document(labels, ["sky", "cloud"], "a.png")
    document["shapes"][0]["points"][0][0] += 0.5
    Image.new("RGB", (300, 200)).save(tmp_path / "a.png")
    (tmp_path / "a.json").write_text(json.dumps(document))

    dataset = load_dataset(tmp_path)
    (sample,) = dataset.samples
    assert dataset.classes == ["cloud", "sky"]
    assert ((sample.load()[1] == 1) == (labels == 0)).mean() > 0.99
    assert ((sample.suggested() == 0) == (labels == 1)).mean() > 0.99
