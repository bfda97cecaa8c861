"""The part of a frame that a stream works on again."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from textond.pipeline.arrays import I64, Mask, Scalar
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import kernel

_CONTEXT = 12  # pixels around a cell that its filters depend on, but for the tails of the widest


class Window:
    """The rows and the columns of a frame's grid that are near some `wanted` cells, pushed together.

    The result is one smaller picture, which any stage can take as it takes a whole one. Its seams are
    `margin` cells or more from a wanted cell, and lie on multiples of `stride` pixels.
    """

    def __init__(self, whole: Frame, wanted: Mask, stride: int, margin: int | None = None) -> None:
        self.whole, self.wanted, self._stride = whole, wanted, stride
        margin = -(-_CONTEXT // whole.delta) if margin is None else margin
        block = math.lcm(stride, whole.delta) // whole.delta
        self._runs = [
            _runs_near(np.asarray(wanted.any(axis=axis)), margin, block).tolist() for axis in (1, 0)
        ]
        self.rows, self.columns = (sum(stop - start for start, stop in runs) for runs in self._runs)

    def with_margin(self, margin: int) -> "Window":
        """The window around the same cells with another margin."""
        return Window(self.whole, self.wanted, self._stride, margin)

    @cached_property
    def frame(self) -> Frame:
        """The frame's pixels in the window."""
        return Frame(self.cut(self.whole.bgr, 1), self.whole.delta)

    @cached_property
    def wanted_inside(self) -> Mask:
        """`wanted`, on the window's grid."""
        return self.cut(self.wanted)

    def cut(self, whole: NDArray[Scalar], stride: int | None = None) -> NDArray[Scalar]:
        """The window's part of an array with a value for each `stride` pixels, or for each cell."""
        rows, columns = self._slices(stride)
        band = np.concatenate([whole[part] for part in rows]) if len(rows) > 1 else whole[rows[0]]
        return np.concatenate([band[:, part] for part in columns], axis=1)

    def paste(self, part: NDArray[Scalar], whole: NDArray[Scalar], stride: int | None = None) -> None:
        """The reverse of `cut`."""
        rows, columns = self._slices(stride)
        top = 0
        for down in rows:
            band, left = whole[down], 0
            for across in columns:
                piece = band[:, across]
                piece[:] = part[top : top + len(piece), left : left + piece.shape[1]]
                left += piece.shape[1]
            top += len(band)

    def places(self, shape: tuple[int, int], stride: int) -> tuple[I64, I64]:
        """Which rows and which columns `cut` takes from an array of this shape."""
        rows, columns = (
            np.concatenate([np.arange(*part.indices(side)) for part in parts])
            for side, parts in zip(shape, self._slices(stride), strict=True)
        )
        return rows, columns

    def _slices(self, stride: int | None) -> list[list[slice]]:
        delta = self.whole.delta
        stride = stride or delta
        # A frame that is narrower than the stride still has one sample.
        return [
            [slice(start * delta // stride, max(stop * delta // stride, 1)) for start, stop in runs]
            for runs in self._runs
        ]


@kernel
def _runs_near(marked: Mask, margin: int, block: int) -> I64:
    """The (start, stop) of each run of whole blocks that are within `margin` of a marked place."""
    runs, count = np.empty((len(marked), 2), np.int64), 0
    for place in range(len(marked)):
        if marked[place]:
            start = max(min(place - margin, len(marked) - block), 0) // block * block
            if not count or start > runs[count - 1, 1]:
                runs[count, 0] = start
                count += 1
            runs[count - 1, 1] = min(-(-(place + margin + 1) // block) * block, len(marked))
    return runs[:count]
