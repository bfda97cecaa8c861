"""Totally corrective boosting: the votes of all the stumps so far are fitted again, together.

A greedy round cannot take back what earlier rounds got wrong. Logistic regression on the stumps' outcomes
can, so half as many stumps do as well. Dropout spreads each class's evidence over many of them.
"""

import numpy as np

from textond.pipeline.arrays import F32, I64, U8, Mask
from textond.pipeline.jit.kernel_cache import kernel
from textond.trainer.learning import adam

_BATCH = 256
_RATE = 4e-3
_DROPOUT = 0.3
_L2 = 1e-3  # for each cell


class Outcomes:
    """Whether each stump fires in each cell of a pool, as bits."""

    def __init__(self, cells: int, stumps: int) -> None:
        self._bits = np.zeros((cells, -(-stumps // 8)), np.uint8)
        self.stumps = stumps

    def record(self, cells: slice, first_stump: int, fired: Mask) -> None:
        """`fired` is (stumps, cells)."""
        _set_bits(self._bits[cells], first_stump, fired)

    def of(self, cells: I64) -> U8:
        """(cells, stumps), each 0 or 1."""
        return np.unpackbits(self._bits[cells], axis=1, count=self.stumps, bitorder="little")


@kernel
def _set_bits(bits: U8, first_stump: int, fired: Mask) -> None:
    for number in range(len(fired)):
        byte, bit = divmod(first_stump + number, 8)
        for cell in range(len(bits)):
            bits[cell, np.uint64(byte)] |= fired[number, cell] << bit


def refit(
    outcomes: Outcomes, labels: U8, votes: F32, bias: F32, pace: float, rng: np.random.Generator
) -> tuple[F32, F32]:
    """(stumps, classes) votes and the bias after one pass of Adam. `pace` scales its rate."""
    order, steps = rng.permutation(len(labels)), len(labels) // _BATCH
    # Centred outcomes keep the bias out of the dropout, and the steps well conditioned.
    means = outcomes.of(order[: 8 * _BATCH]).mean(axis=0, dtype=np.float32)
    parameters = [adam.with_means(votes), adam.with_means(bias + means @ votes)]
    scaling, keep = np.stack([means, np.ones_like(means)]), adam.dropout_mask(64 * len(votes), _DROPOUT, rng)
    for step in range(steps):
        cells = order[step * _BATCH : (step + 1) * _BATCH]
        offsets = rng.integers(len(keep) - len(votes), size=_BATCH)
        inputs = adam.standardise(outcomes.of(cells), np.arange(_BATCH), scaling, keep, offsets)
        votes, bias = (values[0] for values in parameters)
        error = adam.loss_gradient(inputs @ votes + bias, labels[cells])
        slopes = inputs.T @ error + np.float32(_L2 * _BATCH) * votes, error.sum(axis=0)
        adam.follow(parameters, slopes, step + 1, steps, pace * _RATE, 0.0)
    votes, bias = (values[0] for values in parameters)
    return votes, bias - means @ votes
