"""What a model holds, and how good it is."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.datasets.class_list import class_key
from textond.trainer.datasets.findings import some
from textond.trainer.summaries.scores import score_lines

_WEAK_IOU = 60


def model_facts(info: ModelInfo, file_bytes: int) -> dict[str, Any]:
    """What `trainer inspect --json` prints for a model."""
    return asdict(info) | {"bytes": file_bytes}


def model_lines(info: ModelInfo, file_bytes: int) -> Iterator[str]:
    """A model's classes, terms, options and accuracy, as text."""
    yield f"Model {info.id}: {file_bytes:,} bytes, format {info.version}, working size {info.working_size}"
    yield f"Classes: {', '.join(f'{index} {name}' for index, name in enumerate(info.classes))}"
    yield f"Terms: {', '.join(info.terms)}"
    yield "Options:"
    yield from (f"  {key}={value}" for key, value in info.options.items())
    yield from quality_lines(info)


def quality_lines(info: ModelInfo) -> Iterator[str]:
    """How the model did on the validation pictures of its training, and what to label next."""
    if info.options.get("scenes") == "few":
        yield "Trained for one or a few scenes: it goes by how things look, not by where they were."
    scores = info.report.get("validation")
    if not scores:
        yield "No accuracy was measured: no pictures could be held out. Label more, in different conditions."
        return
    yield from score_lines(scores, "the validation pictures")
    if per_class := scores.get("per_class"):
        by_iou = sorted(per_class, key=lambda name: per_class[name]["iou"])
        if weak := [name for name in by_iou if per_class[name]["iou"] < _WEAK_IOU]:
            yield f"Label more of these next, weakest first: {some(weak, 5)}."
        if "background" in map(class_key, weak):
            yield "If the background is only what nobody marked, train with --background unknown."
        if unmeasured := [name for name in info.classes if name not in per_class]:
            yield f"Not measured, as the validation pictures have none: {some(unmeasured)}."
