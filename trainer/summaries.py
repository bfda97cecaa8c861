"""What the commands say about data sets, models and scores: as plain values for --json, and as text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.datasets import Dataset
from textond.trainer.datasets.class_list import class_key
from textond.trainer.datasets.findings import some
from textond.trainer.datasets.splits import describe_leaks

_WEAK_IOU = 60


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *others in (header, *rows):
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])])


def dataset_facts(dataset: Dataset) -> dict[str, Any]:
    samples = dataset.samples
    return {
        "format": dataset.format,
        "images": len(samples),
        "splits": {split: len(members) for split, members in dataset.splits.items()},
        "classes": dataset.classes,
        "pixels": dict(zip(dataset.classes, dataset.pixels().tolist(), strict=True)),
        "unlabelled_pixels": sum(s.size[0] * s.size[1] for s in samples) - int(dataset.pixels().sum()),
        "images_with": {
            name: sum(bool(s.pixels[i]) for s in samples) for i, name in enumerate(dataset.classes)
        },
        "notes": [*dataset.notes, *describe_leaks(dataset.splits)],
        "problems": list(dataset.problems),
    }


def dataset_heading(dataset: Dataset) -> str:
    splits = ", ".join(f"{len(samples)} {split}" for split, samples in dataset.splits.items())
    pictures = f"{len(dataset.samples)} pictures ({splits or 'none'})"
    return f"{dataset.format}: {pictures}, {len(dataset.classes)} classes"


def dataset_lines(dataset: Dataset, facts: Mapping[str, Any]) -> Iterator[str]:
    yield dataset_heading(dataset)
    if facts["images"]:
        total = sum(facts["pixels"].values()) + facts["unlabelled_pixels"]
        rows = [
            [name, str(index), f"{pixels:,}", f"{pixels / total:.1%}", str(facts["images_with"][name])]
            for index, (name, pixels) in enumerate(facts["pixels"].items())
        ]
        unlabelled = facts["unlabelled_pixels"]
        rows.append(["(unlabelled)", "255", f"{unlabelled:,}", f"{unlabelled / total:.1%}", ""])
        yield from ("", *table(["class", "id", "pixels", "share", "pictures"], rows), "")
    yield from (f"Note: {note}" for note in facts["notes"])


def model_facts(info: ModelInfo, file_bytes: int) -> dict[str, Any]:
    return asdict(info) | {"bytes": file_bytes}


def model_lines(info: ModelInfo, file_bytes: int) -> Iterator[str]:
    yield f"Model {info.id}: {file_bytes:,} bytes, format {info.version}, working size {info.working_size}"
    yield f"Classes: {', '.join(f'{index} {name}' for index, name in enumerate(info.classes))}"
    yield f"Terms: {', '.join(info.terms)}"
    yield "Options:"
    yield from (f"  {key}={value}" for key, value in info.options.items())
    yield from quality_lines(info)


def _headline(scores: Mapping[str, Any]) -> str:
    return (
        f"global accuracy {scores['global']:.1f}%, class average {scores['class_average']:.1f}%, "
        f"mean IoU {scores['miou']:.1f}%"
    )


def score_lines(scores: Mapping[str, Any], pictures: str) -> Iterator[str]:
    rows = [
        [name, f"{row['accuracy']:.1f}", f"{row['iou']:.1f}"]
        for name, row in scores.get("per_class", {}).items()
    ]
    if rows:
        yield from (*table(["class", "accuracy", "IoU"], rows), "")
    yield f"On {pictures}: {_headline(scores)}"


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
