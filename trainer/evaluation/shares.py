"""How far each picture's shares were off, and whether the flag and the margin said so."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, Self

from textond.pipeline.arrays import F64, I64
from textond.pipeline.result import Segmentation
from textond.trainer.evaluation.scores import GOOD_UP_TO, WRONG_ABOVE, Scores, share_error, shares


@dataclass(frozen=True)
class PictureScore:
    """One picture's figures, in percent or points of its labelled pixels."""

    name: str
    accuracy: float
    share_error: float
    true_shares: F64  # of each class
    predicted_shares: F64
    margin: float
    unfamiliar: bool
    reason: str  # empty unless it is unfamiliar

    @classmethod
    def of(cls, name: str, matrix: I64, result: Segmentation) -> Self:
        """From the picture's confusion matrix and the model's result."""
        figures = Scores(matrix).global_accuracy, share_error(matrix), *shares(matrix), 100 * result.margin
        return cls(name, *figures, bool(result.unfamiliar), result.reason if result.unfamiliar else "")

    @property
    def worst_class(self) -> int:
        """The class whose share is furthest off."""
        return int(abs(self.predicted_shares - self.true_shares).round(6).argmax())

    def summary(self, classes: Sequence[str]) -> dict[str, Any]:
        """The figures as plain values, with the shares of each class that has any."""
        pairs = zip(classes, self.true_shares.tolist(), self.predicted_shares.tolist(), strict=True)
        return {
            "name": self.name,
            "share_error": self.share_error,
            "worst_class": classes[self.worst_class] if self.share_error else None,
            "margin": self.margin,
            "unfamiliar": self.unfamiliar,
            "reason": self.reason,
            "accuracy": self.accuracy,
            "shares": {name: {"true": true, "predicted": said} for name, true, said in pairs if true or said},
        }


def share_error_summary(pictures: Sequence[PictureScore]) -> dict[str, float]:
    """Over all the pictures, withheld ones too."""
    errors = [picture.share_error for picture in pictures]
    return {"mean": fmean(errors), "median": median(errors), "worst": max(errors)}


def flag_record(pictures: Sequence[PictureScore]) -> dict[str, Any]:
    """Counts of pictures by how right they were and whether they were believed, and the margin's record."""
    believed = [picture for picture in pictures if not picture.unfamiliar]
    good = [picture for picture in pictures if picture.share_error <= GOOD_UP_TO]
    return {
        "believed": len(believed),
        "withheld": len(pictures) - len(believed),
        "wrong": sum(picture.share_error > WRONG_ABOVE for picture in pictures),
        "good": len(good),
        "wrong_believed": sum(picture.share_error > WRONG_ABOVE for picture in believed),
        "good_withheld": sum(picture.unfamiliar for picture in good),
        "believed_within_margin": sum(picture.share_error <= picture.margin for picture in believed),
        "believed_mean_margin": fmean(picture.margin for picture in believed) if believed else None,
    }
