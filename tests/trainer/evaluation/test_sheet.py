import json

import cv2
import numpy as np

from textond.trainer.datasets import load_dataset
from textond.trainer.evaluation.sheet import contact_sheet
from textond.trainer.suggest.outlines import labelme_document


def test_suggested_shapes_are_striped_and_the_users_are_solid(tmp_path):
    labels = np.repeat(np.uint8([[0, 1]]), 160, axis=1).repeat(240, axis=0)
    document = labelme_document(labels, ["left", "right"], "a.png")
    document["shapes"].append({"label": "left", "shape_type": "rectangle", "points": [[10, 10], [90, 90]]})
    cv2.imwrite(tmp_path / "a.png", np.full((240, 320, 3), 128, np.uint8))
    (tmp_path / "a.json").write_text(json.dumps(document))
    tinted = (contact_sheet(load_dataset(tmp_path))[22:262, :320] != 128).any(axis=2)
    assert tinted[20:80, 20:80].all()
    assert tinted[120:220, 20:140].mean() == tinted[20:220, 180:300].mean() == 0.5
