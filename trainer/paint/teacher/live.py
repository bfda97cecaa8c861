"""Keeps the prediction up with the strokes: first the heads, then the frames, then the timeline."""

import time
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.frame import Frame
from textond.trainer.datasets.formats.painted import PaintedClass
from textond.trainer.datasets.likeness import NEAR_DUPLICATE, distance_to_nearest, fingerprints
from textond.trainer.learning.options import Options
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.footage import Footage, coarse_to_fine
from textond.trainer.paint.labelling import FrameLabelling
from textond.trainer.paint.project import MaskSummary, Project

# These load numba, SciPy and ONNX Runtime, so the threads import them while the first frame is on the screen.
if TYPE_CHECKING:
    from textond.pipeline.model.schema import Heads
    from textond.trainer.paint.teacher.fitting import HeadFitter
    from textond.trainer.paint.teacher.tokens import Basis, TokenCache

TeacherStatus = Literal["starting", "failed", "waiting", "learning", "ready"]
_TOPIC = "The prediction is off"
_NEIGHBOURS = 0.04  # of the timeline, to each side of a point
_NEWS_EVERY = 0.4  # seconds, while frames are labelled in the background
_HEAD_START = 0.2  # seconds for the page to fetch the frame on its screen, before the others are labelled


class _Strokes(NamedTuple):
    masks: dict[str, MaskSummary]
    classes: list[PaintedClass]  # those that have strokes

    @property
    def key(self) -> object:
        return self.masks, [each.values for each in self.classes]


class _Fit(NamedTuple):
    strokes: object
    basis: "Basis | None" = None
    heads: "Heads | None" = None
    values: U8 = np.empty(0, np.uint8)
    generation: int = 0


