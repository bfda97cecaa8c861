"""What the learners of the different terms share."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from textond.pipeline.arrays import F64, I32, U8
from textond.pipeline.model.schema import Term
from textond.trainer.learning.augment import Augmenter
from textond.trainer.learning.checkpoint import Checkpoint
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, draw_pictures, draw_pixels
from textond.trainer.learning.validator import Validator


@dataclass
class Job:
    options: Options
    classes: int
    class_weights: F64
    augmenter: Augmenter
    validator: Validator | None
    threads: Executor
    checkpoint: Checkpoint
    progress: bool = False
    curve: list[dict[str, Any]] = field(default_factory=list)

    def rng(self, purpose: str, step: int = 0) -> np.random.Generator:
        """Each step has its own random numbers, so a resumed training gives the very same model."""
        return np.random.default_rng([self.options.seed, step, *purpose.encode()])

    def steps(self, name: str, start: int, stop: int) -> Iterator[int]:
        if start < stop:
            yield from progress_bar(name, self.progress, range(start, stop), initial=start, total=stop)

    def visit(
        self, count: int, each: int, rng: np.random.Generator, use: Callable[[slice, Picture, I32], object]
    ) -> U8:
        """Draw `each` labelled pixels from each of `count` freshly varied pictures; return their labels.

        `use` is called, in threads, with the pixels' rows in the result, their picture and their places.
        """

        def one(number: int, original: Picture, rng: np.random.Generator) -> U8:
            picture = self.augmenter.vary(original, rng)
            pixels, labels = draw_pixels(picture.labels, self.class_weights, rng.random(each))
            if not len(labels):  # the variation cut every label off
                picture = original
                pixels, labels = draw_pixels(picture.labels, self.class_weights, rng.random(each))
            use(slice(number * each, (number + 1) * each), picture, pixels)
            return labels

        pictures = draw_pictures(self.augmenter.pictures, self.class_weights, count, rng)
        return np.concatenate(list(self.threads.map(one, range(count), pictures, rng.spawn(count))))


class Learner(Protocol):
    kind: str  # of its term

    def learn(self, share: float) -> Term:
        """Go on until `share` of the work is done, on the job's present pictures."""


def progress_bar(name: str, shown: bool, steps: object = None, **options: object) -> Any:
    # With `disable=None`, tqdm draws on a terminal only.
    return tqdm(steps, desc=f"{name:<12}", disable=None if shown else True, **options)
