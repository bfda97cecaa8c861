"""What a format's reader hands over, and what it has to tell the user."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeVar

from tqdm import tqdm

from textond.pipeline.errors import InputError
from textond.pipeline.host.cores import usable_cores
from textond.trainer.datasets.dataset import Annotation, PictureSource

T = TypeVar("T")
R = TypeVar("R")


class ExifTurn(Enum):
    """What a labelling tool does with a picture that its EXIF orientation turns."""

    UNKNOWN = auto()
    APPLIED = auto()  # it shows the picture upright
    APPLIED_AFTER_SIZING = auto()  # likewise, but it may record the size before the turn


@dataclass(frozen=True)
class Pair:
    """A picture and its labels, not yet checked against each other."""

    picture: PictureSource
    annotation: Annotation
    split: str | None  # None where its place in the folders does not say
    exif_turn: ExifTurn = ExifTurn.UNKNOWN
    suggestion: Annotation | None = None  # untouched model-labelled shapes


@dataclass
class Findings:
    """Collects instead of raising, so that the user hears of every fault in one go."""

    problems: list[str] = field(default_factory=list)  # these stop training
    notes: list[str] = field(default_factory=list)

    def note_files(self, text: str, names: Iterable[str]) -> None:
        """Add a note that ends with the first few names, unless there are none."""
        if listed := list(names):
            self.notes.append(f"{text}: {some(listed)}.")

    def attempt(self, function: Callable[[T], R], items: Sequence[T], name: Callable[[T], str]) -> list[R]:
        """Run `function` on all items, in threads. An InputError becomes a problem of that item."""

        def guarded(item: T) -> R | InputError:
            try:
                return function(item)
            except InputError as error:
                return error

        results = []
        with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
            outcomes = tqdm(
                pool.map(guarded, items), "checking", len(items), leave=False, disable=None, delay=1
            )
            for item, outcome in zip(items, outcomes, strict=True):
                if isinstance(outcome, InputError):
                    self.problems.append(f"{name(item)}: {outcome}")
                else:
                    results.append(outcome)
        return results


def some(names: Sequence[str], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
