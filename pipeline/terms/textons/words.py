"""Textons: each descriptor's nearest word, and the list of cells in which each word occurs."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, I32, U16, Mask, aligned
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Level, Textons
from textond.pipeline.terms.evidence import Update
from textond.pipeline.terms.textons.descriptors import Describe, describer, lattice_shape, ternary_patterns

_NEVER = -1e30
_CHUNK = 2048  # descriptors made and looked up at once, so that they stay in cache


class Occurrences(NamedTuple):
    """Word w occurs in cells[starts[w]:starts[w + 1]], each `row << 16 | column`, in order of rows."""

    starts: I32
    cells: I32
    rows: int
    columns: int


class CodebookLevel:
    """A `Level` laid out for the search: its branches in blocks of one vector."""

    def __init__(self, level: Level) -> None:
        nodes, dimensions, self.branches = level.weights.shape
        rows = np.zeros((nodes, dimensions + 1, simd.padded(self.branches)), np.float32)
        rows[:, 0] = _NEVER
        rows[:, :, : self.branches] = np.concatenate([level.bias[:, None], level.weights], axis=1)
        self._blocks = aligned(rows.reshape(nodes, dimensions + 1, -1, FLOATS).transpose(0, 2, 1, 3))

    def descend(self, descriptors: F32, nodes: U16) -> U16:
        """The word of each of (n, dimensions) descriptors, given its word on the level above."""
        return _descend(descriptors, nodes, self._blocks, self.branches)


@inlined
def _keep_best(scores: object, block: int, best: np.float32, branch: int) -> tuple[np.float32, int]:
    top = simd.largest(scores)
    found = block * FLOATS + simd.first(scores == top)
    return max(top, best), found if top > best else branch


@kernel
def _descend(descriptors: F32, nodes: U16, blocks: F32, branches: int) -> U16:
    count, dimensions = descriptors.shape
    block_size = (dimensions + 1) * FLOATS
    node_size = blocks.shape[1] * block_size
    words = np.empty(count, np.uint16)
    # Four descriptors at once hide the latency of each one's chain of multiply-adds.
    for start in range(0, count, 4):
        a, b = np.uint64(start), np.uint64(min(start + 1, count - 1))
        c, d = np.uint64(min(start + 2, count - 1)), np.uint64(min(start + 3, count - 1))
        at_a, at_b = nodes[a] * node_size, nodes[b] * node_size
        at_c, at_d = nodes[c] * node_size, nodes[d] * node_size
        best_a = best_b = best_c = best_d = np.float32(_NEVER)
        branch_a = branch_b = branch_c = branch_d = 0
        for block in range(blocks.shape[1]):
            row = block * block_size
            sum_a, sum_b = simd.load(blocks, at_a + row, FLOATS), simd.load(blocks, at_b + row, FLOATS)
            sum_c, sum_d = simd.load(blocks, at_c + row, FLOATS), simd.load(blocks, at_d + row, FLOATS)
            for k in range(dimensions):
                row += FLOATS
                sum_a += simd.load(blocks, at_a + row, FLOATS) * descriptors[a, k]
                sum_b += simd.load(blocks, at_b + row, FLOATS) * descriptors[b, k]
                sum_c += simd.load(blocks, at_c + row, FLOATS) * descriptors[c, k]
                sum_d += simd.load(blocks, at_d + row, FLOATS) * descriptors[d, k]
            best_a, branch_a = _keep_best(sum_a, block, best_a, branch_a)
            best_b, branch_b = _keep_best(sum_b, block, best_b, branch_b)
            best_c, branch_c = _keep_best(sum_c, block, best_c, branch_c)
            best_d, branch_d = _keep_best(sum_d, block, best_d, branch_d)
        words[a], words[b] = nodes[a] * branches + branch_a, nodes[b] * branches + branch_b
        words[c], words[d] = nodes[c] * branches + branch_c, nodes[d] * branches + branch_d
    return words


def _look_up(describe: Describe, levels: list[CodebookLevel], places: U16) -> U16:
    """(levels, places) words."""
    words = np.zeros((len(levels) + 1, len(places)), np.uint16)
    for start in range(0, len(places), _CHUNK):
        part = slice(start, start + _CHUNK)
        descriptors = describe(places[part])
        for depth, level in enumerate(levels):
            words[depth + 1, part] = level.descend(descriptors, words[depth, part])
    return words[1:]


@lru_cache(maxsize=64)
def every_place(rows: int, columns: int) -> U16:
    """(rows * columns, 2): the row and column of each place of a lattice."""
    return np.ascontiguousarray(np.indices((rows, columns), np.uint16).reshape(2, -1).T)


@kernel
def _places_in(wanted: Mask, delta: int, stride: int, rows: int, columns: int) -> U16:
    """The places of a lattice that overlap a wanted cell."""
    taken = np.zeros((rows, columns), np.bool_)
    places = np.empty((rows * columns, 2), np.uint16)
    count = 0
    for row in range(wanted.shape[0]):
        for column in range(wanted.shape[1]):
            if not wanted[row, column]:
                continue
            for y in range(row * delta // stride, min((row * delta + delta - 1) // stride + 1, rows)):
                for x in range(
                    column * delta // stride, min((column * delta + delta - 1) // stride + 1, columns)
                ):
                    if not taken[y, x]:
                        taken[y, x], places[count, 0], places[count, 1] = True, y, x
                        count += 1
    return places[:count]


@kernel
def _overwrite(texton_map: U16, places: U16, words: U16) -> None:
    for index in range(len(words)):
        texton_map[places[index, 0], places[index, 1]] = words[index]


class Vocabulary:
    """The words of several kinds of texton, numbered one map after another."""

    def __init__(self, kinds: tuple[Textons, ...]) -> None:
        self._kinds = [(kind, [CodebookLevel(level) for level in kind.levels]) for kind in kinds]
        self.strides = [kind.stride for kind in kinds for _ in kind.word_counts]
        self.first_words = [0, *np.cumsum([count for kind in kinds for count in kind.word_counts]).tolist()]
        self.size = self.first_words[-1]

    def maps(self, frame: Frame, update: Update | None = None) -> list[U16]:
        """One texton map for each level of each kind.

        With an update, the earlier frame's maps are overwritten in the wanted cells.
        """
        maps: list[U16] = []
        for kind, levels in self._kinds:
            shape = lattice_shape(frame, kind)
            if update is None:
                places = every_place(*shape)
            else:
                places = _places_in(update.wanted, frame.delta, kind.stride, *shape)
            if levels:
                found = list(_look_up(describer(frame, kind), levels, places))
            else:
                patterns = ternary_patterns(frame.grey(kind.shrink), kind.step)
                found = [patterns if update is None else patterns[places[:, 0], places[:, 1]]]
            for words in found:
                if update is None:
                    maps.append(words.reshape(shape))
                else:
                    maps.append(update.memory[len(maps)])
                    _overwrite(maps[-1], places, words)
        return maps

    def index(self, maps: list[U16], frame: Frame) -> Occurrences:
        """The cells in which each word of the maps occurs."""
        starts = np.zeros(self.size + 1, np.int32)
        cells = np.empty(sum(words.size for words in maps), np.int32)
        for number, words in enumerate(maps):
            own = starts[self.first_words[number] : self.first_words[number + 1] + 1]
            _sort_by_word(words, self.strides[number], frame.delta, frame.rows, frame.columns, own, cells)
        return Occurrences(starts, cells, frame.rows, frame.columns)


@kernel
def _sort_by_word(
    words: U16, stride: int, delta: int, rows: int, columns: int, starts: I32, cells: I32
) -> None:
    """A counting sort of one map's samples into `cells`, from starts[0] on."""
    places = np.zeros(len(starts) - 1, np.uint32)
    for found in words.ravel():
        places[found] += 1
    for word in range(len(places)):
        starts[word + 1] = starts[word] + places[word]
        places[word] = starts[word]
    column_of = np.empty(words.shape[1], np.int32)
    for x in range(words.shape[1]):
        column_of[x] = min((x * stride + stride // 2) // delta, columns - 1)
    for y in range(words.shape[0]):
        row = min((y * stride + stride // 2) // delta, rows - 1) << 16
        for x in range(words.shape[1]):
            word = words[y, x]
            place = places[word]
            places[word] = place + 1
            cells[place] = row | column_of[x]
