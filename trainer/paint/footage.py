"""The footage: every file for the finder, evenly spread points for the timeline, varied frames to paint."""

import hashlib
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.frame import resize_picture, working_shape
from textond.pipeline.media.capture_time import capture_time
from textond.pipeline.media.depth import Levels, Pixels, fit_levels, spread_of
from textond.pipeline.media.footage import Moment, list_moments
from textond.pipeline.media.images import read_pixels
from textond.pipeline.media.inputs import Input, list_inputs
from textond.trainer.datasets import mask_files
from textond.trainer.datasets.findings import some
from textond.trainer.datasets.likeness import thumbnail
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.project import MOST_FRAMES, Project

DROPPED, COLLECTED = "footage/dropped", "footage/camera"  # in the project
_POINTS = 160
_MOST_GROUPS = 6
_OFFERED, _FEWEST_OFFERED = 8, 3  # frames
_OFFER_AFTER = 8.0  # seconds of reading; slow footage is judged by the points that have been read by then
_SAME_PICTURE = 10  # grey levels, in every pixel of a thumbnail
_OFFER_AGAIN = 7  # a live camera's new frames must outnumber its old ones this many times


class UnknownFrame(InputError):
    """Neither the project nor the footage has that frame."""


@dataclass(frozen=True)
class TimelinePoint:
    """A moment of the footage. It keeps its id if it becomes one of the project's frames."""

    id: str
    moment: Moment
    caption: str
    time: float | None  # seconds into its video, or since 1970
    is_thinned: bool = True  # whether frames between it and the next point were passed over
    arrived: int = 0  # when its file was written or moved here, in nanoseconds


def frame_id(name: str, identity: str) -> str:
    """A name that is safe in paths and addresses, and still tells where a frame came from."""
    digest = hashlib.sha256(os.fsencode(identity)).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[-60:]}-{digest}"


def caption_of(path: Path) -> str:
    """A file's name, as valid text."""
    return os.fsencode(path.name).decode(errors="replace")


def point_at(moment: Moment) -> TimelinePoint:
    """A file that is written again, as a camera's latest.jpg is, gives another id."""
    path, seconds, status = moment.path, moment.seconds, moment.path.stat()
    identity = f"{path} {status.st_size} {status.st_mtime_ns} {seconds}"
    if seconds is not None:
        minutes, tenths = divmod(round(10 * seconds), 600)
        clock = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
        caption = f"{clock}:{tenths / 10:04.1f} · {caption_of(path)}"
        return TimelinePoint(frame_id(f"{path.stem}-{seconds:.0f}s", identity), moment, caption, seconds)
    if not (taken := capture_time(path)):
        return TimelinePoint(frame_id(path.stem, identity), moment, caption_of(path), None)
    parsed = datetime.fromisoformat(taken)
    stamp = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    return TimelinePoint(frame_id(path.stem, identity), moment, taken[:19].replace("T", " "), stamp)


def coarse_to_fine(count: int) -> list[int]:
    """The numbers under `count`, in an order whose every beginning is spread over all of them."""
    return sorted(range(count), key=lambda index: f"{index:032b}"[::-1])


