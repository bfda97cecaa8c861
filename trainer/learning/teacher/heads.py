"""Fits the teacher's two heads, by stacking (Wolpert, 1992).

The fine head takes the probe's scores as inputs. Half of those come from a probe that has not seen the
pixel's picture, so it learns how far the probe can be trusted on a new one, and where the pixel knows better.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, F64, I64, U8
from textond.pipeline.model.schema import Heads
from textond.pipeline.terms.teacher.heads import FEATURE_LIMIT, probe_scores
from textond.trainer.evaluation.scores import Scores
from textond.trainer.learning import adam
from textond.trainer.learning.pictures import weights_for
from textond.trainer.learning.sampling import sample_grid
from textond.trainer.learning.teacher.examples import Example
from textond.trainer.learning.teacher.probe import fit_probe

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or an executor's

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

    @classmethod
    def deserved(cls, pictures: int, classes: int) -> "Effort":
        """More pictures and classes can feed larger heads, and need less regularising."""
        growth = float(np.clip(pictures / 20, 1, 30))
        return cls(
            round(12_000 * growth**0.5),
            round(1500 * max(growth**0.5, (classes / 4) ** 0.5)),
            32 if classes <= 8 else 64,
            0.05 / growth**0.75,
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
    count = max(folds) + 1 if max(folds) else 0
    *fold_probes, probe = _fit_probes(examples, np.array(folds), count, weights, effort, rng, spread)
    rows = _Rows(examples, folds, probe, fold_probes, weights)
    left_out = [*range(count if fine_share is None else 0), -1]
    seeds = dict(zip(left_out, rng.spawn(len(left_out)), strict=True))
    *fold_heads, head = spread(lambda fold: rows.fit(fold, effort, seeds[fold]), left_out)
    if fine_share is None:
        fine_share = rows.best_share(fold_heads) if fold_heads else _UNMEASURED_SHARE
    others = [rows.heads(*pair, fine_share) for pair in zip(fold_probes, fold_heads, strict=False)]
    return FittedHeads(rows.heads(probe, head, fine_share), others, weights)


def shifted(heads: Heads, shift: F64) -> Heads:
    """Heads whose score for each class is higher by `shift`."""
    return heads.replace(bias=heads.bias + (shift / heads.fine_share).astype(np.float32))


def unbalanced(heads: Heads, class_weights: F64) -> Heads:
    """Heads for use without a CRF: most of the class balancing is taken back, which would bias shares."""
    return shifted(heads, -_UNBALANCE * np.log(np.maximum(class_weights[: len(heads.bias)], 1)))


def _fit_probes(
    examples: Sequence[Example],
    folds: I64,
    count: int,
    weights: F64,
    effort: Effort,
    rng: np.random.Generator,
    spread: Map,
) -> list[tuple[F32, F32]]:
    """The probe without each of `count` folds, then the one from all."""
    tokens, targets = [], []
    for example in examples:
        labelled = np.flatnonzero(example.token_labels.any(axis=1))
        chosen = rng.permutation(labelled)[: max(16, effort.tokens // len(examples))]
        tokens.append(example.tokens.reshape(len(example.token_labels), -1)[chosen])
        targets.append(example.token_labels[chosen] * (len(labelled) / len(chosen)))
    fold_of = np.repeat(folds, [len(own) for own in tokens])
    own = np.maximum(weights[: targets[0].shape[1]], 1).astype(np.float32)
    inputs, outputs = np.concatenate(tokens, dtype=np.float32), np.concatenate(targets) * own**_PROBE_BALANCE

    def fit(left_out: int) -> tuple[F32, F32]:
        kept = fold_of != left_out
        matrix, bias = fit_probe(inputs[kept], outputs[kept], effort.l2)
        return matrix, (bias + (1 - _PROBE_BALANCE) * np.log(own)).astype(np.float32)

    return list(spread(fit, [*range(count), -1]))


class _Rows:
    """The fine head's inputs for every sampled pixel: token components, probe scores, pixel features."""

    def __init__(
        self,
        examples: Sequence[Example],
        folds: Sequence[int],
        probe: tuple[F32, F32],
        fold_probes: list[tuple[F32, F32]],
        weights: F64,
    ) -> None:
        self._classes, parts = len(probe[1]), []
        for example, fold in zip(examples, folds, strict=True):
            tokens = example.tokens.astype(np.float32, copy=False)
            scores = [
                probe_scores(tokens, *each) for each in (probe, fold_probes[fold] if fold_probes else probe)
            ]
            grid = np.concatenate([tokens[..., :_COMPONENTS], *scores], axis=2)
            parts.append(sample_grid(grid, example.pixels, example.shape))
        tokens, seen, self._unseen = np.split(
            np.concatenate(parts), [-2 * self._classes, -self._classes], axis=1
        )
        features = np.concatenate([example.features for example in examples])
        self._labels: U8 = np.concatenate([example.labels for example in examples])
        self._folds = np.repeat(folds, [len(example.labels) for example in examples])
        self._areas = np.concatenate([example.areas for example in examples])
        self._weights, self._components = weights, tokens.shape[1]
        # Halfway to whitening: the first components stay the loudest, and so the least hidden by noise.
        deviations = tokens[::4].std(axis=0) + 1e-3
        self._token_scales = (deviations * deviations.mean()) ** -0.5
        self._centres, self._scales = features[::3].mean(axis=0), 1 / (1.5 * features[::3].std(axis=0) + 1e-3)
        standardised = np.clip((features - self._centres) * self._scales, -FEATURE_LIMIT, FEATURE_LIMIT)
        self._inputs = np.hstack([tokens * self._token_scales, seen, standardised])
        self._scores = slice(self._components, self._components + self._classes)

    def fit(self, left_out: int, effort: Effort, rng: np.random.Generator) -> list[F32]:
        parameters = adam.new_classifier(self._inputs.shape[1], effort.hidden, self._classes, rng)
        chances = self._areas * self._weights[self._labels] * (self._folds != left_out)
        drawn = rng.permutation(
            np.repeat(
                np.arange(len(chances)), rng.multinomial(effort.steps * _BATCH, chances / chances.sum())
            )
        )
        shape = (8 * _BATCH, self._components)
        noise = _TOKEN_NOISE * rng.standard_normal(shape, np.float32)
        kept = (rng.random(shape, np.float32) >= _TOKEN_DROPOUT) / np.float32(1 - _TOKEN_DROPOUT)
        starts = rng.integers(len(noise) - _BATCH, size=effort.steps)
        for step, (rows, start) in enumerate(zip(drawn.reshape(-1, _BATCH), starts, strict=True), 1):
            inputs, part = self._inputs[rows], slice(start, start + _BATCH)
            inputs[::2, self._scores] = self._unseen[rows[::2]]
            inputs[:, : self._components] = (inputs[:, : self._components] + noise[part]) * kept[part]
            adam.descend(parameters, inputs, self._labels[rows], step, effort.steps, _RATE, _DECAY)
        return parameters

    def best_share(self, fold_heads: list[list[F32]]) -> float:
        """The fine head's share that gives the best mean IoU on pictures that neither head has seen."""
        inputs, fine = self._inputs.copy(), np.empty_like(self._unseen)
        inputs[:, self._scores] = self._unseen
        for fold, parameters in enumerate(fold_heads):
            fine[self._folds == fold] = adam.forward(parameters, inputs[self._folds == fold])[1]
        prior = -_UNBALANCE * np.log(np.maximum(self._weights[: self._classes], 1))

        def iou(share: float) -> float:
            predicted = (share * fine + (1 - share) * self._unseen + prior).argmax(axis=1)
            pairs = self._labels.astype(np.int64) * self._classes + predicted
            return Scores(np.bincount(pairs, self._areas, self._classes**2).reshape(self._classes, -1)).miou

        return max(_FINE_SHARES, key=iou)

    def heads(self, probe: tuple[F32, F32], parameters: list[F32], fine_share: float) -> Heads:
        projection, hidden_bias, classifier, bias = (values[0] for values in parameters)
        token_weights = projection[: self._scores.stop].copy()
        token_weights[: self._components] *= self._token_scales[:, None]
        return Heads(
            probe=probe[0],
            probe_bias=probe[1],
            token_weights=token_weights,
            pixel_centres=self._centres,
            pixel_scales=self._scales,
            pixel_weights=projection[self._scores.stop :],
            hidden_bias=hidden_bias,
            classifier=classifier,
            bias=bias,
            fine_share=fine_share,
        )
