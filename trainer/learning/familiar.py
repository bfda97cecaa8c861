"""Calibrates the score that says when a frame is unlike the training pictures."""

import numpy as np

from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Familiar
from textond.pipeline.novelty import statistics
from textond.trainer.learning.pictures import Picture

# For each of model.STATISTICS, the factor by which ordinary changes of light and subject move it.
_ORDINARY_CHANGE = np.array([1.5, 1.5, 1.5, 2.0, 1.3, 1.15])
# A new object, such as a red car on bare asphalt, adds contrast, detail, colour and shadow, which
# faults take away. So the range reaches further on that side, by these factors.
_WITH_OBJECTS_ABOVE = np.array([1, 3, 2, 4, 1, 1])
_WITH_OBJECTS_BELOW = np.array([1, 1, 1, 1, 2, 1])
_TRIM = 0.01


def learn_familiar(pictures: list[Picture], delta: int) -> Familiar:
    measured = np.array([statistics(Frame(picture.bgr, delta)) for picture in pictures])
    # Among many pictures, a stray black or white one must not make every such frame familiar.
    low = np.quantile(measured, _TRIM, axis=0, method="lower")
    high = np.quantile(measured, 1 - _TRIM, axis=0, method="higher")
    # The fewer the pictures, the more of the true range they have missed.
    margin = np.log(_ORDINARY_CHANGE) + (high - low) / len(pictures)
    low, high = low - np.log(_WITH_OBJECTS_BELOW), high + np.log(_WITH_OBJECTS_ABOVE)
    return Familiar(
        low=low.astype(np.float32), high=high.astype(np.float32), margin=margin.astype(np.float32)
    )
