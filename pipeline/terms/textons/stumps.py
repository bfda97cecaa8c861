"""Boosted stumps over shape filters (TextonBoost, section 4), for a row of cells at a time.

The outcomes of six stumps make one code a cell, and the code picks one precomputed row of
class scores, so a stump that votes for every class costs no more than one that votes for one.
"""

import numpy as np

from textond.pipeline.arrays import F32, I16, I32, U16, Mask, aligned
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Stumps
from textond.pipeline.scores import new_scores
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Evidence, Update
from textond.pipeline.terms.textons.integrals import LANES, build_integral, new_integral, row_start
from textond.pipeline.terms.textons.words import Occurrences, Vocabulary

_GROUP = 6  # stumps in a code
_BLOCK = 8  # codes applied in one pass over the cells: their tables fit the first-level cache
_SAFE_BLOCKS = 2**15 // (128 * _GROUP * _BLOCK)  # blocks whose votes cannot overflow int16


class StumpScorer:
    """The shape-texture potential of eq. 6. Between a stream's frames it remembers the texton maps."""

    def __init__(self, stumps: Stumps) -> None:
        self.vocabulary = Vocabulary(stumps.textons)
        order = np.argsort(stumps.words, kind="stable")
        self._words, self._rectangles = stumps.words[order], stumps.rectangles[order]
        self._thresholds = stumps.thresholds[order]
        self._reach = int(abs(stumps.rectangles.astype(np.int64)).max())  # in cells
        count, classes = stumps.votes.shape
        lanes = FLOATS if classes <= FLOATS else LANES  # half-width rows halve what the caches must hold
        votes = np.zeros((simd.padded(count, _GROUP * _BLOCK), simd.padded(classes, lanes)), np.int16)
        votes[:count, :classes] = stumps.votes[order]
        grouped = votes.reshape(-1, _GROUP, votes.shape[1] // lanes, lanes).transpose(2, 0, 1, 3)
        tables = np.zeros((*grouped.shape[:2], 1, lanes), np.int16)
        for bit in range(_GROUP):
            tables = np.concatenate([tables, tables + grouped[:, :, bit, None]], axis=2)
        self._tables = aligned(tables)  # (vectors of classes, groups, codes, lanes)
        self._unit, self._bias = stumps.unit, stumps.bias

    def score(self, frame: Frame, watch: Stopwatch, update: Update | None = None) -> Evidence:
        vocabulary = self.vocabulary
        if update is None:
            maps = vocabulary.maps(frame)
            everywhere = np.ones((frame.rows, frame.columns), np.bool_)
            return Evidence(self._vote(vocabulary.index(maps, frame), everywhere, watch), memory=maps)
        maps, window = (
            vocabulary.updated(update.memory, update.window),
            update.window.with_margin(self._reach),
        )
        parts = [window.cut(words, stride) for words, stride in zip(maps, vocabulary.strides, strict=True)]
        occurrences = vocabulary.index_on_grid(parts, frame.delta, window.rows, window.columns)
        scores = new_scores(frame.rows, frame.columns, self._bias, 0.0)
        window.paste(self._vote(occurrences, window.wanted_inside, watch), scores)
        return Evidence(scores, memory=maps)

    def _vote(self, occurrences: Occurrences, wanted: Mask, watch: Stopwatch) -> F32:
        watch.lap("textons")
        scores = new_scores(occurrences.rows, occurrences.columns, self._bias, 0.0)
        _add_votes(
            occurrences.starts,
            occurrences.cells,
            self._words,
            self._rectangles,
            self._thresholds,
            self._tables,
            self._unit,
            cover(wanted),
            scores,
        )
        watch.lap("stumps")
        return scores


@kernel
def cover(wanted: Mask) -> I32:
    """Tiles at most a vector wide that cover the wanted cells, as (top, bottom, left, right, first line).

    The tiles' rows are numbered one after another, as lines. A last, empty tile gives their count.
    """
    rows, columns = wanted.shape
    tiles = np.zeros(((rows // 2 + 1) * (columns // LANES + 1) + 1, 5), np.int32)
    count = lines = 0
    for start in range(0, columns, LANES):
        top, left, right = 0, columns, 0
        for y in range(rows + 1):
            empty = True
            for x in range(start, min(start + LANES, columns) if y < rows else start):
                if wanted[y, x]:
                    empty, left, right = False, min(left, x), max(right, x + 1)
            if empty:
                if y > top:
                    # One by one, as assigning a row costs numba two seconds of compiling.
                    for field, value in enumerate((top, y, left, right, lines)):
                        tiles[count, field] = value
                    count, lines = count + 1, lines + y - top
                top, left, right = y + 1, columns, 0
    tiles[count, 4] = lines
    return tiles[: count + 1]


@inlined
def _apply_tables(
    codes: U16, tables: I16, table: int, tiles: I32, sums: I16, first_sum: int, lanes: int
) -> None:
    for tile in range(len(tiles) - 1):
        for line in range(tiles[tile, 4], tiles[tile + 1, 4]):
            for x in range(tiles[tile, 3] - tiles[tile, 2]):
                at = first_sum + (line * LANES + x) * lanes
                votes = simd.load(sums, at, lanes)
                for group in range(_BLOCK):
                    code = codes[np.uint64((line * _BLOCK + group) * LANES + x)]
                    votes += simd.load(tables, table + (group << _GROUP) * lanes + code, lanes)
                simd.store(sums, at, votes)


@inlined
def _move_sums(sums: I16, lanes: int, tiles: I32, unit: float, scores: F32) -> None:
    _, columns, depth = scores.shape
    for lane in range(0, depth, FLOATS):
        for tile in range(len(tiles) - 1):
            top, bottom, left, right, first_line = tiles[tile]
            for y in range(top, bottom):
                line = lane // lanes * tiles[-1, 4] + first_line + y - top
                for x in range(left, right):
                    at, cell = (
                        (line * LANES + x - left) * lanes + lane % lanes,
                        (y * columns + x) * depth + lane,
                    )
                    votes = simd.to_float(simd.load(sums, at, FLOATS)) * unit
                    simd.store(scores, cell, simd.load(scores, cell, FLOATS) + votes)
                    simd.store(sums, at, simd.splat(np.int16(0), FLOATS))


@kernel
def _add_votes(
    starts: I32,
    cells: I32,
    words: U16,
    rectangles: I16,
    thresholds: U16,
    tables: I16,
    unit: float,
    tiles: I32,
    scores: F32,
) -> None:
    rows, columns, _ = scores.shape
    class_vectors, groups, _, lanes = tables.shape
    lines, blocks = tiles[-1, 4], groups // _BLOCK
    integral, row_starts = new_integral(rows, columns)
    codes = simd.aligned_zeros(lines * _BLOCK * LANES, np.uint16)
    sums = simd.aligned_zeros(class_vectors * lines * LANES * lanes, np.int16)
    built = -1
    for block in range(blocks):
        first = block * _BLOCK * _GROUP
        for stump in range(first, min(first + _BLOCK * _GROUP, len(words))):
            word, threshold = words[stump], thresholds[stump]
            start, stop = starts[word], starts[word + 1]
            if stop - start <= threshold:
                continue
            if word != built:
                build_integral(cells, start, stop, integral, row_starts)
                built = word
            above, before = rectangles[stump, 0], rectangles[stump, 1]
            below, after = rectangles[stump, 2], rectangles[stump, 3]
            # Only in these rows does the rectangle reach enough of the texton's rows to pass.
            first_row = (cells[start + threshold] >> 16) - below + 1
            last_row = (cells[stop - 1 - threshold] >> 16) - above + 1
            group, place = divmod(stump - first, _GROUP)
            bit = lanes << place  # so that a code is its row's offset in the table
            limit = simd.splat(threshold, LANES)
            for tile in range(len(tiles) - 1):
                top, left = tiles[tile, 0], tiles[tile, 2]
                near, far = min(max(left + before, -LANES), columns), min(max(left + after, -LANES), columns)
                origin = ((tiles[tile, 4] - top) * _BLOCK + group) * LANES
                for y in range(max(top, first_row), min(tiles[tile, 1], last_row)):
                    upper, lower = row_start(row_starts, y + above), row_start(row_starts, y + below)
                    count = simd.load(integral, lower + far, LANES) - simd.load(integral, lower + near, LANES)
                    count -= simd.load(integral, upper + far, LANES) - simd.load(
                        integral, upper + near, LANES
                    )
                    at = origin + y * _BLOCK * LANES
                    code = simd.load(codes, at, LANES)
                    simd.store(codes, at, simd.where(count > limit, code | bit, code))
        for vector in range(class_vectors):
            table, first_sum = (
                ((vector * groups + block * _BLOCK) << _GROUP) * lanes,
                vector * lines * LANES * lanes,
            )
            if lanes == LANES:  # a vector's width must be a constant
                _apply_tables(codes, tables, table, tiles, sums, first_sum, LANES)
            else:
                _apply_tables(codes, tables, table, tiles, sums, first_sum, FLOATS)
        codes[:] = 0
        if block == blocks - 1 or (block + 1) % _SAFE_BLOCKS == 0:
            _move_sums(sums, lanes, tiles, unit, scores)
