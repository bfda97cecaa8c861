"""Pictures that their EXIF orientation turns."""

import numpy as np
import pytest
from PIL import Image

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset

NAMES = "sky\ngrass\nbrick\n"


def test_exif_orientation(write, photo, truth):
    stored = Image.fromarray(np.rot90(photo()))
    exif = Image.Exif()
    exif[0x0112] = 6
    stored.info = {"exif": exif, "quality": 98}
    folder = write({"images/a.jpg": stored, "masks/a.png": truth, "classes.txt": NAMES})
    bgr, labels = load_dataset(folder).samples[0].load()
    assert np.abs(bgr[..., ::-1].astype(int) - photo()).mean() < 5
    np.testing.assert_array_equal(labels, truth)
    with pytest.raises(InputError, match="EXIF"):
        load_dataset(write({"masks/a.png": np.rot90(truth)}))


def test_a_turn_that_the_sizes_cannot_confirm_is_named(notes_of, write, turned, truth):
    content = {"images/half.jpg": turned(3), "images/quarter.jpg": turned(6), "classes.txt": NAMES}
    notes = notes_of(write(content | {"masks/half.png": truth, "masks/quarter.png": truth}))
    assert "remove that tag from: images/half.jpg." in notes
    assert "quarter" not in notes
