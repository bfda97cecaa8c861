"""New footage for the project's own folder: files dropped on the page, and a live camera's frames."""

import asyncio
import filecmp
import itertools
import logging
import secrets
import time
from collections.abc import AsyncIterable
from datetime import datetime
from pathlib import Path

from textond.pipeline.errors import InputError
from textond.pipeline.frame import resize_picture
from textond.pipeline.host.atomic import replacing
from textond.pipeline.media.images import IMAGE_SUFFIXES, fitted_size, is_hidden
from textond.pipeline.media.inputs import is_video
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.footage import COLLECTED, DROPPED, Footage
from textond.trainer.paint.project import LONGEST_SIDE, encode_picture, save

# Seconds between a camera's frames. The first come quickly, to start with; later ones cover day and night.
_FIRST_INTERVAL, _GROWTH, _LAST_INTERVAL = 2.0, 1.05, 900.0
_MOST_COLLECTED = 5000
_LONGEST_NAME = 200  # bytes


async def receive_file(project: Path, name: str, chunks: AsyncIterable[bytes]) -> None:
    """Keep a dropped file under its own name, numbered if another file has that."""
    if (
        not name
        or name != Path(name).name
        or is_hidden(name)
        or "\0" in name
        or len(name.encode()) > _LONGEST_NAME
    ):
        raise InputError(f"{name!r} cannot be used as a file's name")
    wanted = project / DROPPED / name
    wanted.parent.mkdir(parents=True, exist_ok=True)
    draft = wanted.with_name(f".{secrets.token_hex(6)}{wanted.suffix}")
    try:
        with replacing(draft, durable=False) as file:
            async for chunk in chunks:
                file.write(chunk)
        await asyncio.to_thread(_adopt, draft, wanted)
    finally:
        draft.unlink(missing_ok=True)


def _adopt(draft: Path, wanted: Path) -> None:
    if draft.suffix.lower() not in IMAGE_SUFFIXES and not is_video(draft):
        raise InputError(f"{wanted.name} is neither a picture nor a video")
    for path in itertools.chain(
        [wanted], (wanted.with_stem(f"{wanted.stem}-{n}") for n in itertools.count(2))
    ):
        if not path.exists():
            draft.rename(path)
            return
        if filecmp.cmp(draft, path, shallow=False):
            return


def collect_frames(address: str, project: Path, footage: Footage, changes: Changes) -> None:
    """Save a camera's frames, ever more rarely, until the app closes. Its address is never stored."""
    from textond.pipeline.sources.addresses import with_login
    from textond.pipeline.sources.live import live_frames

    folder, due = project / COLLECTED, 0.0
    count = len(list(folder.glob("*.jpg")))
    log, relay = logging.getLogger("textond"), _CameraProblems(changes)
    log.addHandler(relay)
    try:
        for bgr in live_frames(with_login(address, None, None), 1 / _FIRST_INTERVAL):
            if changes.closed:
                return
            if count >= _MOST_COLLECTED:
                raise InputError(f"{folder} has {_MOST_COLLECTED:,} frames, and no more are collected")
            changes.report("camera", None)
            if time.monotonic() >= due:
                shape = fitted_size(bgr.shape[1], bgr.shape[0], LONGEST_SIDE)[::-1]
                save(
                    folder / f"{datetime.now():%Y-%m-%d_%H%M%S}.jpg",
                    encode_picture(resize_picture(bgr, *shape)),
                )
                due = time.monotonic() + min(0.9 * _FIRST_INTERVAL * _GROWTH**count, _LAST_INTERVAL)
                count += 1
                footage.look_again()
    except (InputError, OSError) as error:
        changes.report("camera", f"Camera: {error}")
    finally:
        log.removeHandler(relay)


class _CameraProblems(logging.Handler):
    """The reader tries again for ever, and only logs why. This puts that on the page."""

    def __init__(self, changes: Changes) -> None:
        super().__init__(logging.WARNING)
        self._changes = changes

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "kind"):
            self._changes.report("camera", f"Camera: {record.getMessage()}")
