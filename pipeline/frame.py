"""A frame at working size, on its grid, with the smaller copies that several stages share."""

import copy
from time import perf_counter
from typing import cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, I32, U8, U16

# A frame that is only a little smaller than the working size loses more by resampling than by scale.
_SMALL_FRAME = 0.8


def working_shape(height: int, width: int, working_size: int) -> tuple[int, int]:
    """The (height, width) at which a frame is segmented."""
    longest = max(height, width)
    if _SMALL_FRAME * working_size <= longest <= working_size:
        return height, width
    return max(1, round(height * working_size / longest)), max(1, round(width * working_size / longest))


def resize_picture(picture: U8, height: int, width: int) -> U8:
    """Scale without aliasing. Exact halvings come first: OpenCV does them several times faster."""
    while picture.shape[0] >= 2 * height and picture.shape[1] >= 2 * width:
        rows, columns = picture.shape[0] // 2, picture.shape[1] // 2
        even = picture[: 2 * rows, : 2 * columns]
        picture = cast(U8, cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))
    if picture.shape[:2] == (height, width):
        return picture
    return cast(U8, cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR))


def resize_labels(labels: U8, height: int, width: int) -> U8:
    if labels.shape == (height, width):
        return labels
    return cast(U8, cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT))


class Frame:
    """A BGR picture, padded at the right and the bottom to whole cells of `delta` pixels."""

    def __init__(self, bgr: U8, delta: int) -> None:
        self.started = perf_counter()
        self.timings: dict[str, float] = {}
        self.height, self.width = bgr.shape[:2]
        self.delta = delta
        self.rows, self.columns = -(-self.height // delta), -(-self.width // delta)
        self.wanted = np.ones((self.rows, self.columns), np.bool_)  # the cells that terms must score
        below, beside = self.rows * delta - self.height, self.columns * delta - self.width
        # Always a copy: kernels then see one kind of array, and the caller may reuse its buffer.
        self.bgr = cast(U8, cv2.copyMakeBorder(bgr, 0, below, 0, beside, cv2.BORDER_REPLICATE))
        self.texton_maps: list[U16] | None = None  # kept here by the stumps, for a stream's next frame
        self.co_occurrence: F32 | None = None  # (classes, classes), once a forest has voted for it
        self.segmentations: I32 | None = None  # kept here by the region stage
        self._shrunk = {1: self.bgr}
        self._converted: dict[tuple[int, int], U8] = {}

    @classmethod
    def at_working_size(cls, bgr: U8, working_size: int, delta: int) -> "Frame":
        started = perf_counter()
        frame = cls(resize_picture(bgr, *working_shape(bgr.shape[0], bgr.shape[1], working_size)), delta)
        frame.started = started
        frame.lap("scale")
        return frame

    def showing(self, padded: U8) -> "Frame":
        """This frame with other pixels. Both add to the same timings."""
        other = copy.copy(self)
        other.bgr, other._shrunk, other._converted = padded, {1: padded}, {}
        return other

    def lap(self, stage: str) -> None:
        """Charge the time since the last lap to `stage`."""
        now = perf_counter()
        self.timings[stage] = self.timings.get(stage, 0.0) + now - self.started
        self.started = now

    def shrunk(self, factor: int) -> U8:
        """The picture with each block of `factor` by `factor` pixels averaged."""
        if factor not in self._shrunk:
            source = self.shrunk(factor // 2) if factor % 2 == 0 else self.bgr
            height, width = (max(1, side // factor) for side in self.bgr.shape[:2])
            self._shrunk[factor] = resize_picture(source, height, width)
        return self._shrunk[factor]

    def grey(self, factor: int) -> U8:
        return self._convert(factor, cv2.COLOR_BGR2GRAY)

    def lab(self, factor: int) -> U8:
        """CIELab as OpenCV packs it into bytes."""
        return self._convert(factor, cv2.COLOR_BGR2Lab)

    @property
    def cell_colours(self) -> U8:
        """(cells, 3): the mean BGR colour of each cell."""
        return np.reshape(self.shrunk(self.delta), (-1, 3))

    def _convert(self, factor: int, code: int) -> U8:
        if (factor, code) not in self._converted:
            self._converted[factor, code] = cast(U8, cv2.cvtColor(self.shrunk(factor), code))
        return self._converted[factor, code]
