"""A model's scores on labelled pictures."""

from collections.abc import Iterator, Mapping
from typing import Any

from textond.trainer.summaries.tables import table


def _headline(scores: Mapping[str, Any]) -> str:
    return (
        f"global accuracy {scores['global']:.1f}%, class average {scores['class_average']:.1f}%, "
        f"mean IoU {scores['miou']:.1f}%"
    )


def score_lines(scores: Mapping[str, Any], pictures: str) -> Iterator[str]:
    """A table of the classes, the weakest first, and the overall scores; `pictures` says what was scored."""
    rows = [
        [name, f"{row['accuracy']:.1f}", f"{row['iou']:.1f}"]
        for name, row in sorted(scores.get("per_class", {}).items(), key=lambda pair: pair[1]["iou"])
    ]
    if rows:
        yield from (*table(["class", "accuracy", "IoU"], rows), "")
    yield f"On {pictures}: {_headline(scores)}"
