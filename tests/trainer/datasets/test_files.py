"""Folders and zips."""

import pickle
import shutil
import zipfile

import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.trainer.datasets import files, load_dataset

NAMES = "sky\ngrass\nbrick\n"


def test_zip_from_a_mac(plain, write, truth, tmp_path):
    folder = plain()
    write({"masks/._a.png": b"junk", "__MACOSX/masks/a.png": b"junk", ".DS_Store": b""})
    archive = shutil.make_archive(tmp_path / "export", "zip", tmp_path, folder.name)
    sample = pickle.loads(pickle.dumps(load_dataset(archive).samples[0]))
    np.testing.assert_array_equal(sample.load()[1], truth)


@pytest.mark.parametrize("name", ["test", "labels", "masks"])
def test_the_name_of_the_zipped_folder_means_nothing(write, photo, truth, tmp_path, name):
    write({"images/a.png": photo(), "masks/a.png": truth, "classes.txt": NAMES}, name)
    dataset = load_dataset(shutil.make_archive(tmp_path / "export", "zip", tmp_path, name))
    assert [sample.name for sample in dataset.splits["train"]] == ["images/a.png"]


def test_zip_limits(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("masks/a.png", bytes(2000))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "big.zip").read_bytes()[:-30])
    monkeypatch.setattr(files, "MAX_ZIP_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit for a zip"):
        load_dataset(tmp_path / "big.zip")
    with pytest.raises(InputError, match="nor a whole zip"):
        load_dataset(tmp_path / "cut.zip")
