"""The range of light in the training pictures, outside which a frame is unfamiliar."""

from collections.abc import Sequence

import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import STATISTICS, Familiar
from textond.pipeline.trust.palette import palette
from textond.pipeline.trust.statistics import statistics
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, evenly

# For each of the STATISTICS, the factor by which ordinary changes of light and subject move it.
_ORDINARY_CHANGE = np.array([1.5, 1.5, 1.5, 2.0, 1.3])
# A new object, such as a white car on bare asphalt, adds contrast, detail, colour and shadow, which faults
# take away, and it makes the camera change its exposure. So the range reaches further, by these factors.
_WITH_OBJECTS_ABOVE = np.array([1.4, 3, 2, 4, 1])
_WITH_OBJECTS_BELOW = np.array([1.4, 1, 1, 1, 2])
_LEFT_WITH_OBJECTS = [STATISTICS.index(name) for name in ("contrast", "detail", "colourfulness")]
_TRIM = 0.01
_MOST_FRAMES, _MOST_PALETTES = 1000, 200
# A teacher knows things in any light, but nothing can be told from a blank picture or through a covered lens.
_BLANK = [STATISTICS.index(name) for name in ("contrast", "detail")]
_NEARLY_BLANK = np.log([5.0, 5.2])
_ANY = 20.0


def learn_familiar(pictures: Sequence[Picture], fixed_view: bool, options: Options) -> Familiar:
    """The range of the pictures' statistics, widened for what an ordinary day brings."""
    measured = np.array(
        [statistics(picture.frame(options.delta)) for picture in evenly(pictures, _MOST_FRAMES)]
    )
    # Among many pictures, a stray black or white one must not make every such frame familiar.
    low = np.quantile(measured, _TRIM, axis=0, method="lower")
    high = np.quantile(measured, 1 - _TRIM, axis=0, method="higher")
    # The fewer the pictures, the more of the true range they have missed.
    margin = np.log(_ORDINARY_CHANGE) + (high - low) / len(measured)
    if fixed_view:  # the objects may all leave, and the view then looks like its plainest part
        parts = np.array(
            [statistics(part) for picture in evenly(pictures, 16) for part in _parts(picture.frame(1))]
        )
        low[_LEFT_WITH_OBJECTS] = np.minimum(low, parts.min(axis=0))[_LEFT_WITH_OBJECTS]
        high[-1] = max(high[-1], parts[:, -1].max() - np.log(1.25))  # and their shadows leave with them
    low, high = low - np.log(_WITH_OBJECTS_BELOW), high + np.log(_WITH_OBJECTS_ABOVE)
    if options.teacher:
        least = np.min([*measured[:, _BLANK], _NEARLY_BLANK], axis=0)
        low, high, margin = np.full(len(low), -_ANY), np.full(len(low), _ANY), np.log(_ORDINARY_CHANGE)
        low[_BLANK] = least
    return Familiar(
        low=low.astype(np.float32), high=high.astype(np.float32), margin=margin.astype(np.float32)
    )


def learn_palettes(pictures: Sequence[Picture], options: Options) -> U8 | None:
    """The palettes that a frame's distance is measured from. With many views, any frame is near one."""
    if options.scenes == "many":
        return None
    return np.array([palette(picture.frame(1)) for picture in evenly(pictures, _MOST_PALETTES)])


def _parts(frame: Frame) -> list[Frame]:
    rows = np.array_split(frame.bgr, min(2, len(frame.bgr)))
    return [Frame(part, 1) for row in rows for part in np.array_split(row, min(3, row.shape[1]), axis=1)]
