"""The margin beyond which a finished model calls a frame unfamiliar."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from textond.pipeline.crf.inference import sum_evidence
from textond.pipeline.model.schema import Model, Teacher
from textond.pipeline.stages import OutputForm, Stages
from textond.pipeline.stopwatch import Stopwatch
from textond.trainer.evaluation.scores import WRONG_ABOVE
from textond.trainer.learning.course import Course
from textond.trainer.learning.pictures import Picture, evenly
from textond.trainer.learning.progress import map_reported
from textond.trainer.learning.validation.calibration import WIDEST_MARGIN, trusts_doubt

_CHECKED_FRAMES = 80
_USELESS = 0.6  # a margin that says nothing of a share
_EXTRA_WITHHELD = 1.15  # frames for each wrong one, as doubt does not rank them perfectly


def with_flag(model: Model, course: Course, held_out: Sequence[dict[str, Any]]) -> Model:
    """The model with its widest margin, and a report of how many frames that withholds.

    Both go by its margins on the footage, or without any, by those of the report's `held_out` pictures.
    """
    margins = _footage_margins(model, course) or [picture["margin"] / 100 for picture in held_out]
    widest = WIDEST_MARGIN
    if held_out and trusts_doubt(course.options.teacher, len(course.corpus.own)):
        widest = widest_margin([picture["share_error"] for picture in held_out], margins)
    withheld = round(float(np.mean(np.array(margins) > widest)), 3) if margins else None
    trust = model.trust.replace(widest_margin=widest)
    return model.replace(trust=trust, report=model.report | {"withheld": withheld})


def widest_margin(errors: Sequence[float], margins: Sequence[float]) -> float:
    """For a model whose doubt tracks its errors: withhold about as many frames as were wrong when held out.

    `errors` are the held-out pictures', in points. `margins` are the model's on new frames.
    """
    withheld = min(_EXTRA_WITHHELD * float(np.mean(np.array(errors) > WRONG_ABOVE)), 0.5)
    return (
        float(np.clip(np.quantile(margins, 1 - withheld), WIDEST_MARGIN, _USELESS))
        if withheld
        else WIDEST_MARGIN
    )


def _footage_margins(model: Model, course: Course) -> list[float]:
    if not (tutor := course.tutor):
        return []
    # The teacher's tokens are known already, so only the other terms are run.
    others = Stages(model.replace(terms=[term for term in model.terms if term.kind != "teacher"]))

    def margin(picture: Picture) -> float:
        frame, watch = picture.frame(model.delta), Stopwatch()
        evidence = others.evidence(frame, watch)
        if isinstance(teacher := model.terms[0], Teacher):
            evidence.insert(0, tutor.evidence(teacher, picture))
        prediction = others.predict(frame, sum_evidence(model.terms, evidence, model.crf, frame), watch)
        return others.finish(frame, prediction, (), OutputForm(full_size=False), watch).margin

    lesson, frames = course.lesson, evenly(course.corpus.footage, _CHECKED_FRAMES)
    return map_reported(lesson.progress, "Checking", lesson.threads, margin, frames)
