import io
import json

import numpy as np
import pytest
from PIL import Image


def _as_bytes(name, content):
    if isinstance(content, np.ndarray):
        content = Image.fromarray(content)
    if isinstance(content, Image.Image):
        buffer = io.BytesIO()
        kind = Image.registered_extensions()["." + name.rpartition(".")[2].lower()]
        content.save(buffer, kind, **content.info)
        return buffer.getvalue()
    if isinstance(content, dict):
        content = json.dumps(content)
    return content.encode() if isinstance(content, str) else content


@pytest.fixture
def write(tmp_path):
    """Saves {name: array, Pillow image, JSON value, text or bytes} in a new folder."""

    def write(files, folder="data"):
        for name, content in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_as_bytes(name, content))
        return tmp_path / folder

    return write


@pytest.fixture
def photo():
    """A 60x40 picture of coarse blobs; each seed gives an unrelated one."""

    def photo(seed=0, size=(60, 40)):
        blobs = np.random.default_rng(seed).integers(20, 220, (6, 8, 3), np.uint8)
        return np.asarray(Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC))

    return photo


@pytest.fixture
def truth():
    """Three classes and an unlabelled corner, with no symmetry."""
    labels = np.zeros((40, 60), np.uint8)
    labels[15:] = 1
    labels[20:35, 5:25] = 2
    labels[:5, 50:] = 255
    return labels
