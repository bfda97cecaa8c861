"""Recognises a data set's format, reads it and checks every file before training starts."""

from pathlib import Path

import cv2
import numpy as np

from textond.pipeline.errors import InputError
from textond.pipeline.images import decode_image
from textond.trainer.datasets.dataset import SPLITS, Dataset, Reading, Sample
from textond.trainer.datasets.files import list_files
from textond.trainer.datasets.findings import Findings, Pair
from textond.trainer.datasets.given_splits import apply_split_lists
from textond.trainer.datasets.mask_layouts import find_layout
from textond.trainer.datasets.masks import read_masks


def load_dataset(path: Path | str, reading: Reading | None = None) -> Dataset:
    files, findings = list_files(Path(path)), Findings()
    found = find_layout(files)
    if found is None:
        raise InputError(f"{path}: no labels found")
    classes, pairs = read_masks(found[0], files, reading or Reading(), findings)

    def check(pair: Pair) -> tuple[str, Sample]:
        bgr = decode_image(pair.picture.read())
        size = bgr.shape[1], bgr.shape[0]
        if pair.annotation.size != size:
            raise InputError("its labels have another size")
        thumbnail = np.asarray(cv2.resize(bgr, (32, 24), interpolation=cv2.INTER_AREA), np.uint8)
        pixels = pair.annotation.count(size)[: len(classes.names)]
        return pair.split or "train", Sample(
            pair.picture.name, size, pair.picture, pair.annotation, pixels, thumbnail
        )

    checked = findings.attempt(
        check, apply_split_lists(pairs, files, findings), lambda pair: pair.picture.name
    )
    if findings.problems:
        raise InputError("\n".join(findings.problems))
    splits = {split: samples for split in SPLITS if (samples := [s for name, s in checked if name == split])}
    return Dataset(classes.names, classes.colours, splits, found[0].name, tuple(findings.notes))
