"""Which pictures a model learnt from, so that an evaluation does not take them for new ones."""

from collections.abc import Sequence
from typing import Any

from textond.pipeline.model import model_file
from textond.trainer.datasets import Sample

_KEY = "trained_on"  # in the model's report: the files' CRC-32s, in hex


def record_pictures(samples: Sequence[Sample]) -> dict[str, Any]:
    """What a model's report holds about the pictures that it was trained on."""
    return {_KEY: " ".join(sorted({sample.checksum for sample in samples}))}


def unseen(samples: Sequence[Sample], info: model_file.ModelInfo) -> list[Sample]:
    """Those of the samples that the model did not learn from."""
    checksums = set(info.report.get(_KEY, "").split())
    return [sample for sample in samples if sample.checksum not in checksums]
