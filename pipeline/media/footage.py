"""Evenly spread moments of unlabelled footage, listed and read without going through all of it."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import WHOLE_RANGE, Levels
from textond.pipeline.media.ffmpeg import Converter, decode, frame_rate, is_indexed, open_file
from textond.pipeline.media.images import read_image
from textond.pipeline.media.inputs import list_inputs
from textond.pipeline.media.video import Stretch, Video, read_contents
from textond.pipeline.media.video_index import packets

_SMALL_FILE_BYTES = 16 << 20  # up to here, a video without an index of its own is read through to make one
_FEW_VIDEOS = 20  # with more, even small ones are not read through just to list them
_BIT_RATE_PACKETS = 250

T = TypeVar("T")


@dataclass(frozen=True)
class Moment:
    """A picture, or a time in a video. Any time from 0 to the video's `duration` can be read."""

    path: Path
    seconds: float | None = None  # None for a picture

    def read(self, longest_side: int | None = None, levels: Levels | None = None) -> U8:
        """The upright BGR pixels, scaled down if they exceed `longest_side`. Raises InputError.

        `levels` are those of the model or data set, if its pictures are deep.
        A large raw or MPEG-TS stream has no index. It gives the key frame at that share of its bytes.
        """
        if self.seconds is None:
            return read_image(self.path, levels, longest_side=longest_side)
        if levels not in (None, WHOLE_RANGE):
            raise InputError(f"{self.path}: videos are read at 8 bits, but the labelled pictures are deeper")
        container, stream = open_file(self.path)
        with container:
            if is_indexed(container):
                frame = _frame_at_time(container, stream, self.seconds)
            elif _size(container) > _SMALL_FILE_BYTES:
                frame = _key_frame_at_share(container, stream, self.seconds / _duration(container, stream))
            else:
                return _read_by_index(self.path, self.seconds, longest_side)
        if frame is None:
            raise InputError(f"{self.path}: no frame can be decoded at {self.seconds:.1f} seconds")
        return Converter()(frame, longest_side)


def list_moments(
    paths: Iterable[Path], count: int, on_error: Callable[[str], None] | None = None
) -> list[Moment]:
    """Up to `count` moments, spread evenly and in order over videos, pictures and folders of both.

    A picture weighs as much as a second of video. Moments move to a key frame if one is near, as those
    are quickest to read. `on_error` hears of what cannot be read; without it, that raises InputError.
    """

    def report(message: str) -> None:
        if on_error is None:
            raise InputError(message) from None
        on_error(message)

    inputs = list_inputs(paths, lambda error: report(f"{error.filename}: {error.strerror}"))
    pictures = [item.path for item in inputs if not item.is_video]
    videos = [item.path for item in inputs if item.is_video]
    # No more videos are opened than can get a moment. Each stands for its neighbours too.
    opened, extents = _spread(videos, count), {}
    for path in opened:
        try:
            extents[path] = _extent(path, exact=len(opened) <= _FEW_VIDEOS)
        except InputError as error:
            report(str(error))
    seconds = sum(extent.seconds for extent in extents.values()) * len(videos) / max(1, len(opened))
    for_pictures = math.ceil(count * len(pictures) / (len(pictures) + seconds)) if pictures else 0
    moments = [Moment(path) for path in _spread(pictures, for_pictures)]

    ends = np.cumsum([extent.seconds for extent in extents.values()])
    shares = np.diff(np.round(ends * (count - len(moments)) / ends[-1:]), prepend=0).astype(int)
    for (path, extent), share in zip(extents.items(), shares.tolist(), strict=True):
        moments += [Moment(path, time) for time in _times(path, extent, share)]
    order = {item.path: index for index, item in enumerate(inputs)}
    return sorted(dict.fromkeys(moments), key=lambda moment: order[moment.path])


def duration(path: Path) -> float:
    """A video's length in seconds. It is estimated from the bit rate if a large file does not say."""
    return _extent(path, exact=True).seconds


class _Extent(NamedTuple):
    seconds: float
    fps: float
    is_indexed: bool


