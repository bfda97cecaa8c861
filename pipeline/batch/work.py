"""What a worker does in a batch run: label some pictures or a stretch of video, and write drafts."""

import secrets
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from textond.pipeline.batch.outputs import DRAFTS
from textond.pipeline.batch.records import ArchiveOptions, FrameRecord, Source, content_digest
from textond.pipeline.errors import InputError
from textond.pipeline.frame import resize_labels
from textond.pipeline.media.depth import Levels, Pixels, to_8_bits
from textond.pipeline.media.images import palette_png, read_reduced
from textond.pipeline.media.overlay import jpeg, overlay
from textond.pipeline.media.shots import ShotConverter
from textond.pipeline.media.video import Stretch, Video
from textond.pipeline.zones.margins import zone_margins

if TYPE_CHECKING:
    from textond.pipeline import Segmenter

_LONGEST_OVERLAY_SIDE = 65_000  # JPEG ends at 65,500, and the legend needs room


@dataclass(frozen=True)
class Piece:
    """A picture, or a stretch of a video."""

    source: Source
    stretch: Stretch | None = None


@dataclass
class PieceResult:
    """The frames of a piece that were labelled, whose files are still drafts, and what went wrong."""

    frames: list[FrameRecord] = field(default_factory=list)
    error: str | None = None


def label_pieces(segmenter: "Segmenter", task: tuple[ArchiveOptions, list[Piece]]) -> list[PieceResult]:
    """Label each piece. A fault in one is that piece's error; only a failure to write is raised."""
    options, pieces = task
    if not (options.folder / DRAFTS).is_dir():
        raise InputError(
            f"a worker cannot see {options.folder}; all hosts must share the files, at the same paths"
        )
    results = []
    for piece in pieces:
        results.append(result := PieceResult())
        try:
            _label_piece(segmenter, options, piece, result)
        except InputError as error:
            named = str(piece.source.path) in str(error)
            result.error = str(error) if named else f"{piece.source.path}: {error}"
        except OSError:
            raise
        except MemoryError:
            result.error = f"{piece.source.path}: there is not enough memory to label it"
        except Exception as error:
            result.error = f"{piece.source.path}: it cannot be labelled: {type(error).__name__}: {error}"
    return results


_open = threading.local()


def _frames(
    piece: Piece, levels: Levels | None, least_side: int | None
) -> Iterator[tuple[int, float | None, Pixels, tuple[int, int]]]:
    """Each frame's number, time, pixels and whole size. It may be halved down to `least_side`."""
    source, stretch = piece.source, piece.stretch
    if stretch is None:
        yield 0, None, *read_reduced(source.path, levels, least_side)
        return
    # The next stretch is most often a little further on in the same file, so it stays open.
    if getattr(_open, "source", None) != source:
        if hasattr(_open, "video"):
            _open.video.close()
        _open.source = None  # in case opening fails
        _open.video, _open.source = Video(source.path, threads=1), source
    lost, convert = len(stretch), ShotConverter()
    for number, seconds, shot in _open.video.shots(stretch):
        lost -= 1
        yield number, seconds, *convert(shot, least_side)
    if lost and stretch.seekable:
        span = f"{stretch.numbers[0]} to {stretch.numbers[-1]}"
        raise InputError(f"{source.path}: {lost} of the frames {span} cannot be decoded")


def _label_piece(segmenter: "Segmenter", options: ArchiveOptions, piece: Piece, result: PieceResult) -> None:
    # Only where the work is done, as they need numba.
    from textond.pipeline.stream.guided import Pacing
    from textond.pipeline.zones.coverage import measure

    def draft(data: bytes) -> str:
        name = f"{DRAFTS}/{secrets.token_hex(8)}"
        (options.folder / name).write_bytes(data)
        return name

    # The video's own clock and no background thread, so that the host's speed cannot change a label.
    now = 0.0
    pacing = Pacing(clock=lambda: now, budget=None)
    segment = segmenter.stream(pacing).segment if options.reuse and piece.stretch else segmenter.segment
    # An overlay shows the whole frame; without `reuse`, labels are exactly those of `segment()`.
    least_side = segmenter.info.useful_size if options.reuse and not options.overlays else None
    for number, seconds, bgr, size in _frames(piece, segmenter.info.levels, least_side):
        now = seconds or 0.0
        labelled = segment(bgr, full_size=False, min_confidence=options.min_confidence)
        whole, by_zone = measure(labelled.labels, len(segmenter.classes), options.zones, size[::-1])
        labels = resize_labels(labelled.labels, *size[::-1])
        shares = np.array([[*area.classes, area.unknown] for area in (whole, *by_zone.values())], np.float32)
        margins = [labelled.margin, *zone_margins(labelled.margins, options.zones).values()]
        png, tinted = palette_png(labels, segmenter.colours), None
        if options.overlays and max(bgr.shape) > _LONGEST_OVERLAY_SIDE:
            result.error = f"{piece.source.path}: labelled, but too long for an overlay, which is a JPEG"
        elif options.overlays:
            seen = to_8_bits(bgr, segmenter.info.levels)
            tinted = draft(jpeg(overlay(seen, labels, segmenter.classes, segmenter.colours)))
        result.frames.append(
            FrameRecord(
                number,
                seconds,
                float(labelled.novelty),
                shares.tobytes(),
                draft(png),
                content_digest(png),
                tinted,
                np.array(margins, np.float32).tobytes(),
                labelled.reason,
            )
        )
