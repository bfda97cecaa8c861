"""The plan of one training: its fitted options, its folds, and its lessons and learners."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from textond.pipeline.errors import InputError
from textond.pipeline.model.schema import Backbone, Teacher, Term, Textons
from textond.trainer.datasets.splits import FEWEST_FOR_A_SPLIT
from textond.trainer.learning.backbones import network_backbone
from textond.trainer.learning.checkpoint import Checkpoint
from textond.trainer.learning.corpus import Corpus, weighing_at_most
from textond.trainer.learning.forest import ForestLearner
from textond.trainer.learning.lesson import Learner, Lesson
from textond.trainer.learning.location import FixtureLearner, LocationLearner
from textond.trainer.learning.network.learner import NetworkLearner
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, class_weights
from textond.trainer.learning.pixel_stumps import PixelStumpLearner
from textond.trainer.learning.plan.effort import fit_options
from textond.trainer.learning.plan.fixed_view import learn_view
from textond.trainer.learning.plan.folds import FOLDS, assign_folds
from textond.trainer.learning.plan.light import fit_relighting
from textond.trainer.learning.plan.resolution import fit_grid
from textond.trainer.learning.progress import Progress, map_reported
from textond.trainer.learning.stumps.learner import StumpLearner
from textond.trainer.learning.teacher.completion import is_unfinished
from textond.trainer.learning.teacher.learner import TeacherLearner

_FEWEST_FOR_FIXTURES = 5  # pictures; in fewer, anything may happen to stand still


class Course:
    """Decided once, from the pictures. `backbone` is the teacher's, if there is to be one."""

    def __init__(
        self,
        corpus: Corpus,
        options: Options,
        backbone: Backbone | None,
        threads: Executor,
        checkpoint: Path | None,
        progress: Progress,
    ) -> None:
        self.corpus, own, classes = corpus, list(corpus.own), len(corpus.classes)
        if backbone and np.count_nonzero(class_weights(own, classes, 0) if own else 0) < 2:
            raise InputError("the teacher learns from your own labels, and needs two classes or more in them")
        one_split = len(own) >= FEWEST_FOR_A_SPLIT or not options.learn_from_validation
        self.split = corpus.validation if one_split else []  # without one, every fold is left out in turn
        held = {*self.split, *corpus.gap} if self.split else set()
        if self.split:  # the teacher's heads need folds in any case; the split is the first
            self.folds = [0 if each in held else 1 + index % (FOLDS - 1) for index, each in enumerate(own)]
        else:
            self.folds = assign_folds(corpus.own)

        labelled = [picture for picture in own if picture not in held] + corpus.guessed
        options = fit_options(options, labelled, classes, corpus.footage)
        options = fit_relighting(fit_grid(options, labelled, classes), labelled, classes)
        self.view = learn_view(own or corpus.guessed, corpus.footage) if options.scenes == "few" else None
        has_fixtures = self.view is not None and len(own) + len(corpus.footage) >= _FEWEST_FOR_FIXTURES
        self.options = options.fitted(
            location=options.location and (options.scenes == "many" or has_fixtures)
        )
        self.lesson = Lesson(
            self.options,
            classes,
            class_weights(labelled, classes, options.balance),
            own,
            [],
            threads,
            Checkpoint(checkpoint, self.options, [*own, *corpus.guessed, *corpus.footage]),
            progress,
        )
        self._network = network_backbone(options) if options.network else None
        self.tutor = TeacherLearner(backbone, self.lesson, corpus.footage) if backbone else None

    def outside(self, fold: int | None) -> list[Picture]:
        """The user's pictures that are not in a fold."""
        return [picture for picture, its in zip(self.corpus.own, self.folds, strict=True) if its != fold]

    def lesson_without(self, fold: int | None, footage: Sequence[Picture], teacher: Teacher | None) -> Lesson:
        """A lesson on the user's labels and a model's. The user's count at least as much as the rest."""
        lesson, own = self.lesson, self.outside(fold)
        guessed = [each for each in self.corpus.guessed if fold is None or each not in self.corpus.gap]
        if teacher and self.tutor:
            unfinished = filter(is_unfinished, own)
            label = partial(self.tutor.label, teacher)
            guessed += map_reported(
                lesson.progress, "Teaching", lesson.threads, label, [*footage, *unfinished]
            )
        most = sum(picture.mass for picture in own) or np.inf
        return replace(lesson, pictures=own + weighing_at_most(guessed, most))

    def learners(self, lesson: Lesson, textons: tuple[Textons, ...]) -> list[Learner]:
        """A new learner for each term that the options ask for, other than the teacher."""
        options = lesson.options
        learners: list[Learner] = [NetworkLearner(self._network, lesson)] if self._network else []
        learners += [StumpLearner(textons, lesson)] if options.stumps else []
        learners += [ForestLearner()] if options.trees else []
        uses_scores = options.borders in ("auto", "scores") and not options.regions
        learners += [PixelStumpLearner()] if options.detail and options.stumps and uses_scores else []
        if options.location:
            learners.append(FixtureLearner() if options.scenes == "few" else LocationLearner())
        return learners


def learn_terms(learners: Sequence[Learner], lesson: Lesson, share: float = 1.0) -> list[Term]:
    """Run the learners in order, until `share` of their work is done."""
    terms: list[Term] = []
    for learner in learners:
        terms.append(learner.learn(lesson, share, terms))
    return terms
