"""What a worker does in a batch run: label some pictures or a stretch of video, and write the files."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.host.atomic import replacing
from textond.pipeline.media.images import palette_png, read_image
from textond.pipeline.media.overlay import jpeg, overlay
from textond.pipeline.media.video import Stretch, Video
from textond.pipeline.zones.polygons import Polygon

if TYPE_CHECKING:
    from textond.pipeline import Segmentation, Segmenter

OVERLAY_SUFFIX = ".overlay.jpg"


@dataclass(frozen=True)
class Settings:
    folder: Path  # absolute
    zones: dict[str, Polygon] = field(default_factory=dict)
    min_confidence: float = 0.0
    overlays: bool = False
    every: int = 1  # of a video's frames
    reuse: bool = False
    max_novelty: float = 1.0


@dataclass(frozen=True)
class Source:
    """An input, and the name of its outputs."""

    path: Path  # absolute
    shown: str  # as the user gave it
    name: str  # NAME.png for a picture; the folder NAME for a video
    is_video: bool
    recipe: str  # changes with anything that would change its outputs

    def output(self, folder: Path, frame: int, suffix: str = ".png") -> Path:
        return folder / (f"{self.name}/{frame:06d}{suffix}" if self.is_video else self.name + suffix)


@dataclass(frozen=True)
class Piece:
    """A picture, or a stretch of a video."""

    source: Source
    stretch: Stretch | None = None


@dataclass(frozen=True)
class Frame:
    """A finished frame."""

    number: int
    seconds: float | None
    file_bytes: int
    novelty: float
    shares: bytes  # float32, a row for the frame and for each zone: every class, then "unknown"


@dataclass
class Outcome:
    frames: list[Frame] = field(default_factory=list)
    error: str | None = None


def label_pieces(segmenter: "Segmenter", task: tuple[Settings, list[Piece]]) -> list[Outcome]:
    settings, pieces = task
    if not settings.folder.is_dir():
        raise InputError(
            f"a worker cannot see {settings.folder}; all hosts must share the files, at the same paths"
        )
    outcomes = []
    for piece in pieces:
        outcomes.append(outcome := Outcome())
        try:
            if piece.stretch:
                _label_stretch(segmenter, settings, piece.source, piece.stretch, outcome)
            else:
                bgr = read_image(piece.source.path)
                outcome.frames.append(
                    _label(segmenter, segmenter.segment, settings, piece.source, 0, None, bgr)
                )
        except InputError as error:
            outcome.error = str(error)
    return outcomes


_open = threading.local()


def _label_stretch(
    segmenter: "Segmenter", settings: Settings, source: Source, stretch: Stretch, outcome: Outcome
) -> None:
    # The next stretch is most often a little further on in the same file, so it stays open.
    if getattr(_open, "source", None) != source:
        _open.video, _open.source = Video(source.path, threads=1), source
    segment = segmenter.stream().segment if settings.reuse else segmenter.segment
    for number, seconds, bgr in _open.video.frames(stretch):
        outcome.frames.append(_label(segmenter, segment, settings, source, number, seconds, bgr))
    if stretch.seekable and (lost := len(stretch) - len(outcome.frames)):
        span = f"{stretch.numbers[0]} to {stretch.numbers[-1]}"
        raise InputError(f"{source.path}: {lost} of the frames {span} cannot be decoded")


def _label(
    segmenter: "Segmenter",
    segment: Callable[..., "Segmentation"],
    settings: Settings,
    source: Source,
    number: int,
    seconds: float | None,
    bgr: U8,
) -> Frame:
    from textond.pipeline.zones.coverage import measure  # only where the work is done, as it needs numba

    result = segment(bgr, min_confidence=settings.min_confidence)
    png = palette_png(result.labels, segmenter.colours)
    _write(source.output(settings.folder, number), png)
    overlay_path = source.output(settings.folder, number, OVERLAY_SUFFIX)
    if settings.overlays:
        _write(overlay_path, jpeg(overlay(bgr, result.labels, segmenter.classes, segmenter.colours)))
    else:
        overlay_path.unlink(missing_ok=True)  # it would show an earlier model's labels
    whole, by_zone = measure(result.labels, len(segmenter.classes), settings.zones)
    shares = np.array([[*area.classes, area.unknown] for area in (whole, *by_zone.values())], np.float32)
    return Frame(number, seconds, len(png), float(result.novelty), shares.tobytes())


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not durable: after a power cut the journal notices the wrong length, and the frame is done again.
    with replacing(path, durable=False) as file:
        file.write(data)
