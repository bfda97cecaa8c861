"""What a data set holds."""

from collections.abc import Iterator, Mapping
from typing import Any

from textond.pipeline.host.commands import counted
from textond.trainer.datasets import Dataset
from textond.trainer.datasets.splits import describe_leaks
from textond.trainer.summaries.tables import table


def dataset_facts(dataset: Dataset) -> dict[str, Any]:
    """What `trainer inspect --json` prints for a data set."""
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
    """One line: the format, the pictures in each split, and the number of classes."""
    splits = ", ".join(f"{len(samples)} {split}" for split, samples in dataset.splits.items())
    pictures = f"{counted(len(dataset.samples), 'picture')} ({splits or 'none'})"
    return f"{dataset.format}: {pictures}, {len(dataset.classes)} classes"


def dataset_lines(dataset: Dataset, facts: Mapping[str, Any]) -> Iterator[str]:
    """`dataset_facts` as text: the heading, a table of the classes, and the notes."""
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
