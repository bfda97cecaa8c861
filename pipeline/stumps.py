"""Boosted stumps over shape filters (TextonBoost, section 4), for a row of cells at a time.

The outcomes of six stumps make one code a cell, and the code picks one precomputed row of
class scores, so a stump that votes for every class costs no more than one that votes for one.
"""

import numpy as np

from textond.pipeline import simd
from textond.pipeline.arrays import F32, I16, I32, U16, aligned
from textond.pipeline.frame import Frame, Window
from textond.pipeline.integral import LANES, aligned_zeros, build_integral, new_integral, row_start
from textond.pipeline.kernel_cache import inlined, kernel
from textond.pipeline.model import Stumps
from textond.pipeline.simd import FLOATS
from textond.pipeline.textons import Occurrences, Vocabulary

_GROUP = 6  # stumps in a code
_BLOCK = 8  # codes applied in one pass over the cells: their tables fit the first-level cache
_TABLE = 2**_GROUP * LANES
_SAFE_BLOCKS = 2**15 // (128 * _GROUP * _BLOCK)  # blocks whose votes cannot overflow int16


class StumpScorer:
    def __init__(self, stumps: Stumps) -> None:
        self.vocabulary = Vocabulary(stumps.textons)
        order = np.argsort(stumps.words, kind="stable")
        self._words, self._rectangles = stumps.words[order], stumps.rectangles[order]
        self._thresholds = stumps.thresholds[order]
        count, classes = stumps.votes.shape
        votes = np.zeros((simd.padded(count, _GROUP * _BLOCK), simd.padded(classes, LANES)), np.int16)
        votes[:count, :classes] = stumps.votes[order]
        grouped = votes.reshape(-1, _GROUP, votes.shape[1] // LANES, LANES).transpose(2, 0, 1, 3)
        tables = np.zeros((*grouped.shape[:2], 1, LANES), np.int16)
        for bit in range(_GROUP):
            tables = np.concatenate([tables, tables + grouped[:, :, bit, None]], axis=2)
        self._tables = aligned(tables)  # (vectors of classes, groups, codes, lanes)
        self._unit = stumps.unit * stumps.weight
        self._bias = np.zeros(simd.padded(classes), np.float32)
        self._bias[:classes] = stumps.bias * stumps.weight

    def add_scores(self, frame: Frame, window: Window, scores: F32) -> None:
        occurrences = self.vocabulary.index(self.vocabulary.maps(frame), frame)
        frame.lap("textons")
        self.add_votes(occurrences, window, scores)
        frame.lap("stumps")

    def add_votes(self, occurrences: Occurrences, window: Window, scores: F32) -> None:
        _add_votes(
            occurrences.starts,
            occurrences.cells,
            self._words,
            self._rectangles,
            self._thresholds,
            self._tables,
            self._unit,
            self._bias,
            *window,
            scores,
        )


@inlined
def _apply_tables(codes: U16, tables: I16, table: int, height: int, width: int, sums: I16, at: int) -> None:
    pitch = len(codes) // (_BLOCK * height)
    for y in range(height):
        for x in range(width):
            votes = simd.load(sums, at, LANES)
            for group in range(_BLOCK):
                code = codes[np.uint64((y * _BLOCK + group) * pitch + x)]
                votes += simd.load(tables, table + group * _TABLE + code, LANES)
            simd.store(sums, at, votes)
            at += LANES


@kernel
def _add_votes(
    starts: I32,
    cells: I32,
    words: U16,
    rectangles: I16,
    thresholds: U16,
    tables: I16,
    unit: float,
    bias: F32,
    top: int,
    left: int,
    bottom: int,
    right: int,
    scores: F32,
) -> None:
    rows, columns, depth = scores.shape
    height, width = bottom - top, right - left
    pitch = -(-width // LANES) * LANES
    class_vectors, groups = tables.shape[:2]
    integral, row_starts = new_integral(rows, columns)
    codes = aligned_zeros(height * _BLOCK * pitch, np.uint16)
    sums = aligned_zeros(class_vectors * height * width * LANES, np.int16)
    built = -1
    blocks = groups // _BLOCK
    for block in range(blocks):
        first = block * _BLOCK * _GROUP
        for stump in range(first, min(first + _BLOCK * _GROUP, len(words))):
            word, threshold = words[stump], thresholds[stump]
            start, stop = starts[word], starts[word + 1]
            if stop - start <= threshold:
                continue
            above, before = rectangles[stump, 0], rectangles[stump, 1]
            below, after = rectangles[stump, 2], rectangles[stump, 3]
            # Only rows whose rectangle reaches one of the texton's rows can pass.
            first_row = max(top, (cells[start + threshold] >> 16) - below + 1)
            last_row = min(bottom, (cells[stop - 1 - threshold] >> 16) - above + 1)
            if first_row >= last_row:
                continue
            if word != built:
                build_integral(cells, start, stop, integral, row_starts)
                built = word
            group, place = divmod(stump - first, _GROUP)
            bit = LANES << place  # so that a code is its row's offset in the table
            limit = simd.splat(threshold, LANES)
            for x in range(0, width, LANES):
                near = min(max(left + x + before, -LANES), columns)
                far = min(max(left + x + after, -LANES), columns)
                at = ((first_row - top) * _BLOCK + group) * pitch + x
                for y in range(first_row, last_row):
                    upper, lower = row_start(row_starts, y + above), row_start(row_starts, y + below)
                    count = simd.load(integral, lower + far, LANES) - simd.load(integral, lower + near, LANES)
                    count -= simd.load(integral, upper + far, LANES) - simd.load(
                        integral, upper + near, LANES
                    )
                    code = simd.load(codes, at, LANES)
                    simd.store(codes, at, simd.where(count > limit, code | bit, code))
                    at += _BLOCK * pitch
        for vector in range(class_vectors):
            table = (vector * groups + block * _BLOCK) * _TABLE
            _apply_tables(codes, tables, table, height, width, sums, vector * height * width * LANES)
        codes[:] = 0
        last = block == blocks - 1
        if last or (block + 1) % _SAFE_BLOCKS == 0:
            for lane in range(0, depth, FLOATS):
                constant = simd.load(bias, lane, FLOATS) * last
                at = lane // LANES * height * width * LANES + lane % LANES
                for y in range(top, bottom):
                    for x in range(left, right):
                        cell = (y * columns + x) * depth + lane
                        votes = simd.to_float(simd.load(sums, at, FLOATS)) * unit + constant
                        simd.store(scores, cell, simd.load(scores, cell, FLOATS) + votes)
                        simd.store(sums, at, simd.splat(np.int16(0), FLOATS))
                        at += LANES
