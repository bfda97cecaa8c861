"""Fits the teacher's two heads, by stacking (Wolpert, 1992).

The fine head takes the probe's scores as inputs. Half of those come from a probe that has not seen the
pixel's picture, so it learns how far the probe can be trusted on a new one, and where the pixel knows better.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, F64, U8
from textond.pipeline.model.schema import Heads
from textond.pipeline.terms.teacher.heads import FEATURE_LIMIT, probe_scores
from textond.trainer.evaluation.scores import Scores
from textond.trainer.learning import adam
from textond.trainer.learning.pictures import weights_for
from textond.trainer.learning.sampling import sample_grid
from textond.trainer.learning.teacher.examples import Example
from textond.trainer.learning.teacher.probe import fit_probe

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or an executor's

Probe = tuple[F32, F32]  # weights and bias

_COMPONENTS = 64  # of the tokens, that the fine head sees
_BATCH, _RATE, _DECAY = 256, 5e-3, 0.1
_TOKEN_NOISE, _TOKEN_DROPOUT = 0.7, 0.3
_PROBE_BALANCE = 0.6  # of the fine head's
_UNBALANCE = 0.6
_FINE_SHARES = (1.0, 0.8, 0.6, 0.4, 0.2)
_UNMEASURED_SHARE = 0.8


class Effort(NamedTuple):
    """How much to spend on the heads."""

    tokens: int = 12_000  # that the probe learns from
    steps: int = 1500  # of the fine head
    hidden: int = 32
    l2: float = 0.05
    least_fine_share: float = 0.6  # a few pictures cannot show that detail does not matter

    @classmethod
    def deserved(cls, pictures: int, classes: int) -> "Effort":
        """More pictures and classes can feed larger heads, and need less regularising."""
        growth = float(np.clip(pictures / 20, 1, 30))
        return cls(
            round(12_000 * growth**0.5),
            round(1500 * max(growth**0.5, (classes / 4) ** 0.5)),
            32 if classes <= 8 else 64,
            0.05 / growth**0.75,
            0.6 if pictures < 12 else 0.2,
        )


class FittedHeads(NamedTuple):
    """Their scores are balanced: adding -log(class_weights) gives the labelled classes' own frequencies."""

    whole: Heads  # from every example
    without_fold: list[Heads]  # for each fold, from the others
    class_weights: F64


def fit_heads(
    examples: Sequence[Example],
    folds: Sequence[int],
    balance: float,
    effort: Effort,
    rng: np.random.Generator,
    spread: Map = map,
    fine_share: float | None = None,
) -> FittedHeads:
    """`folds` numbers each example's fold from 0; a picture's variations and near-duplicates share one.

    The fine head's share of the scores is cross-validated. Giving it saves that time, and `without_fold`.
    """
    weights = weights_for(np.sum([example.class_areas for example in examples], axis=0), balance)
    every = sorted(set(folds)) if len(set(folds)) > 1 else []
    # The heads without a fold are stacked in the same way, so their probes leave two folds out.
    outer = [frozenset[int](), *(frozenset([fold]) for fold in every if fine_share is None)]
    left_out = {each | {fold} for each in outer for fold in every if len(each | {fold}) < len(every)}
    probes = _fit_probes(
        examples, folds, sorted({*outer, *left_out}, key=sorted), weights, effort, rng, spread
    )

    def fit(work: tuple[frozenset[int], np.random.Generator]) -> tuple[Heads, F32]:
        without, rng = work
        unseen = [probes.get(without | {fold}, probes[without]) for fold in folds]
        stack = _Stack(examples, probes[without], unseen, [fold not in without for fold in folds], weights)
        return stack.fit(effort, rng)

    (whole, _), *others = spread(fit, zip(outer, rng.spawn(len(outer)), strict=True))
    if fine_share is None:
        held_out = [
            example for fold in every for example, its in zip(examples, folds, strict=True) if its == fold
        ]
        fine_share = _best_share(held_out, [scores for _, scores in others], weights, effort.least_fine_share)
    without_fold = [heads.replace(fine_share=fine_share) for heads, _ in others]
    return FittedHeads(whole.replace(fine_share=fine_share), without_fold, weights)


def _best_share(examples: Sequence[Example], scores: list[F32], weights: F64, least: float) -> float:
    """The fine head's share that gives the best mean IoU on pictures that neither head has seen."""
    if not scores:
        return _UNMEASURED_SHARE
    fine, coarse = np.concatenate(scores, axis=1)
    classes = fine.shape[1]
    truth = np.concatenate([example.labels for example in examples]).astype(np.int64)
    areas = np.concatenate([example.areas for example in examples])
    prior = -_UNBALANCE * np.log(np.maximum(weights[:classes], 1))

    def iou(share: float) -> float:
        predicted = (share * fine + (1 - share) * coarse + prior).argmax(axis=1)
        return Scores(np.bincount(truth * classes + predicted, areas, classes**2).reshape(classes, -1)).miou

    return max((share for share in _FINE_SHARES if share >= least), key=iou)


def shifted(heads: Heads, shift: F64) -> Heads:
    """Heads whose score for each class is higher by `shift`."""
    return heads.replace(bias=heads.bias + (shift / heads.fine_share).astype(np.float32))


def unbalanced(heads: Heads, class_weights: F64) -> Heads:
    """Heads for use without a CRF: most of the class balancing is taken back, which would bias shares."""
    return shifted(heads, -_UNBALANCE * np.log(np.maximum(class_weights[: len(heads.bias)], 1)))


