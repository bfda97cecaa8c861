"""What a model holds, and how good it is."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.summaries.scores import score_lines
from textond.trainer.summaries.verdict import verdict


def model_facts(info: ModelInfo, file_bytes: int) -> dict[str, Any]:
    """What `trainer inspect --json` prints for a model."""
    return asdict(info) | {"bytes": file_bytes, "verdict": asdict(verdict(info))}


def model_lines(info: ModelInfo, file_bytes: int) -> Iterator[str]:
    """A model's classes, terms, options and accuracy, as text."""
    yield f"Model {info.id}: {file_bytes:,} bytes, format {info.version}, working size {info.working_size}"
    yield f"Classes: {', '.join(f'{index} {name}' for index, name in enumerate(info.classes))}"
    yield f"Terms: {', '.join(info.terms)}"
    yield "Options:"
    yield from (f"  {key}={value}" for key, value in info.options.items())
    yield from quality_lines(info)


def quality_lines(info: ModelInfo) -> Iterator[str]:
    """How the model did on the pictures that its training held out, and what to do next."""
    if info.options.get("scenes") == "few" and "location" not in info.terms:
        yield "Trained for one or a few scenes: it goes by how things look, not by where they were."
    judged, scores = verdict(info), info.report.get("validation")
    if scores and (judged.status != "unmeasured" or "pictures" not in scores):
        yield from score_lines(scores, "the held-out pictures")
    yield from judged.lines()
