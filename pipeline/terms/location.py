"""The location potential (TextonBoost, eq. 7): where in the picture each class usually is."""

from functools import lru_cache, partial

from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Location
from textond.pipeline.scores import pad_classes, resized
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Evidence, Update


class LocationScorer:
    """Stretches the table over the grid, once for each size of grid."""

    def __init__(self, location: Location) -> None:
        self._on_grid = lru_cache(maxsize=4)(partial(resized, pad_classes(location.table)))

    def score(self, frame: Frame, watch: Stopwatch, update: Update | None = None) -> Evidence:
        scores = self._on_grid(frame.rows, frame.columns, False)
        watch.lap("location")
        return Evidence(scores)
