"""Follows a folder that a camera uploads its pictures to."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import Pixels
from textond.pipeline.media.images import IMAGE_SUFFIXES, read_pixels, walk
from textond.pipeline.media.inputs import is_thumbnail
from textond.pipeline.sources.pace import Pace

log = logging.getLogger("textond")

_POLL_SECONDS = 0.3  # not a whole second, or each look could meet the same camera in mid-write
_FILES_PER_SECOND = 2000  # a large archive is listed less often
_CLOCK_STEP = 2 * 3600  # seconds that a camera's clock may go back, as at the end of summer time
_MOST_TRIES = 3  # pictures read in one look


class _Version(NamedTuple):
    """Identifies a picture wherever it is moved."""

    modified: float
    size: int


class FolderWatch:
    """Finds the pictures that arrive in a folder. At first, any up to `max_age` seconds old counts."""

    def __init__(self, folder: Path, max_age: float) -> None:
        self._folder = folder
        self._present = self._list()
        self._handled = {version for version in self._present if time.time() - version.modified > max_age}
        self._latest = min(time.time(), max((version.modified for version in self._handled), default=0))
        self._incomplete: set[_Version] = set()

    @property
    def poll_seconds(self) -> float:
        """How long to wait between looks."""
        return max(_POLL_SECONDS, len(self._present) / _FILES_PER_SECOND)

    def newest(self) -> Pixels | None:
        """The newest complete picture that has arrived since the last one, if there is any."""
        before, self._present = self._present, self._list()
        # A listing can miss a file that is being moved, so one absence is not enough to forget it.
        self._handled &= before.keys() | self._present.keys()
        self._incomplete &= self._present.keys()
        # New means unseen, not late-dated: the camera's clock may be wrong.
        arrived = sorted(self._present.keys() - self._handled, reverse=True)
        for index, version in enumerate(arrived[:_MOST_TRIES]):
            if version.modified < self._latest - _CLOCK_STEP:
                log.warning("%s is hours older than an earlier picture; not sent", self._present[version])
                self._handled.update(arrived[index:])
                break
            if (picture := self._read(version)) is not None:
                self._handled.update(arrived[index:])
                self._latest = min(time.time(), version.modified)
                return picture
        return None

    def _read(self, version: _Version) -> Pixels | None:
        try:
            return read_pixels(self._present[version])
        except InputError as error:
            if version in self._incomplete:  # it has not grown since the last look, so it is damaged
                log.warning("%s", error)
                self._handled.add(version)
            self._incomplete.add(version)
            return None

    def _list(self) -> dict[_Version, Path]:
        found = {}
        for path in walk(self._folder, on_error=lambda error: log.warning("%s", error)):
            if path.suffix.lower() in IMAGE_SUFFIXES and not is_thumbnail(path.relative_to(self._folder)):
                with suppress(OSError):  # removed since it was listed
                    status = path.stat()
                    found[_Version(status.st_mtime, status.st_size)] = path
        return found


def arriving_frames(folder: Path, fps: float | None, max_age: float) -> Iterator[Pixels]:
    """The newest picture in a folder, each time there is a new one."""
    watch, pace = FolderWatch(folder, max_age), Pace(fps)
    while True:
        pace.wait()
        while (picture := watch.newest()) is None:
            time.sleep(watch.poll_seconds)
        yield picture
        time.sleep(watch.poll_seconds)
