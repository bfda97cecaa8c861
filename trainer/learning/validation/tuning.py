"""The weights of the terms and of the CRF: sound defaults, and their tuning on held-out pictures."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from textond.pipeline.arrays import I64
from textond.pipeline.model.schema import Crf, Term
from textond.trainer.evaluation.scores import Scores, confusion, share_error
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.options import Options
from textond.trainer.learning.validation.held_out import HeldOut, Trial, least_loss_weights

# By name: a weight for each kind of term, the CRF's weights, "unbalance" and "borders".
Parameters = dict[str, Any]
Merit = Callable[[Parameters], float]

_WORTH_A_TERM = 0.5  # points of merit, as a second term about doubles a frame's time
_WORTH_DETAIL = 0.1
_NEVER = -1e4  # the bias of a class that has no training pixels
_CELL_TERMS = ("teacher", "network", "stumps", "forest")
_CHOICES: dict[str, list[float]] = {
    "edge_contrast": [0, 0.25, 0.5, 1, 2, 4, 8, 16, 32],
    "edge_constant": [0, 0.1, 0.25, 0.5, 1, 2, 4, 8],
    "colour_power": [0, 0.25, 0.5, 1, 2, 3],
    "context": [0, 0.25, 0.5, 1, 2, 4],
    "location": [0, 0.1, 0.25, 0.5, 1],
    "unbalance": [0, 0.25, 0.5, 0.75, 1],  # how much of the class balancing of training is taken back
    "least_lead": [0, 0.5, 1, 2, 4],
}


def default_parameters(terms: Sequence[Term], options: Options) -> Parameters:
    """Mild smoothing: with nothing to tune on, small things must survive."""
    learnt = [term for term in terms if term.kind in _CELL_TERMS]
    # A teacher has a weight of its own for its student's scores, and draws its own borders.
    sharers, smoothing = (1, 0.25) if options.teacher else (len(learnt), 1.0)
    few = options.scenes == "few"
    has_detail = any(term.kind == "detail" for term in terms)
    return {
        "stumps": 1.0,
        **{term.kind: term.weight / sharers for term in learnt},
        "detail": float(has_detail or options.teacher),
        "location": 1.0 if few else 0.1,
        "edge_contrast": 4.0 * smoothing,
        "edge_constant": 0.25 * smoothing**2,
        "colour_power": (0.5 if few else 1.0)
        * (options.colour and not options.regions and not options.teacher),
        "context": 0.5 * (options.trees > 0),
        "unbalance": 0.75 if few and not options.teacher else 0.5,
        "least_lead": 0.0,
        "borders": options.borders if options.borders != "auto" else "scores" if has_detail else "vote",
    }


def is_used(kind: str, parameters: Parameters) -> bool:
    """Whether a kind of term has any effect. A forest with no weight may still lend its context."""
    if kind == "detail" and parameters["borders"] != "scores":
        return False
    return bool(parameters[kind] or (kind == "forest" and parameters["context"]))


def make_crf(parameters: Parameters, lesson: Lesson) -> Crf:
    """The CRF with these weights."""
    weights, options = lesson.class_weights[: lesson.classes], lesson.options
    bias = np.where(weights > 0, -parameters["unbalance"] * np.log(np.maximum(weights, 1)), _NEVER)
    # A coarser cell stands for more pixels, while its side grows only with their square root.
    side = 4 / options.delta
    return Crf(
        edge_contrast=parameters["edge_contrast"] * side,
        edge_constant=parameters["edge_constant"] * side,
        colour_power=parameters["colour_power"],
        iterations=options.iterations,
        borders=parameters["borders"],
        least_lead=parameters["least_lead"],
        regions=options.regions,
        context=parameters["context"],
        class_bias=bias.astype(np.float32),
    )


def merit(matrices: Sequence[I64], few_views: bool) -> float:
    """What tuning raises, from each picture's confusion matrix.

    Mean IoU counts each class alike, so smoothing may not wipe small things out. For one camera the shares
    matter, and a bias towards rare classes must not pay; on a general data set, the papers' measures do.
    """
    scores = Scores(np.sum(matrices, axis=0))
    if few_views:
        return scores.miou - float(np.mean([share_error(matrix) for matrix in matrices]))
    return (scores.global_accuracy + scores.class_average + scores.miou) / 3


def tune(held_out: HeldOut, start: Parameters) -> Parameters:
    """The parameters with the most merit on the held-out pictures, searched from `start`."""
    lesson, trials = held_out.lesson, itertools.count(1)
    options, kinds = lesson.options, [term.kind for term in held_out.trials[0].terms]
    few = options.scenes == "few"

    def judge(parameters: Parameters) -> float:
        lesson.progress("CRF weights", next(trials), None)
        crf = make_crf(parameters, lesson)

        def count(trial: Trial) -> I64:
            labels = trial.label(parameters, crf)[1].pixels
            return confusion(trial.picture.labels[::2, ::2], labels[::2, ::2], lesson.classes)

        return merit(list(held_out.map(count)), few)

    def weighed(kept: list[str]) -> Parameters:
        if few:  # a few pictures in another light would shrink the weights, and with them every thin thing
            return (
                start
                | dict.fromkeys(learnt, 0.0)
                | {kind: start[kind] * len(learnt) / len(kept) for kind in kept}
            )
        samples = [held_out.sample(kind) for kind in kept]
        weights, _ = least_loss_weights([values for values, _ in samples], samples[0][1], lesson.classes)
        return start | dict.fromkeys(learnt, 0.0) | dict(zip(kept, weights.round(3).tolist(), strict=True))

    learnt: list[str] = [kind for kind in kinds if kind in _CELL_TERMS]
    # A weight that the options have switched off stays off.
    choices = {name: values for name, values in _CHOICES.items() if start[name] or name == "least_lead"}
    if few or "location" not in kinds:
        del choices["location"]
    if not few:  # validation is noisy, so a climb often stays where it starts; full balancing is usually best
        start = start | {"unbalance": 0.0}
    # In points of merit; a smaller gain is noise, of which a few pictures have much.
    least_gain = 1.0 if few else 0.05
    if options.borders == "auto" and not few:
        start = start | {"borders": "blocks"}  # the quickest to try
    best = _choose_terms(learnt, weighed, judge)
    # Smoothing that wipes small things out does so at half its strength too, which would stop the climb.
    if (
        few
        and judge(unsmoothed := best | {"edge_contrast": 0.25, "edge_constant": 0.0})
        >= judge(best) + least_gain
    ):
        best = unsmoothed
    best = climb(best, choices, judge, least_gain)
    if options.borders == "auto":
        best = _choose_borders(best, judge, least_gain)
    return best


def _choose_terms(kinds: list[str], weighed: Callable[[list[str]], Parameters], judge: Merit) -> Parameters:
    """Leave out the least useful term, for as long as the others do about as well without it."""
    parameters = weighed(kinds)
    while len(kinds) > 1:
        options = [[kind for kind in kinds if kind != dropped] for dropped in kinds]
        best, kinds = max((judge(weighed(fewer)), fewer) for fewer in options)
        if judge(parameters) >= best + _WORTH_A_TERM:
            break
        parameters = weighed(kinds)
    return parameters


def _choose_borders(parameters: Parameters, judge: Merit, least_gain: float) -> Parameters:
    """Interpolated scores, unless colour votes are clearly better. Pixel stumps stay only if they help."""
    best = parameters | {"borders": "scores"}
    best_merit = judge(best)
    if best["detail"] and (plain_merit := judge(best | {"detail": 0.0})) > best_merit - _WORTH_DETAIL:
        best, best_merit = best | {"detail": 0.0}, plain_merit
    votes = best | {"borders": "vote"}
    return votes if judge(votes) >= best_merit + least_gain else best


def climb(start: Parameters, choices: dict[str, list[float]], judge: Merit, least_gain: float) -> Parameters:
    """Coordinate ascent: step each parameter along its `choices` for as long as that clearly helps."""
    best, best_merit = start, judge(start)
    tried = [start]
    for name in [*choices, *choices]:
        for direction in (1, -1):
            for value in [v for v in choices[name][::direction] if (v - best[name]) * direction > 0]:
                trial = best | {name: value}
                if trial in tried:
                    break
                tried.append(trial)
                if (trial_merit := judge(trial)) < best_merit + least_gain:
                    break
                best, best_merit = trial, trial_merit
    return best
