"""Accuracy figures, all derived from a confusion matrix."""

from dataclasses import dataclass

import numpy as np

from textond.pipeline.arrays import F64, I64, U8


def confusion(truth: U8, predicted: U8, n_classes: int) -> I64:
    """Pixel counts by [true class, predicted class]. Pixels without a label on either side are left out."""
    pairs = (truth.astype(np.uint16).ravel() << 8) | predicted.astype(np.uint16).ravel()
    counts = np.bincount(pairs, minlength=256 * n_classes)[: 256 * n_classes]
    return counts.reshape(n_classes, 256)[:, :n_classes].astype(np.int64)


@dataclass(frozen=True)
class Scores:
    """Percentages. A class with no true pixels has NaN for its own figures and is left out of the means."""

    matrix: I64

    @property
    def global_accuracy(self) -> float:
        return float(100 * np.trace(self.matrix) / max(self.matrix.sum(), 1))

    @property
    def accuracy(self) -> F64:
        return self._correct_share_of(self.matrix.sum(axis=1))

    @property
    def iou(self) -> F64:
        return self._correct_share_of(
            self.matrix.sum(axis=1) + self.matrix.sum(axis=0) - self.matrix.diagonal()
        )

    @property
    def class_average(self) -> float:
        return float(np.nanmean(self.accuracy)) if self.matrix.any() else 0.0

    @property
    def miou(self) -> float:
        return float(np.nanmean(self.iou)) if self.matrix.any() else 0.0

    def _correct_share_of(self, totals: I64) -> F64:
        return np.where(self.matrix.any(axis=1), 100 * self.matrix.diagonal() / np.maximum(totals, 1), np.nan)
