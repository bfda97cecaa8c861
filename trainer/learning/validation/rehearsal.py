"""Learning without some of the pictures, in order to try the result on them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from textond.pipeline.arrays import NO_LABEL
from textond.pipeline.model.schema import Teacher, Textons
from textond.pipeline.terms.evidence import Evidence
from textond.trainer.learning.augment import mix
from textond.trainer.learning.checkpoint import Checkpoint
from textond.trainer.learning.course import Course, learn_terms
from textond.trainer.learning.lesson import Learner
from textond.trainer.learning.location import FixtureLearner, LocationLearner
from textond.trainer.learning.pictures import Picture, class_weights
from textond.trainer.learning.plan.effort import for_rehearsal
from textond.trainer.learning.validation.familiar import learn_palettes
from textond.trainer.learning.validation.held_out import HeldOut, Trial

_SHARE_BEFORE_TUNING = 0.5  # of the learning, which is done without a held-out split
_MIXED_PICTURES = 12
_UNLEARNT = 0.02  # of a held-out picture's labels


def rehearse(
    course: Course, learners: Sequence[Learner], textons: tuple[Textons, ...], teachers: Sequence[Teacher]
) -> list[Trial]:
    """Trials on the split, or on every fold. `teachers` has one that has not seen each fold, or none.

    With a split, `learners` do part of their work here and go on later. Folds get quick ones.
    """
    options, corpus, trials = course.options, course.corpus, []
    count = 1 if course.split else len(set(course.folds))
    for fold in course.lesson.steps("Validating", 0, count):
        if not (held := _measurable(course, fold)):
            continue
        teacher = teachers[fold] if teachers else None
        known: dict[str, Callable[[Picture], Evidence]] = {}
        if (
            options.teacher and teacher and course.tutor
        ):  # its student has too small a say to be worth a trial
            lesson = replace(course.lesson, pictures=course.outside(fold))
            terms = [
                teacher,
                *learn_terms([each for each in learners if isinstance(each, LocationLearner)], lesson),
            ]
            known["teacher"] = partial(course.tutor.evidence, teacher)
        elif options.teacher:
            continue
        elif course.split:
            lesson = replace(course.lesson_without(fold, corpus.footage, teacher), held_out=held)
            share = _SHARE_BEFORE_TUNING if options.learn_from_validation else 1.0
            terms = learn_terms(_tunable(learners), lesson, share)
        else:
            lesson = replace(
                course.lesson_without(fold, corpus.footage[fold::count], teacher),
                options=for_rehearsal(options),
                checkpoint=Checkpoint(None, options, []),
                progress=lambda *_, done=fold: course.lesson.progress("Validating", done, count),
            )
            terms = learn_terms(_tunable(course.learners(lesson, textons)), lesson)
        if options.scenes == "few":
            # A fixed camera's pictures would reward smoothing away whatever they happen not to show.
            rng, own = lesson.rng("tuning", fold), list(corpus.own)
            held = held + [
                mix(held[index % len(held)], own, rng) for index in range(_MIXED_PICTURES // count)
            ]
        palettes = learn_palettes([*course.outside(fold), *corpus.footage], options)
        trials += [
            trial._replace(palettes=palettes) for trial in HeldOut.of(terms, held, lesson, known).trials
        ]
    return trials


def _tunable(learners: Sequence[Learner]) -> list[Learner]:
    """Fixtures keep a set weight: pictures of one view would always ask for more."""
    return [learner for learner in learners if not isinstance(learner, FixtureLearner)]


def _measurable(course: Course, fold: int) -> list[Picture]:
    """The fold's pictures, less those with a class that no other has: the last model will know it."""
    if course.split:
        return course.split
    others = course.outside(fold)
    if not others + course.corpus.guessed:
        return []
    unlearnt = class_weights(others + course.corpus.guessed, course.lesson.classes, 0)[:NO_LABEL] == 0
    held = [
        picture for picture in course.corpus.own if picture not in others and np.count_nonzero(~unlearnt) > 1
    ]
    return [picture for picture in held if picture.pixels[:NO_LABEL] @ unlearnt < _UNLEARNT * picture.mass]
