"""What a learner is given: the pictures, the options, and the means to work."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from textond.pipeline.arrays import F64, I32, U8
from textond.pipeline.model.schema import Term
from textond.trainer.learning.augment import Augmenter
from textond.trainer.learning.checkpoint import Checkpoint
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, draw_pictures
from textond.trainer.learning.progress import Progress, reported


@dataclass(frozen=True)
class Lesson:
    """One round of learning. Each fold of a cross-validation has its own, and so has the final model."""

    options: Options
    classes: int
    class_weights: F64
    pictures: list[Picture]
    held_out: list[Picture]  # for early stopping; may be empty
    threads: Executor
    checkpoint: Checkpoint
    progress: Progress

    @property
    def augmenter(self) -> Augmenter:
        """Varies these pictures as the options say."""
        options = self.options
        return Augmenter(
            self.pictures, options.augment, options.mixing, options.degrading, options.relighting
        )

    def rng(self, purpose: str, step: int = 0) -> np.random.Generator:
        """Each step has its own random numbers, so a resumed training gives the very same model."""
        return np.random.default_rng([self.options.seed, step, *purpose.encode()])

    def steps(self, stage: str, start: int, stop: int) -> Iterator[int]:
        """range(start, stop), reported as progress."""
        if start < stop:
            yield from reported(self.progress, stage, range(start, stop), stop, start)

    def visit(
        self, count: int, each: int, rng: np.random.Generator, use: Callable[[slice, Picture, I32], object]
    ) -> U8:
        """Draw `each` labelled pixels from each of `count` freshly varied pictures; return their labels.

        `use` is called, in threads, with the pixels' rows in the result, their picture and their places.
        """
        augmenter = self.augmenter

        def one(number: int, original: Picture, rng: np.random.Generator) -> U8:
            picture = augmenter.vary(original, rng)
            pixels, labels = picture.draw(self.class_weights, each, rng)
            if not len(labels):  # the variation cut every label off
                picture = original
                pixels, labels = picture.draw(self.class_weights, each, rng)
            use(slice(number * each, (number + 1) * each), picture, pixels)
            return labels

        pictures = draw_pictures(self.pictures, self.class_weights, count, rng)
        return np.concatenate(list(self.threads.map(one, range(count), pictures, rng.spawn(count))))


class Learner(Protocol):
    """Learns one term. It may be given a second lesson, with more pictures, to go on with."""

    kind: str  # of its term

    def learn(self, lesson: Lesson, share: float, earlier: Sequence[Term]) -> Term:
        """Go on until `share` of the work is done. `earlier` are the terms learnt before this one."""
