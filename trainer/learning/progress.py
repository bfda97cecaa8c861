"""How a training tells its caller where it is, and how the caller stops it."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Called with (stage, steps done, steps in all or None), from the thread that trains, every second or so.
# To cancel, it raises Cancelled. The checkpoint then holds every finished step.
Progress = Callable[[str, int, int | None], object]


class Cancelled(Exception):
    """The training was stopped on request."""


def silent(stage: str, done: int, total: int | None) -> None:
    """The progress of a training that nobody watches."""


def reported(
    progress: Progress, stage: str, items: Iterable[Item], total: int, done: int = 0
) -> Iterator[Item]:
    """The items, with a report before the first and after each."""
    progress(stage, done, total)
    for item, count in zip(items, itertools.count(done + 1)):
        yield item
        progress(stage, count, total)


def map_reported(
    progress: Progress, stage: str, threads: Executor, work: Callable[[Item], Result], items: list[Item]
) -> list[Result]:
    """`work` on each item, in threads."""
    return list(reported(progress, stage, threads.map(work, items), len(items))) if items else []
