"""A stroke of the brush, the eraser or the polygon tool."""

from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.rules.schema import Section

_FRACTION_BITS = 4  # of the coordinates that OpenCV draws with
_Coordinate = Annotated[float, Field(ge=-20, le=20)]


class Stroke(Section):
    """Points run from 0 to 1 across the picture, as a zone's corners do, and may lie outside it."""

    shape: Literal["line", "polygon"]
    points: Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=1, max_length=20_000)]
    value: Annotated[int, Field(ge=0, le=NO_LABEL)]  # 255 erases
    width: Annotated[float, Field(ge=0, le=2)] = 0  # of a line, as a share of the picture's width

    def draw(self, values: U8) -> None:
        """Paint on a mask."""
        size = np.array(values.shape[::-1])
        points = np.rint((np.array(self.points) * size - 0.5) * 2**_FRACTION_BITS).astype(np.int32)
        if self.shape == "polygon":
            cv2.fillPoly(values, [points], self.value, shift=_FRACTION_BITS)
        else:
            path = np.vstack([points, points[-1:]])  # so that a tap leaves a dot
            thickness = max(1, round(self.width * int(size[0])))
            cv2.polylines(values, [path], False, self.value, thickness, shift=_FRACTION_BITS)
