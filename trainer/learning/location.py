"""The location table (TextonBoost, eq. 7)."""

import numpy as np

from textond.pipeline.frame import resize_labels
from textond.pipeline.model.schema import Location
from textond.trainer.learning.job import Job

SIDE = 16  # of the table
_FINE = 4  # samples along each side of an entry
_PRIOR = 1.0  # the paper's alpha, in pictures


class LocationLearner:
    kind = "location"

    def __init__(self, job: Job) -> None:
        self._job = job

    def learn(self, share: float) -> Location:
        """The table before its power w, which is the term's weight."""
        counts = np.zeros((SIDE, SIDE, 256), np.float32)
        rows, columns = np.indices((SIDE * _FINE, SIDE * _FINE)) // _FINE
        for picture in self._job.augmenter.pictures:
            labels = resize_labels(picture.labels, SIDE * _FINE, SIDE * _FINE)
            np.add.at(counts, (rows, columns, labels), np.float32(_FINE**-2))
        counts = counts[..., : self._job.classes]
        table = np.log((counts + _PRIOR) / (counts.sum(axis=2, keepdims=True) + _PRIOR))
        return Location(weight=1.0, table=table.astype(np.float32))
