"""The only code that changes an output folder's files, and the rule that it keeps.

A file is replaced or deleted only if we wrote it and it is still as we wrote it. Every output starts as
a draft, and its digest is in the journal before it gets its name, so a crash leaves no file unaccounted for.
"""

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import BinaryIO

from textond.pipeline.batch.journal import JOURNAL_FILE, Journal, claimed_names
from textond.pipeline.batch.records import (
    MAP_SUFFIX,
    OVERLAY_SUFFIX,
    PLOT_FILE,
    FrameRecord,
    Source,
    content_digest,
)
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import MAX_FILE_BYTES, decode_image, open_image

DRAFTS = ".textond-drafts"
_OUTPUT_NAME = re.compile(r"(.*?)(?: \(\d+\))?(\.overlay\.jpg|\.png|\.csv)", re.DOTALL)


class OutputFolder:
    """Gives drafts their names. Where somebody else's file is in the way, ours becomes "NAME (2)"."""

    def __init__(self, folder: Path, journal: Journal) -> None:
        self._folder, self._journal = folder, journal
        self.beside: dict[str, str] = {}  # the name that was used, for each that was in the way

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """Provides the folder for drafts, and clears it of those that were never finished."""
        (self._folder / DRAFTS).mkdir(exist_ok=True)
        try:
            yield
        finally:
            shutil.rmtree(self._folder / DRAFTS, ignore_errors=True)

    def is_complete(self, frame: FrameRecord, with_overlay: bool) -> bool:
        """Whether a frame's label map is as it was written, and its overlay is there if one is wanted."""
        labels = self._read(frame.labels)
        if labels is None or content_digest(labels) != frame.digest:
            return False
        return not with_overlay or bool(frame.overlay and (self._read(frame.overlay) or b"").strip(b"\0"))

    def keep_frames(self, frames: Iterable[tuple[Source, FrameRecord]]) -> None:
        """Name the drafts of some frames, and record the frames as finished."""
        moves, stale, named = [], [], []
        with self._journal.transaction():
            for source, frame in frames:
                labels, tinted = self._reserve(frame.labels, source.output(frame.number)), None
                moves.append((frame.labels, labels))
                wanted = source.output(frame.number, OVERLAY_SUFFIX)
                if frame.overlay:
                    moves.append((frame.overlay, tinted := self._reserve(frame.overlay, wanted)))
                else:  # an earlier overlay would show other labels
                    stale += [name for name in self._journal.written(wanted) if self._is_ours(name, wanted)]
                named.append((source, replace(frame, labels=labels, overlay=tinted)))
            self._journal.record(named)
        for name in stale:
            (self._folder / name).unlink()
        for draft, name in moves:
            self._move(draft, name)

    @contextmanager
    def writing(self, wanted: str) -> Iterator[BinaryIO]:
        """Yield a file that becomes one of the folder's own, such as the coverage table."""
        draft = f"{DRAFTS}/{wanted}"
        with (self._folder / draft).open("wb") as file:
            yield file
        with self._journal.transaction():
            name = self._reserve(draft, wanted, own_role(wanted))
        self._move(draft, name)

    def _reserve(self, draft: str, wanted: str, role: str | None = None) -> str:
        suffix = OVERLAY_SUFFIX if wanted.endswith(OVERLAY_SUFFIX) else Path(wanted).suffix
        names = (wanted if n == 1 else f"{wanted.removesuffix(suffix)} ({n}){suffix}" for n in count(1))
        role = role or wanted
        name = next(name for name in names if self._is_free(name) or self._is_ours(name, role))
        if name != wanted:
            self.beside[wanted] = name
        self._journal.note_written(role, name, content_digest((self._folder / draft).read_bytes()))
        return name

    def _move(self, draft: str, name: str) -> None:
        # Without waiting for the disk: after a power cut the digest differs, and the frame is done again.
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self._folder / draft, self._folder / name)

    def _is_free(self, name: str) -> bool:
        return not ((self._folder / name).exists() or (self._folder / name).is_symlink())

    def _is_ours(self, name: str, role: str) -> bool:
        digests = self._journal.written(role).get(name)
        if not digests or (self._folder / name).is_symlink() or (data := self._read(name)) is None:
            return False
        return content_digest(data) in digests or _is_wreck(data)

    def _read(self, name: str) -> bytes | None:
        path = self._folder / name
        with suppress(OSError):
            if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
                return path.read_bytes()
        return None


def own_role(name: str) -> str:
    """What the journal calls one of the folder's own files. No frame's file can have that role."""
    return "/" + name


def _is_wreck(data: bytes) -> bool:
    """Whether this is what a power cut leaves of a file: nothing, zeros, or a picture's first part."""
    if not data.strip(b"\0"):
        return True
    if not data.startswith((b"\x89PNG", b"\xff\xd8")):
        return False
    try:
        decode_image(data)
    except InputError:
        return True
    return False


class EarlierOutputs:
    """Recognises the results of this and other output folders, so that they are not labelled in turn."""

    def __init__(self) -> None:
        self._journals_above = cache(self._find_journals)

    def __contains__(self, path: Path) -> bool:
        for folder, names in self._journals_above(path.parent):
            if not (match := _OUTPUT_NAME.fullmatch(path.relative_to(folder).as_posix())):
                continue
            video, _, frame = match[1].rpartition("/")
            if (match[1], False) in names or (frame.isdecimal() and (video, True) in names):
                # A label map that was corrected is still no photograph, but one may have taken its name.
                return match[2] != MAP_SUFFIX or not _is_photograph(path)
            if match[1] + match[2] == PLOT_FILE:
                return True
        return False

    def _find_journals(self, folder: Path) -> list[tuple[Path, set[tuple[str, bool]]]]:
        above = self._journals_above(folder.parent) if folder != folder.parent else []
        return [(folder, claimed_names(folder)), *above] if (folder / JOURNAL_FILE).is_file() else above


def _is_photograph(path: Path) -> bool:
    with suppress(OSError, InputError), path.open("rb") as file:
        return open_image(file).mode != "P"
    return False