class LiveTeacher:
    """One thread runs the backbone ahead of need. Another fits the heads, and labels with them."""

    def __init__(self, project: Project, footage: Footage, changes: Changes, options: Options) -> None:
        self._project, self._footage, self._changes, self._options = project, footage, changes, options
        self._cache: TokenCache | None = None
        self._fitter: HeadFitter | None = None
        self._failure: InputError | None = None
        self._fit, self._announced = _Fit(None), 0.0
        self._has_imported = self._is_warm = self._is_showing = False
        self._unreadable: set[str] = set()
        self._looked_at: list[str] = []
        self.labellings: dict[str, FrameLabelling] = {}

    def start(self) -> None:
        """Start both threads."""
        self._changes.keep_up(_TOPIC, self._read_ahead)
        self._changes.keep_up("Learning failed", self._learn)

    @property
    def generation(self) -> int:
        """Counts the fits. It is 0 while there is no prediction."""
        return self._fit.generation if self._fit.heads else 0

    @property
    def status(self) -> TeacherStatus:
        """It is "waiting" until two classes have strokes."""
        if self._failure:
            return "failed"
        if not self._cache:
            return "starting"
        if self._fit.strokes != self._strokes().key:
            return "learning"
        return "ready" if self._fit.heads else "waiting"

    @property
    def backlog(self) -> int:
        """How many painted frames the backbone has still to see."""
        basis = self._cache and self._cache.basis
        return len(self._strokes().masks.keys() - set(basis.tokens if basis else ()))

    def look_at(self, frame: str) -> None:
        """Put a frame first in the queue, as it is about to be painted."""
        self._looked_at = [frame]
        self._changes.announce()

    def labelling(self, frame: str) -> FrameLabelling | None:
        """What the latest heads say of a frame or point."""
        fit, known = self._fit, self.labellings.get(frame)
        if not (fit.heads and fit.basis and self._cache):
            return None
        from textond.trainer.paint.teacher.fitting import label

        if known is None or known.generation < fit.generation:
            prepared = self._frame(frame)
            known = label(fit.heads, fit.values, self._cache.tokens(fit.basis, frame, prepared), prepared)
            self.labellings[frame] = known = known._replace(generation=fit.generation)
        return known

    def least_sure(self, count: int) -> list[str]:
        """The points with the most doubt that are not frames yet, no two of them alike or close in time."""
        labellings, points = dict(self.labellings), [point.id for point in self._footage.points]
        is_left = np.array(
            [each in labellings and each not in self._project.manifest.frames for each in points]
        )
        if not is_left.any():
            return []
        doubt = np.array([labellings[each].margin if each in labellings else 0 for each in points])
        rows, chosen = fingerprints([self._footage.thumbnail(each) for each in points]), list[str]()
        while is_left.any() and len(chosen) < count:
            worst = int(np.where(is_left, doubt, -1).argmax())
            if not self._footage.is_in_project(points[worst]):
                chosen.append(points[worst])
            is_left &= distance_to_nearest(rows, rows[worst : worst + 1]) > NEAR_DUPLICATE
            is_left &= abs(np.arange(len(points)) - worst) > _NEIGHBOURS * len(points)
        return chosen

    def _strokes(self) -> _Strokes:
        masks = {
            frame: mask for frame, mask in self._project.painted().items() if frame not in self._unreadable
        }
        used = set[int]().union(*(mask.values for mask in masks.values()))
        return _Strokes(
            masks, [each for each in self._project.setup.classes if used.intersection(each.values)]
        )

    def _frame(self, frame: str) -> Frame:
        return Frame(self._footage.small(frame), self._options.delta)

    def _queue(self) -> list[str]:
        points = self._footage.points
        spread = [points[index].id for index in coarse_to_fine(len(points))]
        queue = [*self._looked_at, *self._project.painted(), *self._project.manifest.frames, *spread]
        return [frame for frame in dict.fromkeys(queue) if frame not in self._unreadable]

    def _read_ahead(self) -> bool:
        cache, queue = self._cache or self._load(), self._queue()
        if len(cache.basis.tokens if cache.basis else ()) > 2 * len(queue):
            cache.keep_only(queue)
            self.labellings = {frame: own for frame, own in dict(self.labellings).items() if frame in queue}
        if (self.status == "learning" or self._is_showing) and cache.basis and not self.backlog:
            queue = self._looked_at  # leave the cores to the stroke and to the browser
        for frame in queue:
            if cache.basis is None or frame not in cache.basis.tokens:
                try:
                    prepared = self._frame(frame)
                except InputError:  # the page hears why when it asks for the picture
                    self._unreadable.add(frame)
                    continue
                cache.add(frame, prepared)
                self._changes.announce()
                return True
        return False

    def _load(self) -> "TokenCache":
        from textond.trainer.paint.teacher.fitting import HeadFitter
        from textond.trainer.paint.teacher.tokens import TokenCache

        if not self._has_imported:  # the other thread waits for this: two that import at once can deadlock
            self._has_imported = True
            self._changes.announce()
        if self._failure:  # a download is not tried again at every stroke
            raise self._failure
        try:
            cache = TokenCache(self._options)
        except InputError as error:
            self._failure = error
            raise
        self._fitter, self._cache = (
            HeadFitter(self._options, self._footage.small, self._project.values),
            cache,
        )
        self._changes.announce()
        return cache

    def _learn(self) -> bool:
        cache, fitter, strokes, last = self._cache, self._fitter, self._strokes(), self._fit
        if not self._is_warm and self._has_imported:
            from textond.trainer.paint.teacher.fitting import warm_up

            self._is_warm = True
            warm_up(self._options)
            return True
        if not (cache and fitter):
            return False
        if (strokes.key, basis := cache.basis) == (last.strokes, last.basis):
            return self._label_next()
        heads = None
        if len(strokes.classes) > 1:
            if basis is None or not strokes.masks.keys() <= set(basis.tokens):
                return False
            heads = fitter.fit(strokes.masks, strokes.classes, lambda name: basis.tokens[name])
        values = np.array([each.values[0] for each in strokes.classes], np.uint8)
        self._is_showing = True
        self._fit = _Fit(strokes.key, basis, heads, values, last.generation + 1)
        if heads is None:
            self.labellings = {}
        self._changes.announce()
        self._changes.wait_for(lambda: self.status == "learning", _HEAD_START)
        self._is_showing = False
        self._changes.announce()
        return True

    def _label_next(self) -> bool:
        fit, labellings = self._fit, self.labellings
        if not (fit.heads and fit.basis):
            return False
        stale = [
            frame
            for frame in self._queue()
            if frame in fit.basis.tokens
            and (frame not in labellings or labellings[frame].generation < fit.generation)
        ]
        if stale:
            self.labelling(stale[0])
            if len(stale) == 1 or time.monotonic() > self._announced + _NEWS_EVERY:
                self._announced = time.monotonic()
                self._changes.announce()
        return bool(stale)
