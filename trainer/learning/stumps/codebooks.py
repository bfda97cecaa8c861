"""Texton codebooks: k-means under the Mahalanobis distance, on one level or several."""

import re
from concurrent.futures import Executor
from typing import Any

import numpy as np
from pydantic import ValidationError
from sklearn.cluster import KMeans

from textond.pipeline.arrays import F32, F64
from textond.pipeline.errors import InputError
from textond.pipeline.model.schema import DIMENSIONS, MAX_WORDS, Level, Textons
from textond.pipeline.terms.textons.descriptors import describer, lattice_shape
from textond.pipeline.terms.textons.words import CodebookLevel, Vocabulary
from textond.trainer.learning.pictures import Picture

_KIND = re.compile(r"(\w+)/(\d)/(\d)(?:/([1-9]\d{0,3}(?:x[1-9]\d{0,2}){0,2}))?")
_SAMPLES, _MOST_FROM_A_PICTURE = 60_000, 400
# Added to each variance, in the descriptor's units: directions that hold only noise stay small.
_NOISE = {"filters": 1.0, "colour": 4.0, "gradients": 0.1}


def parse_textons(text: str) -> tuple[Textons, ...]:
    """Kinds written as `descriptor/shrink/step/branches`, with blank codebooks."""
    kinds = []
    for word in text.split():
        match = _KIND.fullmatch(word)
        branches = [int(count) for count in match[4].split("x")] if match and match[4] else []
        if not match or np.prod(branches) > MAX_WORDS:
            raise InputError(f"textons: write {word!r} like filters/1/2/16x32 or pattern/1/2")
        descriptor: Any = match[1]
        nodes = np.cumprod([1, *branches])
        levels = [
            {
                "weights": np.zeros((nodes[depth], DIMENSIONS.get(descriptor, 1), count), np.float32),
                "bias": np.zeros((nodes[depth], count), np.float32),
            }
            for depth, count in enumerate(branches)
        ]
        fields = {"descriptor": descriptor, "shrink": int(match[2]), "step": int(match[3]), "levels": levels}
        try:
            kinds.append(Textons.model_validate(fields))
        except ValidationError as error:
            raise InputError(f"textons: {word}: {error.errors()[0]['msg']}") from error
    if not 1 <= len(kinds) <= 16 or Vocabulary(tuple(kinds)).size > MAX_WORDS:
        raise InputError(f"textons: give 1 to 16 kinds, with at most {MAX_WORDS} words in all")
    return tuple(kinds)


def learn_codebooks(
    kinds: tuple[Textons, ...],
    pictures: list[Picture],
    weights: F64,
    rng: np.random.Generator,
    threads: Executor,
) -> tuple[Textons, ...]:
    """Fill in each kind's codebook. Rare classes get more words, as `weights` asks."""
    # Unlabelled pixels get words too: they are the context of the labelled ones.
    weights = np.where(weights > 0, weights, 0.2 * weights[weights > 0].min())
    each = min(-(-_SAMPLES // len(pictures)), _MOST_FROM_A_PICTURE)
    places = [picture.draw(weights, each, rng)[0] for picture in pictures]

    def learn(kind: Textons, rng: np.random.Generator) -> Textons:
        if not kind.levels:
            return kind
        samples = []
        for picture, pixels in zip(pictures, places, strict=True):
            frame = picture.frame(1)
            lattice = np.minimum(pixels // kind.stride, np.subtract(lattice_shape(frame, kind), 1))
            samples.append(describer(frame, kind)(lattice.astype(np.uint16)))
        branches = [level.bias.shape[1] for level in kind.levels]
        return kind.replace(levels=_cluster(np.concatenate(samples), branches, _NOISE[kind.descriptor], rng))

    return tuple(threads.map(learn, kinds, rng.spawn(len(kinds))))


def _cluster(samples: F32, branching: list[int], noise: float, rng: np.random.Generator) -> list[Level]:
    mean = samples.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(np.cov(samples, rowvar=False))
    whitening = axes / np.sqrt(np.maximum(variances, 0) + noise)
    white = (samples - mean) @ whitening
    levels: list[Level] = []
    nodes = np.zeros(len(samples), np.uint16)
    for branches in branching:
        centres = np.stack(
            [
                _centres(white[nodes == node], branches, rng)
                for node in range(levels[-1].bias.size if levels else 1)
            ]
        )
        # The nearest centre c to w = (x - mean) @ whitening is the one with the highest w.c - |c|²/2.
        slopes = whitening @ centres.transpose(0, 2, 1)
        bias = -mean @ slopes - (centres**2).sum(axis=2) / 2
        levels.append(Level(weights=slopes.astype(np.float32), bias=bias.astype(np.float32)))
        nodes = CodebookLevel(levels[-1]).descend(samples, nodes)
    return levels


def _centres(points: F64, count: int, rng: np.random.Generator) -> F64:
    if len(points) <= count:
        return np.resize(points, (count, points.shape[1]))
    # Flat pictures have fewer distinct descriptors than words, which k-means does not accept quietly.
    points = points + rng.normal(0, 0.01, points.shape)
    means = KMeans(count, n_init=1, max_iter=20, random_state=rng.integers(2**31))
    return np.asarray(means.fit(points.astype(np.float32)).cluster_centers_, np.float64)
