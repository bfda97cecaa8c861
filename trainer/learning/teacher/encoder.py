"""Fits the encoder: the directions in which this camera's tokens vary most."""

from collections.abc import Sequence

import numpy as np

from textond.pipeline.arrays import F32
from textond.pipeline.model.schema import Backbone, Encoder

_SAMPLED_TOKENS = 16_000


def fit_encoder(
    backbone: Backbone, count: int, raw: Sequence[F32], components: int, rng: np.random.Generator
) -> Encoder:
    """Principal components of the standardised channels, from some pictures' `raw_tokens`."""
    tokens = _sample(raw, _SAMPLED_TOKENS, rng)
    mean, deviation = tokens.mean(axis=0), tokens.std(axis=0)
    deviation += 0.01 * deviation.mean() + 1e-6
    tokens = (tokens - mean) / deviation
    _, axes = np.linalg.eigh(tokens.T @ tokens)
    basis = axes[:, ::-1][:, :components] / deviation[:, None]
    # The low bits are noise, and without them the file compresses to half the size.
    basis = (basis.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)
    return Encoder(backbone=backbone, tokens=count, mean=mean, basis=basis)


def _sample(grids: Sequence[F32], count: int, rng: np.random.Generator) -> F32:
    rows = [grid.reshape(-1, grid.shape[2]) for grid in grids]
    chosen = [own[rng.permutation(len(own))[: -(-count // len(rows))]] for own in rows]
    return np.concatenate(chosen, dtype=np.float32)
