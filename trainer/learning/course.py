"""The order of a training: teach, try on held-out pictures, tune and calibrate, then learn from all."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.crf.inference import sum_evidence
from textond.pipeline.errors import InputError
from textond.pipeline.model.schema import Backbone, Model, Teacher, Term, Trust
from textond.pipeline.stages import OutputForm, Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.trust.palette import palette
from textond.trainer.datasets.splits import FEWEST_FOR_A_SPLIT
from textond.trainer.learning.augment import mix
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
from textond.trainer.learning.plan.effort import fit_options, for_rehearsal
from textond.trainer.learning.plan.light import fit_relighting
from textond.trainer.learning.progress import Progress, map_reported
from textond.trainer.learning.stumps.learner import StumpLearner, learn_textons
from textond.trainer.learning.teacher.learner import TeacherLearner
from textond.trainer.learning.validation.calibration import (
    UNMEASURED,
    WIDEST_MARGIN,
    calibrate,
    trusts_doubt,
    widest_margin,
)
from textond.trainer.learning.validation.familiar import learn_familiar
from textond.trainer.learning.validation.fixed_view import learn_view
from textond.trainer.learning.validation.folds import FOLDS, assign_folds
from textond.trainer.learning.validation.held_out import HeldOut, Trial
from textond.trainer.learning.validation.tuning import default_parameters, is_used, make_crf, tune

_SHARE_BEFORE_TUNING = 0.5  # of the learning, which is done without the held-out split
_MIXED_PICTURES = 12
_MOST_FRAMES, _MOST_PALETTES, _CHECKED_FRAMES = 1000, 200, 80
_UNLEARNT = 0.02  # of a held-out picture's labels
_FEWEST_FOR_FIXTURES = 5  # pictures; in fewer, anything may happen to stand still


class Course:
    """One training, from pictures in memory to a model."""

    def __init__(
        self,
        corpus: Corpus,
        options: Options,
        backbone: Backbone | None,
        threads: Executor,
        checkpoint: Path | None,
        progress: Progress,
    ) -> None:
        self._corpus, own, classes = corpus, list(corpus.own), len(corpus.classes)
        if backbone and np.count_nonzero(class_weights(own, classes, 0) if own else 0) < 2:
            raise InputError("the teacher learns from your own labels, and needs two classes or more in them")
        one_split = len(own) >= FEWEST_FOR_A_SPLIT or not options.learn_from_validation
        self._split = corpus.validation if one_split else []
        held = {*self._split, *corpus.gap} if self._split else set()
        self._outside_split = [picture for picture in own if picture not in held]
        labelled = self._outside_split + corpus.guessed
        options = fit_relighting(fit_options(options, labelled, classes, corpus.footage), labelled, classes)
        self._view = learn_view(own or corpus.guessed, corpus.footage) if options.scenes == "few" else None
        self.options = options = self._with_location(options)
        if self._split:  # the teacher's heads need folds in any case; the split is the first
            self._folds = [
                0 if picture in held else 1 + index % (FOLDS - 1) for index, picture in enumerate(own)
            ]
        else:
            self._folds = assign_folds(corpus.own)
        self._lesson = Lesson(
            options,
            classes,
            class_weights(labelled, classes, options.balance),
            own,
            [],
            threads,
            Checkpoint(checkpoint, options, [*own, *corpus.guessed, *corpus.footage]),
            progress,
        )
        self._network = network_backbone(options) if options.network else None
        self._tutor = TeacherLearner(backbone, self._lesson, corpus.footage) if backbone else None

    def _with_location(self, options: Options) -> Options:
        enough = len(self._corpus.own) + len(self._corpus.footage) >= _FEWEST_FOR_FIXTURES
        return options.fitted(
            location=options.location and (options.scenes == "many" or bool(self._view and enough))
        )

    def run(self, record: Mapping[str, Any]) -> Model:
        """The model. `record` goes into its report."""
        corpus, options, steps = self._corpus, self.options, self._lesson.checkpoint.steps
        teacher, fold_teachers = self._tutor.learn(self._folds) if self._tutor else (None, [])
        learnt_from = list(corpus.own) if options.learn_from_validation else self._outside_split
        if fold_teachers and self._split and not options.learn_from_validation:
            teacher = fold_teachers[0]
        final = self._lesson_on(learnt_from, corpus.footage, teacher)
        self._textons = learn_textons(final) if options.stumps else ()
        learners = self._learners(final)
        if "tuned" not in steps:
            final.checkpoint.save(tuned=self._validate(learners, fold_teachers, final))
        parameters, report = steps["tuned"]["parameters"], steps["tuned"]["report"]
        used = [learner for learner in learners if parameters is None or is_used(learner.kind, parameters)]
        terms = [*([teacher] if teacher and options.teacher else []), *_learn(used, final, 1.0)]
        parameters = parameters or default_parameters(terms, options)
        curve = next((learner.curve for learner in learners if isinstance(learner, StumpLearner)), [])
        model = Model(
            classes=tuple(corpus.classes),
            colours=tuple(corpus.colours),
            working_size=options.working_size,
            delta=options.delta,
            terms=tuple(term.replace(weight=parameters[term.kind]) for term in terms if _has_effect(term)),
            crf=make_crf(parameters, final),
            trust=Trust.model_validate(steps["tuned"]["trust"]),
            options=options.recorded(),
            report={"validation": report, "curve": curve, "footage_frames": len(corpus.footage), **record},  # type: ignore[dict-item]
        )
        return self._with_flag(model, report)

    def _lesson_on(
        self,
        own: list[Picture],
        footage: Sequence[Picture],
        teacher: Teacher | None,
        without: Sequence[Picture] = (),
    ) -> Lesson:
        """A lesson on the user's labels and a model's. The user's count at least as much as the rest."""
        lesson, guessed = (
            self._lesson,
            [picture for picture in self._corpus.guessed if picture not in without],
        )
        if teacher and self._tutor:
            unfinished = [picture for picture in own if picture.mass < picture.labels.size / 2]
            label = partial(self._tutor.label, teacher)
            guessed = guessed + map_reported(
                lesson.progress, "Teaching", lesson.threads, label, [*footage, *unfinished]
            )
        most = sum(picture.mass for picture in own) or np.inf
        return replace(lesson, pictures=own + weighing_at_most(guessed, most))

    def _learners(self, lesson: Lesson) -> list[Learner]:
        options = lesson.options
        learners: list[Learner] = [NetworkLearner(self._network, lesson)] if self._network else []
        learners += [StumpLearner(self._textons, lesson)] if options.stumps else []
        learners += [ForestLearner()] if options.trees else []
        if (
            options.detail
            and options.stumps
            and options.borders in ("auto", "scores")
            and not options.regions
        ):
            learners.append(PixelStumpLearner())
        if options.location:
            learners.append(FixtureLearner() if options.scenes == "few" else LocationLearner())
        return learners

    def _validate(self, learners: list[Learner], teachers: list[Teacher], final: Lesson) -> dict[str, Any]:
        """The tuned parameters, the calibration and the report; or a cautious guess, with none held out."""
        corpus, options = self._corpus, self.options
        everything = [*corpus.own, *corpus.guessed, *corpus.footage]
        frames = [
            picture.frame(options.delta) for picture in everything[:: -(-len(everything) // _MOST_FRAMES)]
        ]
        trust = Trust(
            familiar=learn_familiar(frames, self._view is not None, options.teacher),
            view=self._view,
            palettes=self._palettes(everything),
            widest_margin=WIDEST_MARGIN,
            **UNMEASURED,
        )
        folds = 1 if self._split else len(set(self._folds)) if len(set(self._folds)) > 1 else 0
        trials = [
            trial
            for fold in final.steps("Validating", 0, folds)
            for trial in self._try_fold(fold, folds, learners, teachers[fold] if teachers else None)
        ]
        real = HeldOut([trial for trial in trials if trial.picture in corpus.own], final)
        if not real.trials:
            return {"parameters": None, "trust": trust.model_dump(), "report": None}
        parameters = tune(HeldOut(trials, final), default_parameters(trials[0].terms, options))
        trust, report = calibrate(real, parameters, trust, corpus.own, corpus.classes)
        return {"parameters": parameters, "trust": trust.model_dump(), "report": report | {"folds": folds}}

    def _palettes(self, pictures: Sequence[Picture]) -> U8 | None:
        if self.options.scenes == "many":  # any frame is near some picture
            return None
        return np.array(
            [palette(picture.frame(1)) for picture in pictures[:: -(-len(pictures) // _MOST_PALETTES)]]
        )

    def _with_flag(self, model: Model, report: dict[str, Any] | None) -> Model:
        """Set the widest margin by the finished model's margins on footage, or else by the held-out ones."""
        corpus, withheld = self._corpus, None
        margins = [picture["margin"] / 100 for picture in report["pictures"]] if report else []
        if corpus.footage:
            stages, shown = (
                Stages(model.replace(terms=[t for t in model.terms if t.kind != "teacher"])),
                corpus.footage,
            )
            margins = map_reported(
                self._lesson.progress,
                "Checking",
                self._lesson.threads,
                partial(self._margin, model, stages),
                shown[:: -(-len(shown) // _CHECKED_FRAMES)],
            )
        widest = WIDEST_MARGIN
        if report and trusts_doubt(self.options.teacher, len(corpus.own)):
            widest = widest_margin([picture["share_error"] for picture in report["pictures"]], margins)
        if margins:
            withheld = round(float(np.mean(np.array(margins) > widest)), 3)
        return model.replace(
            trust=model.trust.replace(widest_margin=widest), report=model.report | {"withheld": withheld}
        )

    def _margin(self, model: Model, without_teacher: Stages, picture: Picture) -> float:
        """The model's margin on a picture. The teacher's tokens are already known."""
        frame, watch = picture.frame(model.delta), Stopwatch()
        evidence = without_teacher.evidence(frame, watch)
        if self._tutor and isinstance(teacher := model.terms[0], Teacher):
            evidence.insert(0, self._tutor.evidence(teacher, picture))
        prediction = without_teacher.predict(
            frame, sum_evidence(model.terms, evidence, model.crf, frame), watch
        )
        return without_teacher.finish(frame, prediction, (), OutputForm(full_size=False), watch).margin

    def _try_fold(
        self, fold: int, folds: int, learners: list[Learner], teacher: Teacher | None
    ) -> list[Trial]:
        """Learn without one fold, and try the result on it."""
        options, own = self.options, list(self._corpus.own)
        held = self._split or [picture for picture, its in zip(own, self._folds, strict=True) if its == fold]
        others = [picture for picture, its in zip(own, self._folds, strict=True) if its != fold]
        # A class that only this fold has cannot be measured: the finished model will have learnt it.
        unknown = class_weights(others + self._corpus.guessed, self._lesson.classes, 0)[:NO_LABEL] == 0
        held = [
            picture
            for picture in held
            if self._split or picture.pixels[:NO_LABEL] @ unknown < _UNLEARNT * picture.mass
        ]
        if not held or np.count_nonzero(~unknown) < 2:
            return []
        if options.teacher and teacher and self._tutor:  # its student has too small a say to be worth a trial
            lesson = replace(self._lesson, pictures=others)
            paper_location = [learner for learner in learners if isinstance(learner, LocationLearner)]
            terms = [teacher, *_learn(paper_location, lesson, 1.0)]
            known = {"teacher": partial(self._tutor.evidence, teacher)}
        elif self._split:  # the same learners go on afterwards
            lesson = self._lesson_on(others, self._corpus.footage, teacher, self._corpus.gap)
            lesson = replace(lesson, held_out=held)
            terms, known = (
                _learn(learners, lesson, _SHARE_BEFORE_TUNING if options.learn_from_validation else 1.0),
                {},
            )
        else:
            lesson = self._lesson_on(others, self._corpus.footage[fold::folds], teacher)
            lesson = replace(lesson, options=for_rehearsal(options), checkpoint=Checkpoint(None, options, []))
            lesson = replace(lesson, progress=lambda *_: self._lesson.progress("Validating", fold, folds))
            terms, known = _learn(self._learners(lesson), lesson, 1.0), {}
        if options.scenes == "few":
            # A fixed camera's pictures would reward smoothing away whatever they happen not to show.
            rng = lesson.rng("tuning", fold)
            held = held + [
                mix(held[index % len(held)], own, rng) for index in range(_MIXED_PICTURES // folds)
            ]
            terms = [term for term in terms if term.kind != "location"]
        palettes = self._palettes([*others, *self._corpus.footage])
        return [trial._replace(palettes=palettes) for trial in HeldOut.of(terms, held, lesson, known).trials]


def _learn(learners: Sequence[Learner], lesson: Lesson, share: float) -> list[Term]:
    terms: list[Term] = []
    for learner in learners:
        terms.append(learner.learn(lesson, share, terms))
    return terms


def _has_effect(term: Term) -> bool:
    return term.kind != "location" or bool(term.table.any())
