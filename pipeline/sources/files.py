"""Plays videos and pictures as if a camera were sending them."""

import itertools
import logging
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from textond.pipeline.errors import InputError
from textond.pipeline.media.ffmpeg import frame_rate, open_file
from textond.pipeline.media.images import read_pixels
from textond.pipeline.media.inputs import list_inputs
from textond.pipeline.media.shots import Shot
from textond.pipeline.media.video_index import Timeline, packets
from textond.pipeline.sources.pace import Pace
from textond.pipeline.sources.thinning import Thinner

log = logging.getLogger("textond")

PICTURES_PER_SECOND = 10.0
_MOST_CATCH_UP = 0.5  # seconds; after a longer hold-up, playing goes on from there
_LONGEST_GAP = 60.0  # seconds without a packet that are played; recorders leave out hours


def recorded_frames(
    paths: Sequence[Path], fps: float | None, unreadable: set[Path], *, loop: bool
) -> Iterator[Shot]:
    """Pictures and videos in order. Videos play in real time, thinned to `fps`; pictures come at `fps`."""
    inputs = list_inputs(paths)
    if not inputs:
        raise InputError(f"there are no pictures or videos in {', '.join(map(str, paths))}")
    slides = Pace(fps or PICTURES_PER_SECOND)
    for each in itertools.cycle(inputs) if loop else inputs:
        try:
            if each.is_video:
                yield from _play(timed_frames(each.path, fps))
            else:
                picture = read_pixels(each.path)
                slides.wait()
                yield picture
        except InputError as error:
            log.error("%s", error)
            unreadable.add(each.path)
            if loop and len(unreadable) == len({each.path for each in inputs}):
                return


def timed_frames(path: Path, fps: float | None) -> Iterator[tuple[float, Shot | None]]:
    """A video's frames to send, each with its own time in seconds; then the time of its end, with None."""
    container, stream = open_file(path)
    with container:
        timeline, thinner, interval = Timeline(stream), Thinner(stream, fps), 1 / frame_rate(stream)
        latest, skipped, count = 0.0, 0.0, 0
        for packet in itertools.chain(packets(container, stream), [None]):
            if packet is not None:
                seconds = timeline.seconds(packet) - skipped
                if (excess := seconds - latest - _LONGEST_GAP) > 0:
                    seconds, skipped = seconds - excess, skipped + excess
                latest = max(latest, seconds)
            for frame in thinner.finish() if packet is None else thinner.feed(packet, seconds):
                count += 1
                yield frame
    if count == 0:
        raise InputError(f"{path}: no frame can be decoded")
    yield latest + interval, None


def _play(frames: Iterator[tuple[float, Shot | None]]) -> Iterator[Shot]:
    start = -math.inf
    for seconds, picture in frames:
        on_time = time.monotonic() - seconds
        start = on_time if start == -math.inf else max(start, on_time - _MOST_CATCH_UP)
        time.sleep(max(0.0, start - on_time))
        if picture is not None:
            yield picture
