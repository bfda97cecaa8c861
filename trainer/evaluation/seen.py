"""Which pictures a model learnt from, so that an evaluation does not take them for new ones."""

from collections.abc import Sequence

from textond.pipeline.model import model_file
from textond.trainer.datasets import Dataset, Sample

_KEY = "trained_on"  # in the model's report: the files' CRC-32s, in hex


def record_pictures(data: bytes, dataset: Dataset) -> bytes:
    """The model file, with a checksum of each picture that it was trained on."""
    model = model_file.decode(data)
    splits = ["train", "validation"] if model.options.get("learn_from_validation") else ["train"]
    checksums = {sample.checksum for split in splits for sample in dataset.splits.get(split, [])}
    return model_file.encode(model.replace(report=model.report | {_KEY: " ".join(sorted(checksums))}))


def unseen(samples: Sequence[Sample], info: model_file.ModelInfo) -> list[Sample]:
    checksums = set(info.report.get(_KEY, "").split())
    return [sample for sample in samples if sample.checksum not in checksums]
