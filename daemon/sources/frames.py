"""Where `textond send` gets its frames: devices, network streams, files and watched folders."""

import itertools
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, urlsplit

import cv2
import numpy as np

from textond.daemon.logs import log
from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import read_image
from textond.pipeline.media.inputs import list_inputs
from textond.pipeline.media.video import Video

STALL_SECONDS = 10.0
PICTURES_PER_SECOND = 10.0

_FIRST_RETRY, _LONGEST_RETRY = 0.5, 15.0
_FOLDER_POLL = 1.0


class Pace:
    """At most `fps` frames a second on average, without a burst after a pause."""

    def __init__(self, fps: float | None) -> None:
        self._interval = 1 / fps if fps else 0.0
        self._due = time.monotonic()

    def is_due(self) -> bool:
        """Whether to send the frame at hand. A yes uses up the turn."""
        now = time.monotonic()
        if now < self._due:
            return False
        self._due = max(self._due, now - self._interval / 2) + self._interval
        return True

    @property
    def remaining(self) -> float:
        return max(0.0, self._due - time.monotonic())

    def wait(self) -> None:
        while not self.is_due():
            time.sleep(self.remaining)


def is_live(source: str) -> bool:
    return "://" in source or source.startswith("/dev/") or (source.isdecimal() and not Path(source).exists())


def public_name(source: str) -> str:
    """What logs may call a source: of a URL only the host, as every other part can hold a password."""
    if "://" not in source:
        return source
    host = re.fullmatch(r"\w+://(?:[^/?#]*@)?([\w.-]+|\[[\w:]+\])(:\d{1,5})?([/?][^@]*)?", source)
    return host[1] if host else "the stream"


def with_login(source: str, username: str | None, password: str | None) -> str:
    """A stream's URL with the login in its usual place, or wherever {username} and {password} stand."""
    if "://" not in source:
        return source
    scheme, _, rest = source.partition("://")
    user, secret = quote(username or "", safe=""), quote(password or "", safe="")
    if "{password}" in rest:
        return f"{scheme.lower()}://" + rest.replace("{username}", user).replace("{password}", secret)
    try:
        named_user = urlsplit(source).username
    except ValueError:
        raise InputError("the stream's address is not a valid URL") from None
    if username or password:
        rest = f"{user or named_user or ''}:{secret}@" + re.sub(r"^[^/?#]*@", "", rest)
    return f"{scheme.lower()}://{rest}"


def live_frames(source: str, fps: float | None, stall_seconds: float = STALL_SECONDS) -> Iterator[U8]:
    """A device's or stream's frames, for ever: it is opened again after each stall or drop."""
    # OpenCV and FFmpeg would print the whole URL, password included.
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    name, pace, retry = public_name(source), Pace(fps), _FIRST_RETRY
    while True:
        capture, count = _open(source, stall_seconds), 0
        try:
            # Every frame is read, even those not sent, or old ones would pile up in the buffers.
            while capture.grab():
                count += 1
                if count == 2:
                    log.info("reading %s", name)
                if pace.is_due() and (picture := capture.retrieve())[0]:
                    yield np.asarray(picture[1], np.uint8)
        finally:
            capture.release()
        retry = _FIRST_RETRY if count else min(2 * retry, _LONGEST_RETRY)
        if count == 0:
            log.warning("cannot open %s: check its address and login; trying again in %g s", name, retry)
        elif count > 1:  # an address that gives one picture is a snapshot, and is simply fetched again
            log.warning("%s stalled or closed; reconnecting", name)
        time.sleep(max(retry, pace.remaining) if count == 1 else retry)


def _open(source: str, stall_seconds: float) -> cv2.VideoCapture:
    if "://" in source:
        # Time-outs count only if given here. Each further decoding thread would hold back a frame.
        limit = round(1000 * stall_seconds)
        settings = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, limit, cv2.CAP_PROP_READ_TIMEOUT_MSEC, limit]
        return cv2.VideoCapture(source, cv2.CAP_FFMPEG, [*settings, cv2.CAP_PROP_N_THREADS, 2])
    return cv2.VideoCapture(int(source)) if source.isdecimal() else cv2.VideoCapture(source, cv2.CAP_V4L2)


def recorded_frames(
    paths: Sequence[Path], fps: float | None, unreadable: set[Path], *, loop: bool
) -> Iterator[U8]:
    """Pictures and videos in order. Videos play in real time, thinned to `fps`; pictures come at `fps`."""
    inputs = list_inputs(paths)
    if not inputs:
        raise InputError(f"there are no pictures or videos in {', '.join(map(str, paths))}")
    slides = Pace(fps or PICTURES_PER_SECOND)
    for each in itertools.cycle(inputs) if loop else inputs:
        try:
            if each.is_video:
                yield from _play(each.path, fps)
            else:
                picture = read_image(each.path)
                slides.wait()
                yield picture
        except InputError as error:
            log.error("%s", error)
            unreadable.add(each.path)
            if loop and len(unreadable) == len({each.path for each in inputs}):
                return


def _play(path: Path, fps: float | None) -> Iterator[U8]:
    with Video(path) as video:
        clock, cap = Pace(video.fps), Pace(fps if fps and fps < video.fps else None)
        for picture in video:
            clock.wait()
            if cap.is_due():
                yield picture


def arriving_frames(folder: Path, fps: float | None, max_age: float) -> Iterator[U8]:
    """The newest picture in a folder that a camera uploads to, each time there is a new one."""
    known = {path: stamp for path, stamp in _stamps(folder).items() if time.time() - stamp[0] > max_age}
    earlier: dict[Path, tuple[float, int]] = {}
    pace = Pace(fps)
    while True:
        stamps = _stamps(folder)
        # New means unseen, not late-dated: the camera's clock may be wrong. Unchanged means fully written.
        fresh = [path for path, stamp in stamps.items() if known.get(path) != stamp == earlier.get(path)]
        known = {path: stamp for path, stamp in known.items() if path in stamps}
        if fresh and pace.is_due():
            known |= {path: stamps[path] for path in fresh}
            try:
                yield read_image(max(reversed(fresh), key=lambda path: stamps[path][0]))
            except InputError as error:
                log.warning("%s", error)
        earlier = stamps
        time.sleep(max(_FOLDER_POLL, len(stamps) / 2000))  # a large archive takes long to list


def _stamps(folder: Path) -> dict[Path, tuple[float, int]]:
    stamps = {}
    for each in list_inputs([folder], on_error=lambda error: log.warning("%s", error)):
        try:
            status = each.path.stat()
        except OSError:  # removed since it was listed
            continue
        if not each.is_video and each.path != folder:
            stamps[each.path] = status.st_mtime, status.st_size
    return stamps
