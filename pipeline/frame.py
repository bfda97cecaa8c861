"""A frame at working size, on its grid, with the smaller copies that several stages share."""

import copy
from typing import cast

import cv2
import numpy as np

from textond.pipeline.arrays import I32, U8

# A frame that is only a little smaller than the working size loses more by resampling than by scale.
_SMALL_FRAME = 0.8


def working_shape(height: int, width: int, working_size: int) -> tuple[int, int]:
    """The (height, width) at which a frame is segmented."""
    longest = max(height, width)
    if _SMALL_FRAME * working_size <= longest <= working_size:
        return height, width
    return max(1, round(height * working_size / longest)), max(1, round(width * working_size / longest))


def halvings(width: int, height: int, least_side: int | None) -> int:
    """How often a frame can be halved while its longest side stays at least `least_side`."""
    if not least_side:
        return 0
    return max(0, min(max(width, height) // least_side, width, height).bit_length() - 1)


def halved(picture: U8, times: int) -> U8:
    """Each step averages blocks of two by two pixels, and drops an odd last row or column."""
    for _ in range(times):
        rows, columns = picture.shape[0] // 2, picture.shape[1] // 2
        even = picture[: 2 * rows, : 2 * columns]
        picture = cast(U8, cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))
    return picture


def resize_picture(picture: U8, height: int, width: int) -> U8:
    """Scale without aliasing. Exact halvings come first: OpenCV does them several times faster."""
    while picture.shape[0] >= 2 * height and picture.shape[1] >= 2 * width:
        picture = halved(picture, 1)
    if picture.shape[:2] == (height, width):
        return picture
    return cast(U8, cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR))


def resize_labels(labels: U8, height: int, width: int) -> U8:
    """Scale a label map, keeping it centred, which plain nearest-neighbour scaling does not."""
    # Copying whole rows is four times quicker than OpenCV's scaling, and gives the same.
    rows, columns = labels.shape
    if width >= 2 * columns:
        upright = cv2.transpose(labels).take(nearest_indices(columns, width), axis=0)
        return resize_labels(cast(U8, cv2.transpose(upright)), height, width)
    if (rows, columns) == (height, width):
        return labels
    if height >= 2 * rows or width == columns:
        return resize_labels(labels, rows, width).take(nearest_indices(rows, height), axis=0)
    return cast(U8, cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT))


def nearest_indices(size: int, scaled_size: int) -> I32:
    """The pixel that each pixel of a scaled row or column shows. OpenCV is asked, so that ties agree."""
    indices = np.arange(size, dtype=np.int32)
    if size == scaled_size:
        return indices
    scaled = cv2.resize(indices[None], (scaled_size, 1), interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(scaled[0], np.int32)


def _padded(bgr: U8, height: int, width: int) -> U8:
    below, beside = height - bgr.shape[0], width - bgr.shape[1]
    return cast(U8, cv2.copyMakeBorder(bgr, 0, below, 0, beside, cv2.BORDER_REPLICATE))


class Frame:
    """A BGR picture at working size, padded at the right and the bottom to whole cells of `delta` pixels.

    `original` is the same picture as it came, which may be larger. It stays the caller's, so nothing
    that outlives the call may keep a frame that has one.
    """

    def __init__(self, bgr: U8, delta: int, original: U8 | None = None) -> None:
        self.height, self.width = bgr.shape[:2]
        self.delta = delta
        self.rows, self.columns = -(-self.height // delta), -(-self.width // delta)
        # Always a copy: kernels then see one kind of array, and the caller may reuse its buffer.
        self.bgr = _padded(bgr, self.rows * delta, self.columns * delta)
        self._original = original if original is not None and original.size > bgr.size else None
        self._shrunk = {1: self.bgr}
        self._converted: dict[tuple[int, int], U8] = {}

    @classmethod
    def at_working_size(cls, bgr: U8, working_size: int, delta: int) -> "Frame":
        """Scale a picture of any size to a model's."""
        shape = working_shape(bgr.shape[0], bgr.shape[1], working_size)
        return cls(resize_picture(bgr, *shape), delta, bgr)

    def showing(self, padded: U8) -> "Frame":
        """A frame on the same grid with other pixels, which are not copied."""
        other = copy.copy(self)
        other.bgr, other._original, other._shrunk, other._converted = padded, None, {1: padded}, {}
        return other

    def resampled(self, height: int, width: int) -> U8:
        """`bgr` at another size. Above working size, the pixels come from the original."""
        if self._original is None or height * width <= self.bgr.shape[0] * self.bgr.shape[1]:
            factor = 1  # the halvings are those that other stages need too
            while len(self.shrunk(factor)) >= 2 * height and self.shrunk(factor).shape[1] >= 2 * width:
                factor *= 2
            return resize_picture(self.shrunk(factor), height, width)
        rows = max(1, round(height * self.height / self.bgr.shape[0]))
        columns = max(1, round(width * self.width / self.bgr.shape[1]))
        return _padded(resize_picture(self._original, rows, columns), height, width)

    def shrunk(self, factor: int) -> U8:
        """The picture with each block of `factor` by `factor` pixels averaged."""
        if factor not in self._shrunk:
            source = self.shrunk(factor // 2) if factor % 2 == 0 else self.bgr
            height, width = (max(1, side // factor) for side in self.bgr.shape[:2])
            self._shrunk[factor] = resize_picture(source, height, width)
        return self._shrunk[factor]

    def grey(self, factor: int) -> U8:
        """The grey levels of `shrunk(factor)`."""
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
