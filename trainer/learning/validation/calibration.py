"""Calibrates confidence and margins on held-out pictures, and reports how the model did on them.

A teacher's doubt tracks its errors, and so does that of any model with many pictures. Textons from a few
pictures are as sure when wrong as when right, so their margins grow with the distance from those pictures.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from textond.pipeline.arrays import F64, I64, NO_LABEL
from textond.pipeline.crf.inference import Labels, Unaries
from textond.pipeline.model.schema import Trust
from textond.pipeline.trust.doubt import weigh_labels
from textond.pipeline.trust.palette import distance_to_nearest, palette
from textond.pipeline.trust.verdict import Judge
from textond.trainer.datasets.splits import FEWEST_FOR_A_SPLIT
from textond.trainer.evaluation.scores import Scores, confusion, share_error
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.validation.held_out import HeldOut, Trial
from textond.trainer.learning.validation.tuning import Parameters, make_crf

COVERAGE = 0.9  # of frames, whose shares the margin is to hold
WIDEST_MARGIN = 0.15
# A model's margins before any measurement. Each held-out picture takes some of the caution away.
UNMEASURED = {"least_margin": 0.04, "margin_per_doubt": 1.0, "margin_per_distance": 0.04}
_LEAST_MARGIN = 0.01  # labels are no better than this
_SHARPNESSES = (1.5, 1.2, 1.0, 0.8, 0.65, 0.5, 0.4, 0.3)
_NEAREST = 0.1  # two frames of one scene are this far apart


class Outcomes(NamedTuple):
    """For each held-out picture."""

    errors: F64  # of its shares, from 0 to 1
    doubts: F64
    distances: F64


def calibrate(
    held_out: HeldOut, parameters: Parameters, start: Trust, names: Mapping[Picture, str], classes: list[str]
) -> tuple[Trust, dict[str, Any]]:
    """`start` with its sharpness and margins measured, and the scores for the model's report."""
    crf, options, trials = make_crf(parameters, held_out.lesson), held_out.lesson.options, held_out.trials
    answers = list(held_out.map(lambda trial: trial.label(parameters, crf)))
    trust = start.replace(sharpness=_best_sharpness(trials, answers))
    judge, matrices, doubts = Judge(trust), list[I64](), []
    for trial, (unaries, labels) in zip(trials, answers, strict=True):
        doubts.append(judge(trial.frame, weigh_labels(trial.frame, unaries, labels, trust.sharpness)).doubt)
        matrices.append(confusion(trial.picture.labels, labels.pixels, len(classes)))
    distances = [
        max(distance_to_nearest(palette(trial.frame), trial.palettes), _NEAREST)
        if trial.palettes is not None
        else 0.0
        for trial in trials
    ]
    outcomes = Outcomes(*np.array([[share_error(matrix) / 100 for matrix in matrices], doubts, distances]))
    trust = fit_margins(trust, outcomes, by_doubt=trusts_doubt(options.teacher, len(names)))
    margins = trust.least_margin + trust.margin_per_doubt * outcomes.doubts
    margins = np.minimum(margins + trust.margin_per_distance * outcomes.distances, 1)
    pictures = [
        {"name": names[trial.picture], "share_error": round(100 * error, 2), "margin": round(100 * margin, 2)}
        for trial, error, margin in zip(trials, outcomes.errors.tolist(), margins.tolist(), strict=True)
    ]
    return trust, Scores(np.sum(matrices, axis=0)).summary(classes) | {"pictures": pictures}


def trusts_doubt(has_teacher: bool, pictures: int) -> bool:
    """Whether such a model's own doubt says which of its frames are wrong."""
    return has_teacher or pictures >= FEWEST_FOR_A_SPLIT


def fit_margins(trust: Trust, outcomes: Outcomes, *, by_doubt: bool) -> Trust:
    """Scale the margin with the doubt or with the distance, until it holds COVERAGE of the errors."""
    errors, doubts, distances = outcomes
    caution = 1 / (1 + len(errors) / 2)
    least = _LEAST_MARGIN + caution * (UNMEASURED["least_margin"] - _LEAST_MARGIN)
    per_doubt, per_distance = UNMEASURED["margin_per_doubt"], caution * UNMEASURED["margin_per_distance"]
    if by_doubt or not distances.any():
        per_doubt = max(per_doubt, _covering_slope(errors - least, doubts))
    else:
        per_distance = max(per_distance, _covering_slope(errors - least - doubts, distances))
    return trust.replace(least_margin=least, margin_per_doubt=per_doubt, margin_per_distance=per_distance)


def _covering_slope(excess: F64, signal: F64) -> float:
    """The factor on `signal` that exceeds `excess` nine times in ten."""
    excess, signal = np.maximum(excess, 0), np.maximum(signal, 2e-3)
    if len(excess) >= FEWEST_FOR_A_SPLIT:  # split conformal prediction
        return float(np.quantile(excess / signal, COVERAGE * (1 + 1 / len(excess)), method="higher"))
    # Too few for a quantile: take the errors to be exponentially distributed.
    return float(-np.log(1 - COVERAGE) * excess.sum() / signal.sum())


def _best_sharpness(trials: Sequence[Trial], answers: Sequence[tuple[Unaries, Labels]]) -> float:
    """The one whose confidence has the least Brier score as a forecast that a pixel's label is right."""

    def brier(sharpness: float) -> float:
        total = 0.0
        for trial, (unaries, labels) in zip(trials, answers, strict=True):
            confidence = weigh_labels(trial.frame, unaries, labels, sharpness).confidence()
            truth, given, confidence = (
                each[::3, ::3] for each in (trial.picture.labels, labels.pixels, confidence)
            )
            squared = ((confidence / 255 - (given == truth))[truth != NO_LABEL]) ** 2
            total += squared.sum() / max(squared.size, 1)
        return total

    return min(_SHARPNESSES, key=brier)
