"""A project's folder. Every edit is on disk before it is acknowledged, and replaces one file atomically."""

import threading
import zlib
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.errors import InputError
from textond.pipeline.host.atomic import replacing
from textond.pipeline.media.depth import Pixels, check_depth, to_8_bits
from textond.pipeline.media.footage import Moment
from textond.pipeline.media.images import open_image, read_pixels
from textond.trainer.datasets.files import File
from textond.trainer.datasets.formats import painted
from textond.trainer.datasets.formats.painted import Manifest, Setup
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.strokes import Stroke

MOST_FRAMES = 600  # each takes about 2 MB of memory
LONGEST_SIDE = 2048  # of a stored frame: the largest working size that a model can have
_UNDO_STEPS = 500
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 96, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


class Outdated(InputError):
    """An edit was based on something that has changed since, as in another tab."""


class MaskSummary(NamedTuple):
    """What is kept in memory of a frame's strokes."""

    checksum: int
    values: frozenset[int]


class _Edit(NamedTuple):
    frame: str | None  # where to look, to see it
    write: Callable[[Any], None]
    before: object
    after: object


def encode_picture(bgr: U8) -> bytes:
    """A frame as the project stores it."""
    return cv2.imencode(".jpg", bgr, _JPEG)[1].tobytes()


def save(path: Path, data: bytes) -> None:
    """Write a file whole or not at all, and its folder if need be."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(data)


class Project:
    """Threads may share one. `manifest` and `masks` are replaced, never changed, so reading needs no lock."""

    def __init__(self, folder: Path, changes: Changes) -> None:
        """A folder without a manifest is an empty project, which the first edit writes."""
        self.folder, self._changes, self._lock = folder, changes, threading.RLock()
        self._done, self._undone = deque[_Edit](maxlen=_UNDO_STEPS), deque[_Edit]()
        path = folder / painted.MANIFEST
        self.manifest = painted.read_manifest(File(str(path), path)) if path.exists() else Manifest()
        self.masks = {
            frame: _describe(png, frame) for frame in self.manifest.frames if (png := self._png(frame))
        }

    @property
    def setup(self) -> Setup:
        """The classes, zones and rules."""
        return self.manifest.setup

    @property
    def setup_tag(self) -> int:
        """Changes with the setup."""
        return zlib.crc32(self.setup.model_dump_json().encode())

    @property
    def history(self) -> dict[str, bool]:
        """Whether there is something to undo, and to redo."""
        return {"undo": bool(self._done), "redo": bool(self._undone)}

    def painted(self) -> dict[str, MaskSummary]:
        """The frames that have strokes of some class."""
        owned = {value for each in self.setup.classes for value in each.values}
        frames = self.manifest.frames
        return {frame: mask for frame, mask in self.masks.items() if frame in frames and mask.values & owned}

    def picture_path(self, frame: str) -> Path:
        """The file of one of the manifest's frames."""
        return self.folder / self.manifest.picture_name(frame)

    def pixels(self, source: str | Moment) -> Pixels:
        """One of the frames, or a moment of the footage, as it would be stored and as a model takes it."""
        moment = Moment(self.picture_path(source)) if isinstance(source, str) else source
        if self.manifest.is_deep and moment.seconds is None:
            check_depth(pixels := read_pixels(moment.path), self.manifest.levels)
            return pixels
        return moment.read(LONGEST_SIDE, self.manifest.levels)

    def shown(self, pixels: Pixels) -> U8:
        """Those pixels as 8-bit BGR."""
        return to_8_bits(pixels, self.manifest.levels)

    def values(self, frame: str) -> U8:
        """A frame's mask, at the size of its picture."""
        if png := self._png(frame):
            return painted.decode_values(png)
        with self.picture_path(frame).open("rb") as file:
            return np.full(open_image(file).size[::-1], NO_LABEL, np.uint8)

    def update(self, **keys: Any) -> None:
        """Change some of the manifest's keys, with no undo."""
        with self._lock:
            manifest = self.manifest.model_copy(update=keys)
            if (manifest.config, manifest.setup.camera) != (self.manifest.config, self.setup.camera):
                manifest = manifest.model_copy(update={"in_config": {}})  # that was another camera's table
            used = [value + 1 for each in manifest.setup.classes for value in each.values]
            manifest = manifest.model_copy(update={"next_value": max([manifest.next_value, *used])})
            save(self.folder / painted.MANIFEST, manifest.model_dump_json(indent=1).encode())
            self.manifest = manifest
            self._changes.announce()

    def store_frame(self, frame: str, pixels: Pixels, values: U8 | None = None) -> None:
        """Write a frame's files. It is part of the project once the manifest lists it."""
        data = (
            cv2.imencode(".tif", pixels)[1].tobytes()
            if self.manifest.is_deep
            else encode_picture(self.shown(pixels))
        )
        save(self.picture_path(frame), data)
        if values is not None:
            self._write_mask(frame, _encode(values))

    def add_frame(self, frame: str, caption: str, pixels: Pixels) -> None:
        """Keep a picture in the project, so that its strokes outlive the footage."""
        with self._lock:
            if frame in self.manifest.frames:
                return
            if len(self.manifest.frames) >= MOST_FRAMES:
                raise InputError(f"a project holds up to {MOST_FRAMES} frames; remove some first")
            self.store_frame(frame, pixels)
            self._list(frame, caption)

    def remove_frame(self, frame: str) -> None:
        """Take a frame out of the manifest. Its files stay, for undo."""
        with self._lock:
            if (caption := self.manifest.frames.get(frame)) is not None:
                self._do(frame, partial(self._list, frame), caption, None)

    def paint(self, frame: str, stroke: Stroke) -> None:
        """Add a stroke to what is on disk, so that those of several tabs all count."""
        with self._lock:
            if stroke.value != NO_LABEL and painted.class_ids(self.setup.classes)[stroke.value] == NO_LABEL:
                raise Outdated("the class of that stroke has been deleted")
            before = self.values(frame)
            stroke.draw(after := before.copy())
            if not np.array_equal(before, after):
                self._do(frame, partial(self._write_mask, frame), self._png(frame), _encode(after))

    def edit_setup(self, setup: Setup, based_on: int) -> None:
        """Replace the setup whose tag was `based_on`."""
        with self._lock:
            if based_on != self.setup_tag:
                raise Outdated("the project was changed elsewhere meanwhile; look again, and repeat the edit")
            if setup != self.setup:
                self._do(None, lambda value: self.update(setup=value), self.setup, setup)

    def undo(self) -> str | None:
        """Take back the last edit. Returns its frame, if it has one."""
        return self._reverse(self._done, self._undone)

    def redo(self) -> str | None:
        """Repeat the last edit that was taken back. Returns its frame, if it has one."""
        return self._reverse(self._undone, self._done)

    def _reverse(self, source: deque[_Edit], target: deque[_Edit]) -> str | None:
        with self._lock:
            if not source:
                return None
            frame, write, before, after = source[-1]
            write(before)
            source.pop()
            target.append(_Edit(frame, write, after, before))
            self._changes.announce()
            return frame

    def _do(self, frame: str | None, write: Callable[[Any], None], before: object, after: object) -> None:
        write(after)
        self._done.append(_Edit(frame, write, before, after))
        self._undone.clear()
        self._changes.announce()

    def _list(self, frame: str, caption: str | None) -> None:
        others = {key: text for key, text in self.manifest.frames.items() if key != frame}
        if caption is not None and (png := self._png(frame)):  # from before it was removed
            self.masks = self.masks | {frame: _describe(png, frame)}
        self.update(frames=others if caption is None else others | {frame: caption})

    def _png(self, frame: str) -> bytes | None:
        path = self.folder / painted.mask_name(frame)
        return path.read_bytes() if path.exists() else None

    def _write_mask(self, frame: str, png: bytes | None) -> None:
        path = self.folder / painted.mask_name(frame)
        if png is None:
            path.unlink(missing_ok=True)
            self.masks = {key: mask for key, mask in self.masks.items() if key != frame}
        else:
            save(path, png)
            self.masks = self.masks | {frame: _describe(png, frame)}


def _encode(values: U8) -> bytes:
    return cv2.imencode(".png", values)[1].tobytes()


def _describe(png: bytes, frame: str) -> MaskSummary:
    try:
        counts = cv2.calcHist([painted.decode_values(png)], [0], None, [256], [0, 256])
    except InputError as error:
        raise InputError(f"{painted.mask_name(frame)}: {error}; restore that file, or delete it") from None
    return MaskSummary(zlib.crc32(png), frozenset(np.flatnonzero(counts).tolist()))