class Footage:
    """Reads in the background, and gives the picture of any frame or point by its id."""

    def __init__(self, project: Project, changes: Changes, working_size: int) -> None:
        self._project, self._changes, self._working_size = project, changes, working_size
        self.files: list[Input] = []
        self.points: list[TimelinePoint] = []  # in the timeline's order; only those that have been read
        self.to_read = 0
        self._known: dict[str, TimelinePoint] = {}
        self._small: dict[str, U8] = {}
        self._thumbnails: dict[str, U8] = {}
        self._asked, self._surveyed = 1, 0

    @property
    def is_reading(self) -> bool:
        """Whether `points` will change."""
        return self._asked != self._surveyed

    def paths(self) -> list[Path]:
        """The files and folders that are there now: those that were named, then the project's own."""
        own = [self._project.folder / name for name in (DROPPED, COLLECTED)]
        return [path for path in [*map(Path, self._project.manifest.footage), *own] if path.exists()]

    def look_again(self) -> None:
        """Ask for a new survey, as there are new files."""
        self._asked += 1
        self._changes.announce()

    def caption(self, frame: str) -> str:
        """What the page calls a frame or point."""
        return self._project.manifest.frames.get(frame) or self._point(frame).caption

    def pixels(self, frame: str) -> Pixels:
        """A frame or point, as the project stores it."""
        return self._project.pixels(
            frame if frame in self._project.manifest.frames else self._point(frame).moment
        )

    def small(self, frame: str) -> U8:
        """The same as 8-bit BGR at working size, which stays in memory."""
        if (bgr := self._small.get(frame)) is None:
            bgr = self._project.shown(self.pixels(frame))
            shape = working_shape(bgr.shape[0], bgr.shape[1], self._working_size)
            self._small[frame] = bgr = resize_picture(bgr, *shape)
        return bgr

    def thumbnail(self, frame: str) -> U8:
        """A few pixels, to tell how alike frames are."""
        if frame not in self._thumbnails:
            self._thumbnails[frame] = thumbnail(self.small(frame))
        return self._thumbnails[frame]

    def is_in_project(self, point: str) -> bool:
        """Whether a point is one of the project's frames, or looks the same as one."""
        frames = [frame for frame in self._project.manifest.frames if frame in self._small]
        return any(
            cv2.norm(self.thumbnail(point), self.thumbnail(frame), cv2.NORM_INF) < _SAME_PICTURE
            for frame in frames
        )

    def keep(self, frame: str | TimelinePoint) -> None:
        """Make a point one of the project's frames."""
        if isinstance(frame, TimelinePoint):
            self._known[frame.id], frame = frame, frame.id
        if frame not in self._project.manifest.frames:
            self._project.add_frame(frame, self.caption(frame), self.pixels(frame))

    def survey(self) -> bool:
        """List and read the footage, if that has been asked for. A step for `Changes.keep_up`."""
        if not self.is_reading:
            return False
        asked, errors = self._asked, list[str]()
        try:
            self._survey(errors)
        except (InputError, OSError) as error:
            errors.append(str(error))
        finally:
            self._surveyed = asked
            self._changes.report("files", f"Left out of the footage: {some(errors, 3)}" if errors else None)
            self._changes.announce()
        return True

    def _survey(self, errors: list[str]) -> None:
        groups = _group(self.paths())
        listed = {name: self._list(paths, errors) for name, paths in groups.items()}
        self.files = [file for files in listed.values() for file in files]
        spread = {name: _spread(files, _POINTS // len(groups), errors) for name, files in listed.items()}
        points = [point for own in spread.values() for point in own]
        if all(point.moment.seconds is None and point.time for point in points):
            points.sort(key=lambda point: point.time or 0)
        if not self._project.manifest.frames and (levels := _levels(points)) != self._project.manifest.levels:
            self._project.update(levels=levels)
        self._known |= {point.id: point for point in points}
        self.to_read, started, has_offered = len(points), time.monotonic(), False
        for count, index in enumerate(coarse_to_fine(len(points)), 1):
            if self._changes.closed:
                return
            if points[index].id in self._small:
                continue
            try:
                self.small(points[index].id)
            except InputError as error:
                errors.append(str(error))
                continue
            if not self._project.manifest.frames:
                self.keep(points[index])
            if count % 8 == 0:
                self._show(points)
            if not has_offered and count > 2 * _OFFERED and time.monotonic() - started > _OFFER_AFTER:
                has_offered = True
                self._offer(spread)
        self._show(points)
        self._offer(spread)
        wanted = {*self._project.manifest.frames, *(point.id for point in points)}
        for frame in set(self._small) - wanted:
            del self._small[frame]

    def _list(self, paths: Sequence[Path], errors: list[str]) -> list[Input]:
        folder = self._project.folder
        without = None if paths[0].is_relative_to(folder) else folder  # a project may lie among its footage
        files = list_inputs(
            paths, lambda error: errors.append(f"{error.filename}: {error.strerror}"), without
        )
        # Telling masks from pictures takes seconds in a large archive, which is mostly of JPEGs or videos.
        is_plain = all(file.is_video or file.path.suffix.lower() in (".jpg", ".jpeg") for file in files)
        masks = set() if is_plain else mask_files(paths)
        if not files and without:
            errors.append(f"{paths[0]}: it holds no pictures or videos")
        return [file for file in files if file.path not in masks]

    def _show(self, points: Sequence[TimelinePoint]) -> None:
        self.points = [point for point in points if point.id in self._small]
        self._changes.announce()

    def _offer(self, groups: dict[str, list[TimelinePoint]]) -> None:
        """Add varied frames from the files that have come since each group's last offer."""
        for name, points in groups.items():
            since = self._project.manifest.offered.get(name, 0)
            new = [point for point in points if point.arrived > since]
            is_collecting = name == str(self._project.folder / COLLECTED) and self._surveyed
            read = [point for point in new if point.id in self._small]
            if not read or (is_collecting and len(new) < _OFFER_AGAIN * (len(points) - len(new))):
                continue
            from textond.trainer.learning.footage import most_varied  # slow, so not before the first frame

            count = max(_FEWEST_OFFERED, _OFFERED * len(new) // len(points) // len(groups))
            thumbnails = [self.thumbnail(point.id) for point in read]
            for index in most_varied(thumbnails, count):
                has_room = len(self._project.manifest.frames) < MOST_FRAMES
                if has_room and not self.is_in_project(read[index].id):
                    self.keep(read[index])
            newest = max(point.arrived for point in new)
            self._project.update(offered=self._project.manifest.offered | {name: newest})

    def _point(self, frame: str) -> TimelinePoint:
        if frame not in self._known and not self._surveyed:  # a page from before a restart will try again
            raise BlockingIOError("the footage is still being read")
        if frame not in self._known:
            raise UnknownFrame("that frame is no longer in the project")
        return self._known[frame]


def _group(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """Each gets as many points, so that a few doubtful pictures are not lost beside hours of video."""
    if len(paths) <= _MOST_GROUPS:
        return {str(path): [path] for path in paths}
    *others, newest = paths
    return {str(others[0]): others, str(newest): [newest]}


def _levels(points: Sequence[TimelinePoint]) -> Levels | None:
    """How to show the footage, if it begins with a deep picture."""
    spreads = []
    for index in coarse_to_fine(len(points))[:_OFFERED]:
        moment = points[index].moment
        with suppress(InputError):  # reading it for the timeline says what is wrong
            if moment.seconds is not None or (pixels := read_pixels(moment.path)).dtype == np.uint8:
                break
            spreads.append(spread_of(pixels))
    return fit_levels(spreads) if spreads else None


def _spread(files: Sequence[Input], count: int, errors: list[str]) -> list[TimelinePoint]:
    points = []
    for moment in list_moments([file.path for file in files], count, errors.append):
        try:
            point = point_at(moment)
            is_thinned = moment.seconds is not None or len(files) > count
            points.append(replace(point, is_thinned=is_thinned, arrived=moment.path.stat().st_ctime_ns))
        except OSError as error:
            errors.append(f"{moment.path}: {error.strerror}")
    return points
