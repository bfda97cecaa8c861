from types import SimpleNamespace

import pytest

from textond.trainer.datasets import Dataset


@pytest.fixture(scope="session")
def in_memory():
    """Makes a data set of (picture, labels) pairs, with no files."""

    def samples(pairs):
        return [
            SimpleNamespace(
                size=pair[1].shape[::-1],
                load=lambda pair=pair: pair,
                suggested=lambda: None,
                name=f"{index}.png",
                checksum="",
            )
            for index, pair in enumerate(pairs)
        ]

    def make(classes, training, validation=()):
        splits = {"train": samples(training)} | ({"validation": samples(validation)} if validation else {})
        return Dataset(classes, [(0, 0, 0)] * len(classes), splits)

    return make
