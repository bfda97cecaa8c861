"""The training itself. It has a process of its own, so that painting stays quick and its memory goes back."""

import signal
from contextlib import suppress
from dataclasses import asdict, dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from textond.pipeline.errors import InputError
from textond.trainer.learning.options import Options
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.export.stage_names import in_plain_words
from textond.trainer.paint.footage import TimelinePoint
from textond.trainer.paint.project import Project, save

CANDIDATE, CHECKPOINT = ".new.model", ".new.checkpoint"  # in the project


@dataclass(frozen=True)
class Order:
    """What to train, and what to compare it with."""

    project: Path
    options: Options
    footage: list[Path]
    old_model: Path | None
    points: list[TimelinePoint]


def run(order: Order, pipe: Connection) -> None:
    """Sends ("progress", ...) as it goes, then ("trained", ...) or ("failed", ...). Writes `CANDIDATE`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the app ends this process itself
    with suppress(BrokenPipeError):  # the app was killed, and nobody waits for the model
        try:
            pipe.send(("trained", _train(order, pipe)))
        except (InputError, OSError, MemoryError) as error:
            pipe.send(("failed", {"error": str(error) or "there is not enough memory"}))


def _train(order: Order, pipe: Connection) -> dict[str, Any]:
    from textond.pipeline.segmenter import Segmenter
    from textond.trainer.datasets import load_dataset
    from textond.trainer.datasets.splits import with_validation
    from textond.trainer.learning.training import train
    from textond.trainer.paint.export.comparison import compare
    from textond.trainer.paint.export.margins import live_margins
    from textond.trainer.summaries.verdict import verdict

    def progress(stage: str, done: int, total: int | None) -> None:
        pipe.send(("progress", {"stage": in_plain_words(stage), "done": done, "total": total}))

    dataset = with_validation(load_dataset(order.project), order.options.seed)
    model = train(dataset, order.options, order.project / CHECKPOINT, progress, order.footage)
    save(order.project / CANDIDATE, model)
    new, project = Segmenter.from_bytes(model), Project(order.project, Changes())
    result = {
        "verdict": asdict(verdict(new.info)),
        "margins": live_margins(new, project, order.points, progress),
    }
    if order.old_model:
        try:
            old = Segmenter.load(order.old_model)
            result["comparison"] = compare(old, new, project, order.points, progress)
        except InputError as error:
            result["comparison"] = {"error": str(error)}
    return result