def _extent(path: Path, *, exact: bool) -> _Extent:
    container, stream = open_file(path, header_only=not exact)
    with container:
        fps, indexed = frame_rate(stream), is_indexed(container)
        if exact and not indexed and _size(container) <= _SMALL_FILE_BYTES:
            return _Extent(float(_index(path).places["seconds"][-1]) + 1 / fps, fps, indexed)
        return _Extent(_duration(container, stream), fps, indexed)


def _spread(items: Sequence[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def _size(container: InputContainer) -> int:
    return container.size or 0


def _duration(container: InputContainer, stream: VideoStream) -> float:
    if stream.duration and stream.duration > 0 and stream.time_base:
        return float(stream.duration * stream.time_base)
    if container.duration and container.duration > 0:
        return container.duration / av.time_base
    sizes = [packet.size for packet in islice(packets(container, stream), _BIT_RATE_PACKETS)]
    return max(1.0, _size(container) * len(sizes) / max(1, sum(sizes))) / frame_rate(stream)


def _times(path: Path, extent: _Extent, count: int) -> list[float]:
    """The middles of `count` equal parts of a video, or the key frames within those parts."""
    length, count = extent.seconds, min(count, max(1, round(extent.seconds * extent.fps)))
    times = [(index + 0.5) * length / count for index in range(count)]
    if not (times and extent.is_indexed):
        return times
    container, stream = open_file(path, header_only=True)
    with container:
        for index, time in enumerate(times):
            _seek(container, stream, time)
            key = next(packets(container, stream), None)
            if key is not None and key.pts is not None:
                key_time = float((key.pts - (stream.start_time or 0)) * key.time_base)
                times[index] = key_time if 0 <= time - key_time <= length / count / 2 else time
    return times


def _stamp(stream: VideoStream, seconds: float) -> int:
    return (stream.start_time or 0) + math.floor(seconds / float(stream.time_base or 1) + 1e-3)


def _seek(container: InputContainer, stream: VideoStream, seconds: float) -> None:
    with suppress(av.FFmpegError):  # reading then goes on from where it is
        container.seek(_stamp(stream, seconds), stream=stream)


def _frame_at_time(container: InputContainer, stream: VideoStream, seconds: float) -> av.VideoFrame | None:
    """The last frame that is shown at or before a time, or else the first after it."""
    _seek(container, stream, seconds)
    wanted, frames = _stamp(stream, seconds), list[av.VideoFrame]()

    def nearest(candidates: list[av.VideoFrame]) -> list[av.VideoFrame]:
        return [frame for frame in candidates if (frame.pts or 0) <= wanted][-1:] or candidates[:1]

    for index, packet in enumerate(packets(container, stream)):
        if index and packet.dts is not None and packet.dts > wanted:
            break
        frames = nearest(frames + decode(stream, packet))
        if packet.pts == wanted:
            break
    return next(iter(nearest(frames + decode(stream, None))), None)


def _key_frame_at_share(container: InputContainer, stream: VideoStream, share: float) -> av.VideoFrame | None:
    """The first key frame after a share of the file's bytes, or one before it if none follows."""
    offset, step = int(min(share, 1) * _size(container)), 1 << 20
    while True:
        container.seek(max(offset, 0), unsupported_byte_offset=True)
        for packet in packets(container, stream):
            if packet.is_keyframe and (frames := decode(stream, packet) + decode(stream, None)):
                return frames[0]
        if offset <= 0:
            return None
        offset, step = offset - step, 2 * step


def _index(path: Path) -> Stretch:
    status = path.stat()
    return _cached_index(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=8)
def _cached_index(path: Path, *_version: int) -> Stretch:
    return read_contents(path)[0]


def _read_by_index(path: Path, seconds: float, longest_side: int | None) -> U8:
    whole = _index(path)
    number = max(0, int(np.searchsorted(whole.places["seconds"], seconds + 1e-6)) - 1)
    with Video(path, threads=1, longest_side=longest_side) as video:
        for _, _, bgr in video.frames(whole[number : number + 1]):
            return bgr
    raise InputError(f"{path}: no frame can be decoded at {seconds:.1f} seconds")
