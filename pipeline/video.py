"""The frames of a video file, one at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.images import MAX_PIXELS


class Video:
    """`with Video(path) as video: for bgr in video: ...`; holds one frame in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # An absolute path, so that FFmpeg cannot take a name such as "12:00.mp4" for a protocol.
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise InputError(f"{path}: not a readable video")
        width = int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH))
        height = int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if width * height > MAX_PIXELS:
            raise InputError(f"{path}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels")
        self.fps = float(self._capture.get(cv2.CAP_PROP_FPS))
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))  # an estimate

    def __iter__(self) -> Iterator[U8]:
        while True:
            ok, bgr = self._capture.read()
            if not ok:
                return
            yield np.asarray(bgr, np.uint8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._capture.release()
