"""Shape filters (a texton and a rectangle): drawing candidates, and their responses at chosen cells."""

from typing import NamedTuple, Self

import numpy as np

from textond.pipeline.arrays import F64, I16, I32, I64, U16
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.terms.textons.integrals import build_integral, new_integral, row_start
from textond.pipeline.terms.textons.words import Occurrences

_REUSED_SHARE = 0.15  # of the candidates, which vary a filter that boosting has already chosen


class ShapeFilters(NamedTuple):
    """For each filter, a texton and a rectangle as `Stumps` has them."""

    words: U16
    rectangles: I16

    def take(self, indices: I64) -> Self:
        """Some of the filters."""
        return type(self)(self.words[indices], self.rectangles[indices])

    def join(self, other: Self) -> Self:
        """These filters, then the others."""
        return type(self)(np.append(self.words, other.words), np.vstack([self.rectangles, other.rectangles]))


NO_FILTERS = ShapeFilters(np.empty(0, np.uint16), np.empty((0, 4), np.int16))


def draw_filters(
    count: int, word_chances: F64, longest: int, chosen: ShapeFilters, rng: np.random.Generator
) -> ShapeFilters:
    """Random filters whose sides are at most `longest` cells, and variations of the `chosen` ones."""
    words = rng.choice(len(word_chances), count, p=word_chances)
    scale = np.exp(rng.uniform(0, np.log(longest + 0.5), (count, 1)))
    sides = scale * np.exp(rng.normal(0, 0.4, (count, 2)))
    centres = rng.normal(0, 1, (count, 2)) * scale * rng.uniform(0, 0.6, (count, 1))
    if len(chosen.words):
        reused = int(count * _REUSED_SHARE)
        parents = chosen.take(rng.integers(len(chosen.words), size=reused))
        words[:reused] = parents.words
        # Half of them keep the texton alone; the others also keep about the same rectangle.
        corners = parents.rectangles[: reused // 2].astype(np.float64)
        old_sides, nudge = corners[:, 2:] - corners[:, :2], rng.normal(0, 0.25, (2, len(corners), 2))
        sides[: len(corners)] = old_sides * np.exp(nudge[0])
        centres[: len(corners)] = corners[:, :2] + old_sides * (0.5 + nudge[1] / 2) - 0.5
    sides = np.clip(np.rint(sides), 1, longest)
    starts = np.rint(np.clip(centres, -longest / 2, longest / 2) - sides / 2 + 0.5)
    return ShapeFilters(words.astype(np.uint16), np.hstack([starts, starts + sides]).astype(np.int16))


class Responder:
    """Counts the textons under some filters, at some cells of a picture."""

    def __init__(self, filters: ShapeFilters) -> None:
        self._filters = filters
        self._order = np.argsort(filters.words, kind="stable")

    def __call__(self, occurrences: Occurrences, cells: I32) -> U16:
        """(filters, cells), for (cells, 2) rows and columns."""
        return _respond(*occurrences, *self._filters, self._order, cells)


@kernel
def _respond(
    starts: I32, occurring: I32, rows: int, columns: int, words: U16, rectangles: I16, order: I64, cells: I32
) -> U16:
    counts = np.zeros((len(words), len(cells)), np.uint16)
    integral, row_starts = new_integral(rows, columns)
    built = -1
    for index in order:
        word = words[index]
        if starts[word] == starts[word + 1]:
            continue
        if word != built:
            build_integral(occurring, starts[word], starts[word + 1], integral, row_starts)
            built = word
        top, left, bottom, right = rectangles[index]
        own = counts[index]
        for cell in range(len(cells)):
            y, x = cells[cell, 0], cells[cell, 1]
            upper, lower = row_start(row_starts, y + top), row_start(row_starts, y + bottom)
            near, far = min(max(x + left, 0), columns), min(max(x + right, 0), columns)
            inside = integral[np.uint64(lower + far)] - integral[np.uint64(lower + near)]
            own[cell] = inside - integral[np.uint64(upper + far)] + integral[np.uint64(upper + near)]
    return counts
