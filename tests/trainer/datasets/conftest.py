import io
import json
import warnings

import numpy as np
import pytest
from PIL import Image

from textond.trainer.datasets import Reading, load_dataset, survey_dataset


def _as_bytes(name, content):
    if isinstance(content, np.ndarray):
        content = Image.fromarray(content)
    if isinstance(content, Image.Image):
        buffer = io.BytesIO()
        kind = Image.registered_extensions()["." + name.rpartition(".")[2].lower()]
        content.save(buffer, kind, **content.info)
        return buffer.getvalue()
    if isinstance(content, dict | list):
        content = json.dumps(content)
    return content.encode() if isinstance(content, str) else content


@pytest.fixture(autouse=True)
def _quiet_pycocotools():
    warnings.filterwarnings("ignore", "__array__ implementation")  # it has yet to catch up with NumPy 2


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


@pytest.fixture
def labels_of():
    def labels_of(folder, **options):
        dataset = load_dataset(folder, reading=Reading(**options))
        (sample,) = dataset.samples
        labels = sample.load()[1]
        counted = [(labels == index).sum() for index in range(len(dataset.classes))]
        assert dataset.pixels().tolist() == counted
        return labels

    return labels_of


@pytest.fixture
def names_at():
    """The class name of each pixel of the first picture; "" where it is unlabelled."""

    def names_at(folder, **options):
        dataset = load_dataset(folder, reading=Reading(**options))
        return np.array(dataset.classes + [""] * 256)[dataset.samples[0].load()[1]]

    return names_at


@pytest.fixture
def plain(write, photo, truth):
    def plain(mask=truth, name="a.png", **extra):
        lists = extra or {"classes": "sky\ngrass\nbrick\n"}
        texts = {f"{stem}.txt": text for stem, text in lists.items() if text is not None}
        return write({"images/a.jpg": photo(), f"masks/{name}": mask} | texts)

    return plain


@pytest.fixture
def turned(photo):
    """The picture `photo()` as a camera stores it under an EXIF orientation of 3 or 6."""

    def turned(orientation):
        stored = Image.fromarray(np.rot90(photo(), {3: 2, 6: 1}[orientation]))
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored.info = {"exif": exif, "quality": 98}
        return stored

    return turned


@pytest.fixture
def notes_of():
    """All that a data set's survey says, as one text."""

    def notes_of(*folders, **options):
        dataset = survey_dataset(*folders, reading=Reading(**options))
        return "\n".join(dataset.notes + dataset.problems)

    return notes_of
