"""Zones and their shares, as plain data. `coverage` measures them, and needs numba."""

from typing import NamedTuple

# Corners as (x, y), from (0, 0) at the top left of the frame to (1, 1) at the bottom right.
Polygon = tuple[tuple[float, float], ...]


class Shares(NamedTuple):
    """Fractions of an area, which sum to 1."""

    classes: list[float]
    unknown: float
