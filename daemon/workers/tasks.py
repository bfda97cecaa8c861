"""What the daemon and its workers say to each other."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from textond.client.protocol import Header
from textond.pipeline.zones.polygons import Polygon, Shares

# Named tuples travel as plain ones: pickle would look their classes up at both ends, for every frame.
Flat = tuple[Any, ...]


class Task(NamedTuple):
    """Label the frame in the message's payload."""

    header: Header
    model: str
    max_pixels: int
    zones: dict[str, Polygon]
    labels_size: str
    labels_encoding: str
    confidence: bool
    min_confidence: float
    max_raw_bytes: float = float("inf")  # larger maps come back as PNG
    stream: int | None = None  # tasks with the same number may reuse each other's work
    maps_wanted: bool = True  # if not, only the labels at working size come back
    teacher_share: float = 1.0  # of this worker's time, for the key frames of all its streams

    def flatten(self) -> Flat:
        """As plain tuples, for the channel."""
        return tuple(self.header), *self[1:]

    @classmethod
    def restore(cls, flat: Flat) -> "Task":
        """The reverse of `flatten`."""
        return cls(Header(*flat[0]), *flat[1:])


class Outcome(NamedTuple):
    """A labelled frame. The payload holds its labels at working size, for the live page, then `maps`."""

    whole: Shares
    zones: dict[str, Shares]
    frame_size: tuple[int, int]  # width, height
    working_size: tuple[int, int]
    map_size: tuple[int, int]
    encoding: str
    map_bytes: list[int]  # of the label map and the confidence map, as far as they were asked for
    # An enlarged raw map comes with each of its rows once, and with how often each is repeated. A 1080p
    # map's 2 MB are then written only once, into the message for its subscriber.
    row_repeats: list[int]
    novelty: float
    recomputed: float
    fingerprint: int | None
    timings: dict[str, float]
    reason: str  # for the novelty
    margin: float
    zone_margins: dict[str, float]
    teacher_age: float | None = None  # seconds since the frame that the teacher last checked
    teacher_seconds: float = 0.0  # what that check took, given once

    def working_labels(self, payload: memoryview) -> memoryview:
        """The raw labels at `working_size`."""
        return payload[: math.prod(self.working_size)]

    def maps(self, payload: memoryview) -> Iterator[list[memoryview]]:
        """The maps that were asked for, in `encoding` and at `map_size`, each as pieces to be joined."""
        start, width = math.prod(self.working_size), self.map_size[0]
        for size in self.map_bytes:
            pieces = [] if self.row_repeats else [payload[start : start + size]]
            for row, count in enumerate(self.row_repeats):
                pieces += [payload[start + row * width : start + (row + 1) * width]] * count
            yield pieces
            start += size

    def flatten(self) -> Flat:
        """As plain tuples, for the channel."""
        return tuple(self.whole), {name: tuple(shares) for name, shares in self.zones.items()}, *self[2:]

    @classmethod
    def restore(cls, flat: Flat) -> "Outcome":
        """The reverse of `flatten`."""
        return cls(Shares(*flat[0]), {name: Shares(*shares) for name, shares in flat[1].items()}, *flat[2:])


class Warm(NamedTuple):
    """A worker has loaded its models and will label its first frame at full speed."""

    filled_cache: bool  # it compiled kernels, which a later worker need only load
    forks: list[int]  # the process ids of the further workers that it has become, which are warm too
