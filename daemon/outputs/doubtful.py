"""Keeping a bounded, varied set of each camera's unfamiliar frames on disk, to be labelled later."""

import re
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from textond.daemon.cameras.file_names import camera_stem, time_stem
from textond.daemon.cameras.latest import LabelledFrame
from textond.daemon.cameras.state import UNFAMILIAR
from textond.daemon.logs import log
from textond.daemon.state_folder import state_folder
from textond.pipeline.arrays import F32, U8
from textond.pipeline.errors import InputError
from textond.pipeline.host.atomic import replacing

_OFFER_EVERY = 10.0  # seconds between a camera's candidates
_MOST_WAITING = 16
_CPU_SHARE = 0.05
_READ_SIDE, _LOOK_SIZE = 128, (16, 12)
_ALIKE = 0.02  # root mean square, of looks from 0 to 1: above sensor noise, below a change of light
_OURS = re.compile(r"\d{8}-\d{6}-model-[0-9a-f]{12}\.(jpg|png|tiff)")  # no other file is ever removed


class DoubtfulFrames:
    """The main loop offers frames. A thread of its own decodes and writes them, and rests in between."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "textond-doubtful")
        self._closing = threading.Event()
        self._waiting: list[Future[None]] = []
        self._next_offer: dict[str, float] = {}
        self._albums: dict[str, Album] = {}

    def offer(self, frame: LabelledFrame, most_cameras: int) -> None:
        """Consider a frame, if it is unfamiliar and its camera's config asks for that. Never waits."""
        camera = frame.header.camera
        if frame.status != UNFAMILIAR or not frame.plan.camera.keep_doubtful:
            return
        if frame.time < self._next_offer.get(camera, frame.time):
            return
        self._waiting = [job for job in self._waiting if not job.done()]
        if len(self._waiting) < _MOST_WAITING:
            self._next_offer[camera] = frame.time + _OFFER_EVERY
            self._waiting.append(self._thread.submit(self._consider, frame, most_cameras))

    def forget(self, camera: str) -> None:
        """Drop what is in memory about a camera that has gone. Its files stay."""
        self._next_offer.pop(camera, None)
        self._albums.pop(camera, None)

    def close(self) -> None:
        """Finish the frame in hand, and drop those that wait."""
        self._closing.set()
        self._thread.shutdown(cancel_futures=True)

    def _consider(self, frame: LabelledFrame, most_cameras: int) -> None:
        camera, started = frame.header.camera, time.thread_time()
        try:
            folder = _make_folder(camera, most_cameras)
            self._albums.setdefault(camera, Album(folder)).consider(frame)
        except Exception as error:  # the executor would swallow it
            log.warning(
                "cannot keep a doubtful frame of camera %r: %s", camera, error, extra={"kind": camera}
            )
        self._closing.wait(min((time.thread_time() - started) / _CPU_SHARE, _OFFER_EVERY))


def _make_folder(camera: str, most_cameras: int) -> Path:
    root = state_folder() / "doubtful"
    root.mkdir(0o770, parents=True, exist_ok=True)  # the pictures are not for every user of the host
    folder = root / camera_stem(camera)
    if not folder.exists() and len(list(root.iterdir())) >= most_cameras:
        raise InputError(f"{root} has folders for {most_cameras} cameras already (limits.cameras)")
    folder.mkdir(exist_ok=True)
    return folder


class Album:
    """One camera's folder. The files are its only record, so users may take or delete any of them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._looks: dict[Path, F32] = {}

    def consider(self, frame: LabelledFrame) -> None:
        """Write the frame if it makes the set more varied, and remove what is then over the limit."""
        from textond.daemon.cameras import pictures

        self._read_folder(frame)
        model, stem = frame.plan.model.id, f"{time_stem(frame.taken)}-model-{frame.plan.model.id}"
        new, look = self._folder / stem, _look(pictures.small_picture(frame, _READ_SIDE))
        looks = dict(self._looks)
        if all(path.stem != stem and _distance(look, other) > _ALIKE for path, other in looks.items()):
            looks[new] = look
        while len(looks) > frame.plan.camera.keep_doubtful:
            del looks[_least_needed(looks, model)]
        if new in looks:
            suffix, data = pictures.picture_file(frame, exact=False)
            with replacing(new.with_suffix(suffix)) as file:
                file.write(data)
            self._looks[new.with_suffix(suffix)] = looks[new.with_suffix(suffix)] = look
        for path in self._looks.keys() - looks.keys():
            path.unlink(missing_ok=True)

    def _read_folder(self, frame: LabelledFrame) -> None:
        from textond.pipeline.media.images import read_image

        known, self._looks = self._looks, {}
        for path in sorted(path for path in self._folder.iterdir() if _OURS.fullmatch(path.name)):
            with suppress(InputError):  # one that cannot be read is left alone
                if path not in known:
                    known[path] = _look(read_image(path, frame.plan.model.levels, longest_side=_READ_SIDE))
                self._looks[path] = known[path]


def _look(bgr: U8) -> F32:
    """A few colours that stand for a picture. The root keeps dark pictures apart."""
    import cv2

    return np.sqrt(cv2.resize(bgr, _LOOK_SIZE, interpolation=cv2.INTER_AREA).ravel() / 255).astype(np.float32)


def _distance(look: F32, other: F32) -> float:
    return float(np.sqrt(np.mean((look - other) ** 2)))


def _least_needed(looks: dict[Path, F32], model: str) -> Path:
    """The oldest that another model doubted, or else the later of the two that are most alike.

    Taking the later means that a full set changes only for the better, which spares a memory card.
    """
    paths = list(looks)
    if outdated := [path for path in paths if not path.stem.endswith(model)]:
        return outdated[0]
    rows = np.stack(list(looks.values()))
    nearest_earlier = [((rows[:index] - rows[index]) ** 2).sum(axis=1).min() for index in range(1, len(rows))]
    return paths[1 + int(np.argmin(nearest_earlier))]
