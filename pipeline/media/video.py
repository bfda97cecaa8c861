"""The frames of a video file, one at a time, from its start or from any frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import MAX_PIXELS, TooLarge

_DAMAGED_PACKETS = 100  # in a row; OpenCV reports a damaged packet and the end of the file alike
_WORTH_SEEKING = 100  # frames; a seek decodes from the key frame before its target anyway


def _open(path: Path, *settings: int) -> cv2.VideoCapture:
    # An absolute path, so that FFmpeg cannot take a name such as "12:00.mp4" for a protocol.
    capture = cv2.VideoCapture(bytes(path.absolute()), cv2.CAP_FFMPEG, settings)  # type: ignore[call-overload]
    if not capture.isOpened():
        raise InputError(
            f"{path}: {'not a readable video' if path.exists() else 'No such file or directory'}"
        )
    return capture  # type: ignore[no-any-return]


def _microseconds(capture: cv2.VideoCapture) -> int:
    return round(1000 * capture.get(cv2.CAP_PROP_POS_MSEC))


@dataclass(frozen=True)
class Stretch:
    """Some of a video's frames. Slicing gives fewer."""

    numbers: range
    times: list[int]  # in microseconds
    # If so, the times identify the frames. If not, frames are counted from the start of the file, and the
    # last few numbers may not exist.
    seekable: bool

    def __getitem__(self, part: slice) -> "Stretch":
        return Stretch(self.numbers[part], self.times[part], self.seekable)

    def __len__(self) -> int:
        return len(self.numbers)

    def cut(self, length: int) -> list["Stretch"]:
        return [self[start : start + length] for start in range(0, len(self), length)]


class Video:
    """`with Video(path) as video: for bgr in video: ...`; holds one frame in memory."""

    def __init__(self, path: Path, *, threads: int = 0) -> None:
        """`threads` is for the decoder; 0 means every core."""
        self.path = path
        self._settings = (cv2.CAP_PROP_N_THREADS, threads)
        self._capture = _open(path, *self._settings)
        self._next = 0  # the number of the frame that the decoder gives next
        width = int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH))
        height = int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if width * height > MAX_PIXELS:
            raise TooLarge(f"{path}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels")
        self.fps = float(self._capture.get(cv2.CAP_PROP_FPS))
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))  # as the header has it

    def __iter__(self) -> Iterator[U8]:
        while self._grab():
            yield self._pixels()

    def frames(self, stretch: Stretch) -> Iterator[tuple[int, float, U8]]:
        """(number, seconds, BGR) for each frame of the stretch that can be decoded."""
        reach = self._seek if stretch.seekable else self._count_to
        for number, time in zip(stretch.numbers, stretch.times, strict=True):
            if reach(number, time):
                yield number, time / 1e6, self._pixels()

    def _count_to(self, number: int, _time: int) -> bool:
        if number < self._next:
            self._rewind()
        return all(self._grab() for _ in range(self._next, number + 1))

    def _seek(self, number: int, time: int) -> bool:
        if not -1 <= number - self._next < _WORTH_SEEKING:
            self._seek_before(time)
        while (self._next == 0 or _microseconds(self._capture) < time) and self._grab():
            pass
        self._next = number + 1
        return _microseconds(self._capture) == time

    def _seek_before(self, time: int) -> None:
        # OpenCV converts the time by the average frame rate, and so may land late.
        for early in (0, 2, 8, 32, 128):
            if time > early * 1e6:
                self._capture.set(cv2.CAP_PROP_POS_MSEC, time / 1000 - 1000 * early)
                if self._grab() and 0 < _microseconds(self._capture) <= time:
                    return
        self._rewind()

    def _rewind(self) -> None:
        self._capture, self._next = _open(self.path, *self._settings), 0

    def _grab(self) -> bool:
        grabbed = any(self._capture.grab() for _ in range(_DAMAGED_PACKETS))
        self._next += grabbed
        return grabbed

    def _pixels(self) -> U8:
        ok, bgr = self._capture.retrieve()
        if not ok:
            raise InputError(f"{self.path}: frame {self._next - 1} cannot be decoded")
        return np.asarray(bgr, np.uint8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.release()


def read_contents(path: Path) -> tuple[Stretch, str | None]:
    """The whole video, and a message if it is cut short. Reads packets, far quicker than decoding."""
    packets = _open(path, cv2.CAP_PROP_FORMAT, -1)
    times = []
    while packets.grab():
        times.append(_microseconds(packets))
    times.sort()
    with Video(path) as video:
        if not times or next(iter(video), None) is None:
            raise InputError(f"{path}: no frame can be decoded")
        numbers, fps = range(len(times)), video.fps if video.fps > 0 else 25
        if any(a == b for a, b in pairwise(times)):  # as in a raw stream, which has no times
            return Stretch(numbers, [round(1e6 * number / fps) for number in numbers], False), None
        whole = Stretch(numbers, times, True)
        # In AVI, or after a lossless cut, the frames' times are not those of the packets.
        seekable = all(list(video.frames(end)) for end in (whole[:1], whole[-1:]))
    promised, found = video.frame_count / fps, times[-1] / 1e6 + 1 / fps
    cut_short = len(times) < video.frame_count and found < promised - 0.5
    fault = f"{path}: cut short, at {found:.1f} of {promised:.1f} seconds" if cut_short else None
    return Stretch(numbers, times, seekable), fault
