"""Textons: each descriptor's nearest word, and the list of cells in which each word occurs."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, I32, I64, U16, U32, Mask, aligned
from textond.pipeline.frame import Frame
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Level, Textons
from textond.pipeline.terms.textons.descriptors import Describe, describer, lattice_shape, ternary_patterns
from textond.pipeline.window import Window

_NEVER = -1e30
_BATCH = 8  # descriptors that go through a node together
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
def _by_node(nodes: U16, node_count: int) -> U32:
    """The descriptors' numbers in batches that share a node. A short batch repeats its last."""
    places = np.zeros(node_count + 1, np.uint32)
    if node_count == 1:
        places[1] = len(nodes)
    else:
        for node in nodes:
            places[node + np.uint64(1)] += 1
    for node in range(node_count):
        places[node + 1] = places[node] + -(-np.int64(places[node + 1]) // _BATCH) * _BATCH
    order = np.empty(places[-1], np.uint32)
    for index in range(len(nodes)):
        node = nodes[index]
        place = np.uint32(index) if node_count == 1 else places[node]
        order[place], places[node] = index, place + 1
    for end in places[:-1]:
        for place in range(end, -(-np.int64(end) // _BATCH) * _BATCH):
            order[place] = order[end - 1]
    return order


@kernel
def _descend(descriptors: F32, nodes: U16, blocks: F32, branches: int) -> U16:
    node_count, block_count, rows, _ = blocks.shape
    order, words = _by_node(nodes, node_count), np.empty(len(nodes), np.uint16)
    best = np.empty(_BATCH, np.float32)
    # A batch shares each load of the weights, and hides the latency of the chains of multiply-adds.
    for start in range(0, len(order), _BATCH):
        batch = order[start : start + _BATCH]
        node = np.int64(nodes[batch[0]])
        for block in range(block_count):
            first = (node * block_count + block) * rows * FLOATS
            a = b = c = d = e = f = g = h = simd.load(blocks, first, FLOATS)
            for k in range(rows - 1):
                weights = simd.load(blocks, first + (k + 1) * FLOATS, FLOATS)
                a, b = a + weights * descriptors[batch[0], k], b + weights * descriptors[batch[1], k]
                c, d = c + weights * descriptors[batch[2], k], d + weights * descriptors[batch[3], k]
                e, f = e + weights * descriptors[batch[4], k], f + weights * descriptors[batch[5], k]
                g, h = g + weights * descriptors[batch[6], k], h + weights * descriptors[batch[7], k]
            for member, scores in enumerate((a, b, c, d, e, f, g, h)):
                top = simd.largest(scores)
                if block == 0 or top > best[member]:
                    branch = min(block * FLOATS + simd.first(scores == top), branches - 1)
                    best[member], words[batch[member]] = top, node * branches + branch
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
def _overwritten(texton_map: U16, rows: I64, columns: I64, places: U16, words: U16) -> U16:
    """A copy of a map with new words at some places, which count along `rows` and `columns`."""
    out: U16 = texton_map.copy()
    for index in range(len(words)):
        out[rows[places[index, 0]], columns[places[index, 1]]] = words[index]
    return out


class Vocabulary:
    """The words of several kinds of texton, numbered one map after another."""

    def __init__(self, kinds: tuple[Textons, ...]) -> None:
        self._kinds = [(kind, [CodebookLevel(level) for level in kind.levels]) for kind in kinds]
        self.strides = [kind.stride for kind in kinds for _ in kind.word_counts]
        self.first_words = [0, *np.cumsum([count for kind in kinds for count in kind.word_counts]).tolist()]
        self.size = self.first_words[-1]

    def maps(self, frame: Frame) -> list[U16]:
        """One texton map for each level of each kind."""
        maps: list[U16] = []
        for kind, levels in self._kinds:
            shape = lattice_shape(frame, kind)
            if levels:
                maps.extend(_look_up(describer(frame, kind), levels, every_place(*shape)).reshape(-1, *shape))
            else:
                maps.append(ternary_patterns(frame.grey(kind.shrink), kind.step))
        return maps

    def updated(self, earlier: list[U16], window: Window) -> list[U16]:
        """A copy of an earlier frame's maps, with the words of this one in a window's wanted cells."""
        frame, maps = window.frame, list[U16]()
        for kind, levels in self._kinds:
            places = _places_in(window.wanted_inside, frame.delta, kind.stride, *lattice_shape(frame, kind))
            if levels:
                found = _look_up(describer(frame, kind), levels, places)
            else:
                found = ternary_patterns(frame.grey(kind.shrink), kind.step)[None, places[:, 0], places[:, 1]]
            rows, columns = window.places(lattice_shape(window.whole, kind), kind.stride)
            for words in found:
                maps.append(_overwritten(earlier[len(maps)], rows, columns, places, words))
        return maps

    def index(self, maps: list[U16], frame: Frame) -> Occurrences:
        """The cells in which each word of a frame's maps occurs."""
        return self.index_on_grid(maps, frame.delta, frame.rows, frame.columns)

    def index_on_grid(self, maps: list[U16], delta: int, rows: int, columns: int) -> Occurrences:
        """As `index`, for maps that cover any grid."""
        starts = np.zeros(self.size + 1, np.int32)
        cells = np.empty(sum(words.size for words in maps), np.int32)
        for number, words in enumerate(maps):
            own = starts[self.first_words[number] : self.first_words[number + 1] + 1]
            _sort_by_word(words, self.strides[number], delta, rows, columns, own, cells)
        return Occurrences(starts, cells, rows, columns)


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
