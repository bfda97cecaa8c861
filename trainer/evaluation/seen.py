"""What a model's report records of its training data, so that an evaluation can allow for it."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.datasets import Dataset, Reading, Sample
from textond.trainer.datasets.class_list import class_key
from textond.trainer.datasets.likeness import signatures, signed_among, thumbnail

Use = Literal["trained_on", "tuned_on", "footage"]
_MOST_SIGNATURES = 2000  # for each use; further pictures are known by their checksums only


def record_pictures(dataset: Dataset, learnt_from_validation: bool, footage: Sequence[U8]) -> dict[str, Any]:
    """The report's keys on the pictures, labels and footage (BGR) that a training used."""
    learnt, tuned = dataset.splits["train"], dataset.splits.get("validation", [])
    if learnt_from_validation:
        learnt, tuned = learnt + tuned, []
    else:
        learnt = [sample for sample in learnt if sample not in dataset.gap]
    thumbnails = {
        "trained_on": [sample.thumbnail for sample in learnt],
        "tuned_on": [sample.thumbnail for sample in tuned],
        "footage": [thumbnail(bgr) for bgr in footage],
    }
    pixels = sum(sample.pixels + sample.suggested_pixels() for sample in learnt)
    return {
        "trained_on": " ".join(sorted({sample.checksum for sample in learnt})),
        "signatures": {
            use: base64.b64encode(signatures(some[:: -(-len(some) // _MOST_SIGNATURES)])).decode()
            for use, some in thumbnails.items()
            if some
        },
        "untrained": [dataset.classes[index] for index in np.flatnonzero(pixels == 0)],
        "background": dataset.reading.background,
        "renames": dict(dataset.reading.renames),
    }


def learnt_checksums(info: ModelInfo) -> set[str]:
    """Those of the files of the pictures that the model learnt from."""
    return set(info.report.get("trained_on", "").split())


def used_as(use: Use, samples: Sequence[Sample], info: ModelInfo) -> set[Sample]:
    """Those of the samples that the model's training used in that way, or that look the same as one."""
    checksums = learnt_checksums(info) if use == "trained_on" else set()
    recorded = base64.b64decode(info.report.get("signatures", {}).get(use, ""))
    alike = signed_among([sample.thumbnail for sample in samples], recorded)
    return {s for s, is_alike in zip(samples, alike, strict=True) if is_alike or s.checksum in checksums}


def as_exported(given: Reading, info: ModelInfo) -> Reading:
    """`given`, with the export's background and renames wherever it has none of its own."""
    # A name that the model has is left alone: the labels may already have been written with the new names.
    known = set(map(class_key, info.classes))
    renames = [pair for pair in info.report.get("renames", {}).items() if class_key(pair[0]) not in known]
    return replace(
        given,
        background=given.background or info.report.get("background"),
        renames=given.renames or tuple(renames),
    )