def _fit_probes(
    examples: Sequence[Example],
    folds: Sequence[int],
    left_out: list[frozenset[int]],
    weights: F64,
    effort: Effort,
    rng: np.random.Generator,
    spread: Map,
) -> dict[frozenset[int], Probe]:
    """A probe without each set of folds."""
    tokens, targets = [], []
    for example in examples:
        labelled = np.flatnonzero(example.token_labels.any(axis=1))
        chosen = rng.permutation(labelled)[: max(16, effort.tokens // len(examples))]
        tokens.append(example.tokens.reshape(len(example.token_labels), -1)[chosen])
        targets.append(example.token_labels[chosen] * (len(labelled) / len(chosen)))
    fold_of = np.repeat(folds, [len(own) for own in tokens])
    own = np.maximum(weights[: targets[0].shape[1]], 1).astype(np.float32)
    inputs, outputs = np.concatenate(tokens, dtype=np.float32), np.concatenate(targets) * own**_PROBE_BALANCE

    def fit(without: frozenset[int]) -> Probe:
        kept = ~np.isin(fold_of, list(without))
        matrix, bias = fit_probe(inputs[kept], outputs[kept], effort.l2)
        return matrix, (bias + (1 - _PROBE_BALANCE) * np.log(own)).astype(np.float32)

    return dict(zip(left_out, spread(fit, left_out), strict=True))


class _Stack:
    """The fine head's inputs for every sampled pixel: token components, probe scores, pixel features."""

    def __init__(
        self,
        examples: Sequence[Example],
        probe: Probe,
        unseen: Sequence[Probe],
        learnt: Sequence[bool],
        weights: F64,
    ) -> None:
        """For each example: a probe to which it is `unseen`, and whether it is to be `learnt` from."""
        self._probe, classes, parts = probe, len(probe[1]), []
        for example, other in zip(examples, unseen, strict=True):
            tokens = example.tokens.astype(np.float32, copy=False)
            scores = probe_scores(tokens, *probe), probe_scores(tokens, *other)
            grid = np.concatenate([tokens[..., :_COMPONENTS], *scores], axis=2)
            parts.append(sample_grid(grid, example.pixels, example.shape))
        tokens, seen, self._unseen = np.split(np.concatenate(parts), [-2 * classes, -classes], axis=1)
        features = np.concatenate([example.features for example in examples])
        self._labels: U8 = np.concatenate([example.labels for example in examples])
        self._learnt = np.repeat(learnt, [len(example.labels) for example in examples])
        self._chances = (
            np.concatenate([example.areas for example in examples]) * weights[self._labels] * self._learnt
        )
        # Halfway to whitening: the first components stay the loudest, and so the least hidden by noise.
        deviations = tokens[::4].std(axis=0) + 1e-3
        self._token_scales = (deviations * deviations.mean()) ** -0.5
        self._centres, self._scales = features[::3].mean(axis=0), 1 / (1.5 * features[::3].std(axis=0) + 1e-3)
        standardised = np.clip((features - self._centres) * self._scales, -FEATURE_LIMIT, FEATURE_LIMIT)
        self._inputs = np.hstack([tokens * self._token_scales, seen, standardised])
        self._tokens, self._scores = slice(tokens.shape[1]), slice(tokens.shape[1], tokens.shape[1] + classes)

    def fit(self, effort: Effort, rng: np.random.Generator) -> tuple[Heads, F32]:
        """The heads; and both heads' scores, (2, pixels, classes), for the examples not learnt from."""
        parameters = adam.new_classifier(self._inputs.shape[1], effort.hidden, self._unseen.shape[1], rng)
        counts = rng.multinomial(effort.steps * _BATCH, self._chances / self._chances.sum())
        drawn = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        shape = (8 * _BATCH, self._tokens.stop)
        noise = _TOKEN_NOISE * rng.standard_normal(shape, np.float32)
        kept = (rng.random(shape, np.float32) >= _TOKEN_DROPOUT) / np.float32(1 - _TOKEN_DROPOUT)
        starts = rng.integers(len(noise) - _BATCH, size=effort.steps)
        for step, (rows, start) in enumerate(zip(drawn.reshape(-1, _BATCH), starts, strict=True), 1):
            inputs, part = self._inputs[rows], slice(start, start + _BATCH)
            inputs[::2, self._scores] = self._unseen[rows[::2]]
            inputs[:, self._tokens] = (inputs[:, self._tokens] + noise[part]) * kept[part]
            adam.descend(parameters, inputs, self._labels[rows], step, effort.steps, _RATE, _DECAY)
        others = self._inputs[~self._learnt]
        return self._heads(parameters), np.stack(
            [adam.forward(parameters, others)[1], others[:, self._scores]]
        )

    def _heads(self, parameters: list[F32]) -> Heads:
        projection, hidden_bias, classifier, bias = (values[0] for values in parameters)
        token_weights = projection[: self._scores.stop].copy()
        token_weights[self._tokens] *= self._token_scales[:, None]
        return Heads(
            probe=self._probe[0],
            probe_bias=self._probe[1],
            token_weights=token_weights,
            pixel_centres=self._centres,
            pixel_scales=self._scales,
            pixel_weights=projection[self._scores.stop :],
            hidden_bias=hidden_bias,
            classifier=classifier,
            bias=bias,
            fine_share=1.0,
        )
