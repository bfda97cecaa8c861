"""What the daemon and its workers say to each other."""

from typing import NamedTuple

from textond.client.protocol import Header
from textond.pipeline.zones import Polygon, Shares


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


class Outcome(NamedTuple):
    """A labelled frame. The payload holds the label map, then the confidence map if there is one."""

    frame_size: tuple[int, int]  # width, height
    map_size: tuple[int, int]
    encoding: str
    labels_bytes: int
    whole: Shares
    zones: dict[str, Shares]
    novelty: float
    recomputed: float
    fingerprint: int
    timings: dict[str, float]


class Warm(NamedTuple):
    """A worker has loaded its models and will label its first frame at full speed."""

    filled_cache: bool  # it compiled kernels, which a later worker need only load
