"""The order of a training: teach, try on held-out pictures, tune and calibrate, then learn from all."""

from collections.abc import Mapping
from typing import Any

from textond.pipeline.model.schema import Model, Term, Trust
from textond.trainer.learning.course import Course, learn_terms
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.stumps.learner import StumpLearner, learn_textons
from textond.trainer.learning.validation.calibration import UNMEASURED, WIDEST_MARGIN, calibrate
from textond.trainer.learning.validation.familiar import learn_familiar, learn_palettes
from textond.trainer.learning.validation.flag import with_flag
from textond.trainer.learning.validation.held_out import HeldOut, Trial
from textond.trainer.learning.validation.rehearsal import rehearse
from textond.trainer.learning.validation.tuning import default_parameters, is_used, make_crf, tune


def learn_model(course: Course, record: Mapping[str, Any]) -> Model:
    """Follow a course to its model. `record` goes into the model's report."""
    corpus, options, checkpoint = course.corpus, course.options, course.lesson.checkpoint
    teacher, fold_teachers = course.tutor.learn(course.folds) if course.tutor else (None, [])
    never_learnt = 0 if course.split and not options.learn_from_validation else None
    if never_learnt is not None and fold_teachers:
        teacher = fold_teachers[never_learnt]
    lesson = course.lesson_without(never_learnt, corpus.footage, teacher)
    textons = learn_textons(lesson) if options.stumps else ()
    learners = course.learners(lesson, textons)
    if "tuned" not in checkpoint.steps:
        checkpoint.save(tuned=_validate(course, rehearse(course, learners, textons, fold_teachers), lesson))
    parameters, trust, report = (checkpoint.steps["tuned"][key] for key in ("parameters", "trust", "report"))

    used = [learner for learner in learners if parameters is None or is_used(learner.kind, parameters)]
    terms = [*([teacher] if teacher and options.teacher else []), *learn_terms(used, lesson)]
    parameters = parameters or default_parameters(terms, options)
    curve: Any = next((learner.curve for learner in learners if isinstance(learner, StumpLearner)), [])
    model = Model(
        classes=tuple(corpus.classes),
        colours=tuple(corpus.colours),
        working_size=options.working_size,
        delta=options.delta,
        terms=tuple(term.replace(weight=parameters[term.kind]) for term in terms if _has_effect(term)),
        crf=make_crf(parameters, lesson),
        trust=Trust.model_validate(trust),
        options=options.recorded(),
        report={"validation": report, "curve": curve, "footage_frames": len(corpus.footage), **record},
    )
    return with_flag(model, course, report["pictures"] if report else [])


def _validate(course: Course, trials: list[Trial], lesson: Lesson) -> dict[str, Any]:
    """The tuned parameters, the calibration and the report; or a cautious guess, with none held out."""
    corpus, options = course.corpus, course.options
    everything = [*corpus.own, *corpus.guessed, *corpus.footage]
    trust = Trust(
        familiar=learn_familiar(everything, course.view is not None, options),
        view=course.view,
        palettes=learn_palettes(everything, options),
        widest_margin=WIDEST_MARGIN,
        **UNMEASURED,
    )
    if not trials:
        return {"parameters": None, "trust": trust.model_dump(), "report": None}
    parameters = tune(HeldOut(trials, lesson), default_parameters(trials[0].terms, options))
    real = HeldOut([trial for trial in trials if trial.picture in corpus.own], lesson)
    trust, report = calibrate(real, parameters, trust, corpus.own, corpus.classes)
    folds = 1 if course.split else len(set(course.folds))
    return {"parameters": parameters, "trust": trust.model_dump(), "report": report | {"folds": folds}}


def _has_effect(term: Term) -> bool:
    return term.kind != "location" or bool(term.table.any())
