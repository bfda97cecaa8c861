"""The weights of the terms and of the CRF: sound defaults, and their tuning on validation pictures."""

from collections.abc import Callable
from typing import Any

import numpy as np

from textond.pipeline.arrays import F32
from textond.pipeline.model.schema import Crf, Model, Term
from textond.trainer.evaluation.scores import Scores
from textond.trainer.learning.augment import mix
from textond.trainer.learning.job import Job, progress_bar
from textond.trainer.learning.options import Options
from textond.trainer.learning.validator import Validator

Knobs = dict[str, float]

_MIN_GAIN = 0.05  # points of merit; a smaller gain is noise
_WORTH_A_TERM = 0.5  # points of merit, as a second term about doubles a frame's time
_NEVER = -1e4  # the bias of a class that has no training pixels
_MIXED_PICTURES = 24
_CHOICES: dict[str, list[float]] = {
    "edge_contrast": [0, 0.25, 0.5, 1, 2, 4, 8, 16, 32],
    "edge_constant": [0, 0.1, 0.25, 0.5, 1, 2, 4, 8],
    "colour_power": [0, 0.25, 0.5, 1, 2, 3],
    "context": [0, 0.25, 0.5, 1, 2, 4],
    "location": [0, 0.1, 0.25, 0.5, 1],
    # How much of the class balancing of training is taken back.
    "unbalance": [0, 0.25, 0.5, 1],
}


def default_knobs(terms: list[Term], options: Options) -> Knobs:
    """Mild smoothing: with nothing to tune on, small things must survive."""
    learnt = [term for term in terms if term.kind != "location"]
    return {
        **{term.kind: term.weight / len(learnt) for term in learnt},
        "location": 0.1 * options.location,
        "edge_contrast": 2.0,
        "edge_constant": 0.25,
        "colour_power": 0.5 * (options.colour and not options.regions),
        "context": 0.5 * (options.trees > 0),
        "unbalance": 0.5,
    }


def is_used(kind: str, knobs: Knobs) -> bool:
    """A forest with no weight of its own may still lend its context."""
    return bool(knobs[kind] or (kind == "forest" and knobs["context"]))


def with_knobs(terms: list[Term], knobs: Knobs, job: Job) -> dict[str, Any]:
    """A model's terms and CRF. A term without weight is left out."""
    weights = job.class_weights[: job.classes]
    bias = np.where(weights > 0, -knobs["unbalance"] * np.log(np.maximum(weights, 1)), _NEVER)
    # A coarser cell stands for more pixels, while its side grows only with their square root.
    side = 4 / job.options.delta
    crf = Crf(
        edge_contrast=knobs["edge_contrast"] * side,
        edge_constant=knobs["edge_constant"] * side,
        colour_power=knobs["colour_power"],
        iterations=job.options.iterations,
        borders=job.options.borders,
        regions=job.options.regions,
        context=knobs["context"],
        class_bias=bias.astype(np.float32),
    )
    return {
        "terms": [term.replace(weight=knobs[term.kind]) for term in terms if is_used(term.kind, knobs)],
        "crf": crf,
    }


def merit(scores: Scores) -> float:
    """Two of the three parts count each class alike, so smoothing may not wipe small things out."""
    return (scores.global_accuracy + scores.class_average + scores.miou) / 3


def tune(
    terms: list[Term], start: Knobs, assemble: Callable[[Knobs], Model], job: Job
) -> tuple[Knobs, Scores]:
    """The best knobs, and the validation accuracy with them."""
    assert job.validator
    validator = job.validator
    if job.options.scenes == "few":
        # A fixed camera's pictures would reward smoothing away whatever they happen not to show.
        rng, plain = job.rng("tuning"), validator.pictures
        mixed = [mix(plain[index % len(plain)], plain, rng) for index in range(_MIXED_PICTURES)]
        validator = Validator(plain + mixed, job.classes, job.options.delta, job.threads)
    scores: dict[str, list[F32]] = {term.kind: validator.term_scores(term) for term in terms}
    with progress_bar("CRF weights", job.progress, unit=" trials") as bar:

        def judge(knobs: Knobs) -> float:
            bar.update()
            return merit(validator.measure(assemble(knobs), scores))

        def calibrated(kinds: list[str]) -> Knobs:
            samples = [validator.sample(scores[kind], job.class_weights) for kind in kinds]
            weights, _ = validator.calibrate([values for values, _ in samples], samples[0][1])
            return (
                start | dict.fromkeys(learnt, 0.0) | dict(zip(kinds, weights.round(3).tolist(), strict=True))
            )

        learnt = [kind for kind in scores if kind != "location"]
        # A knob that the options have switched off stays off.
        choices = {name: values for name, values in _CHOICES.items() if start[name]}
        # Validation is noisy, so a climb often stays where it starts; the full balancing is usually best.
        start = start | {"unbalance": 0.0}
        best = _climb(_choose_terms(learnt, calibrated, judge), choices, judge)
    if validator is not job.validator:
        scores = {term.kind: job.validator.term_scores(term) for term in terms}
    return best, job.validator.measure(assemble(best), scores)


def _choose_terms(
    kinds: list[str], calibrated: Callable[[list[str]], Knobs], judge: Callable[[Knobs], float]
) -> Knobs:
    """Leave out the lightest term, for as long as the others do about as well without it."""
    knobs = calibrated(kinds)
    while len(kinds) > 1:
        kinds = sorted(kinds, key=knobs.__getitem__)[1:]
        if judge(knobs) >= judge(fewer := calibrated(kinds)) + _WORTH_A_TERM:
            break
        knobs = fewer
    return knobs


def _climb(start: Knobs, choices: dict[str, list[float]], judge: Callable[[Knobs], float]) -> Knobs:
    """Coordinate ascent: step each knob along its `choices` for as long as that clearly helps."""
    best, best_merit = start, judge(start)
    tried = [start]
    for name in [*choices, *choices]:
        for direction in (1, -1):
            for value in [v for v in choices[name][::direction] if (v - best[name]) * direction > 0]:
                trial = best | {name: value}
                if trial in tried:
                    break
                tried.append(trial)
                if (trial_merit := judge(trial)) < best_merit + _MIN_GAIN:
                    break
                best, best_merit = trial, trial_merit
    return best
