"""What the parts of a batch run pass to each other: its options, its inputs and their labelled frames."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from textond.pipeline.arrays import F32
from textond.pipeline.result import UNFAMILIAR_ABOVE, is_unfamiliar
from textond.pipeline.zones.polygons import Polygon

MAP_SUFFIX = ".png"
OVERLAY_SUFFIX = ".overlay.jpg"
COVERAGE_FILE = "coverage.csv"
PLOT_FILE = "coverage.png"


@dataclass(frozen=True)
class ArchiveOptions:
    """How to label an archive, and where the results go."""

    folder: Path  # absolute
    zones: dict[str, Polygon] = field(default_factory=dict)
    min_confidence: float = 0.0
    overlays: bool = False
    every: int = 1  # of a video's frames
    reuse: bool = False
    max_novelty: float = UNFAMILIAR_ABOVE
    plot: bool = False

    def withholds(self, frame: "FrameRecord") -> bool:
        """Whether the frame is unfamiliar, so that nothing should act on its shares."""
        return is_unfamiliar(frame.novelty, self.max_novelty)


@dataclass(frozen=True)
class Source:
    """An input, and the name of its outputs."""

    path: Path  # absolute
    shown: str  # as the user gave it
    name: str  # NAME.png for a picture; the folder NAME for a video
    is_video: bool
    recipe: str  # the digest of the model and zones, then that of the file: all that its labels depend on

    def output(self, frame: int, suffix: str = MAP_SUFFIX) -> str:
        """The name that a frame's file should have, relative to the output folder."""
        return f"{self.name}/{frame:06d}{suffix}" if self.is_video else self.name + suffix


@dataclass(frozen=True)
class FrameRecord:
    """A frame's measurements and its files, which are named relative to the output folder."""

    number: int
    seconds: float | None  # in a video
    novelty: float
    shares: bytes  # see `share_rows`
    labels: str
    digest: bytes  # of the label map
    overlay: str | None = None
    margins: bytes | None = None  # see `area_margins`
    reason: str = ""  # for the novelty; kept for every frame, as a later run may have another limit

    def share_rows(self, classes: int) -> F32:
        """A row for the frame and for each zone: the share of every class, then the unknown share."""
        return np.frombuffer(self.shares, np.float32).reshape(-1, classes + 1)

    def area_margins(self, zones: int) -> F32:
        """The margin of the frame and of each zone. NaN for a frame from 0.1.0, which had none."""
        if self.margins is None:
            return np.full(1 + zones, np.nan, np.float32)
        return np.frombuffer(self.margins, np.float32)


def content_digest(data: bytes) -> bytes:
    """Identifies a file's content."""
    return hashlib.sha256(data).digest()[:16]


def recipe_digest(*values: object) -> str:
    """Identifies settings. Journals store it, so it must not change."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def file_stamp(path: Path, is_video: bool, every: int, reuse: bool) -> str:
    """The second half of a recipe. Which frames are labelled changes their labels only with `reuse`."""
    status = path.stat()
    for_video = (every if reuse else 1, reuse) if is_video else ()
    return recipe_digest(status.st_size, status.st_mtime_ns, *for_video)
