"""Accuracy figures, all derived from a confusion matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from textond.pipeline.arrays import F64, I64, NO_LABEL, U8

# Share errors, in points.
WRONG_ABOVE, GOOD_UP_TO = 10.0, 5.0


def confusion(truth: U8, predicted: U8, n_classes: int) -> I64:
    """Pixel counts by [true class, predicted class]. Pixels without a label on either side are left out."""
    return confusion_with_unknown(truth, predicted, n_classes)[:, :n_classes]


def confusion_with_unknown(truth: U8, predicted: U8, n_classes: int) -> I64:
    """As `confusion`, with a last column for labelled pixels given no class, which count as wrong."""
    # Counting runs of equal pairs is several times faster than counting pixels.
    true, guess = truth.ravel(), predicted.ravel()
    starts = np.flatnonzero(np.concatenate([[True], (true[1:] != true[:-1]) | (guess[1:] != guess[:-1])]))
    pairs = true[starts].astype(np.int64) * 256 + guess[starts]
    counts = np.bincount(pairs, np.diff(starts, append=true.size), 256 * n_classes)[: 256 * n_classes]
    return counts.reshape(n_classes, 256)[:, [*range(n_classes), NO_LABEL]].astype(np.int64)


def shares(matrix: I64) -> tuple[F64, F64]:
    """The true and the predicted percentage of the labelled pixels that each class has."""
    scale = 100 / max(matrix.sum(), 1)
    return scale * matrix.sum(axis=1), scale * matrix.sum(axis=0)[: len(matrix)]


def share_error(matrix: I64) -> float:
    """In points: the largest difference, over classes, between one picture's predicted and true shares."""
    differences = matrix.sum(axis=0)[: len(matrix)] - matrix.sum(axis=1)
    return float(100 * abs(differences).max() / max(matrix.sum(), 1))


@dataclass(frozen=True)
class Scores:
    """Percentages. A class with no true pixels has NaN for its own figures and is left out of the means."""

    matrix: I64  # with or without a column for the unknown

    @property
    def global_accuracy(self) -> float:
        """Of all labelled pixels, those given the right class."""
        return float(100 * np.trace(self.matrix) / max(self.matrix.sum(), 1))

    @property
    def accuracy(self) -> F64:
        """For each class, its pixels that were given it (recall)."""
        return self._correct_share_of(self.matrix.sum(axis=1))

    @property
    def iou(self) -> F64:
        """For each class, the intersection over the union of its true and its predicted pixels."""
        predicted = self.matrix.sum(axis=0)[: len(self.matrix)]
        return self._correct_share_of(self.matrix.sum(axis=1) + predicted - self.matrix.diagonal())

    @property
    def class_average(self) -> float:
        """The mean of `accuracy`."""
        return float(np.nanmean(self.accuracy)) if self.matrix.any() else 0.0

    @property
    def miou(self) -> float:
        """The mean of `iou`."""
        return float(np.nanmean(self.iou)) if self.matrix.any() else 0.0

    def summary(self, classes: Sequence[str]) -> dict[str, Any]:
        """The figures as plain values, with those of each class that has true pixels."""
        rows = zip(
            classes, self.accuracy.tolist(), self.iou.tolist(), self.matrix.sum(axis=1).tolist(), strict=True
        )
        return {
            "global": self.global_accuracy,
            "class_average": self.class_average,
            "miou": self.miou,
            "per_class": {
                name: {"accuracy": accuracy, "iou": iou, "pixels": pixels}
                for name, accuracy, iou, pixels in rows
                if pixels
            },
        }

    def _correct_share_of(self, totals: I64) -> F64:
        return np.where(self.matrix.any(axis=1), 100 * self.matrix.diagonal() / np.maximum(totals, 1), np.nan)
