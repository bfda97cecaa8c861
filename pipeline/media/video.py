"""The frames of a video file: all of them in turn, or chosen ones with as little decoding as they need."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.video.stream import VideoStream

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.ffmpeg import Converter, decode, frame_rate, is_indexed, open_file
from textond.pipeline.media.video_index import Stretch, build_index, packets

__all__ = ["Stretch", "Video", "read_contents"]

_WORTH_SEEKING = 200  # packets; fewer are as quickly read and dropped
_LONGEST_DELAY = 64  # packets that a decoder may take in before a frame comes out
_CHECKED_FRAMES = 4


class Video:
    """`with Video(path) as video: for bgr in video: ...`; holds a few frames in memory."""

    def __init__(self, path: Path, *, threads: int = 0, longest_side: int | None = None) -> None:
        """`threads` is for the decoder; 0 means every core. Frames over `longest_side` are scaled down."""
        self.path, self._threads, self._longest_side = path, threads, longest_side
        self._convert = Converter()
        self._wanted: set[int] = set()  # packets
        self._skip_until = 0  # before this packet, frames that are not wanted may be skipped
        self._drain_after = -1  # the packet after which a jump follows
        self._open()
        self.fps = frame_rate(self._stream)

    def _open(self) -> None:
        self._container, self._stream = open_file(self.path, threads=self._threads)
        self._packets: Iterator[av.Packet[VideoStream]] = packets(self._container, self._stream)
        self._next_packet = self._next_frame = 0
        self._decoded, self._drained = self._decode(), False

    def __iter__(self) -> Iterator[U8]:
        """Every frame that can be decoded, as BGR."""
        self._skip_until, self._drain_after = 0, -1
        self._rewind()
        for frame in self._decoded:
            yield self._convert(frame, self._longest_side)

    def frames(self, stretch: Stretch) -> Iterator[tuple[int, float, U8]]:
        """(number, seconds, BGR) for each frame of the stretch that can be decoded."""
        for number, seconds, frame in self.shots(stretch):
            yield number, seconds, self._convert(frame, self._longest_side)

    def shots(self, stretch: Stretch) -> Iterator[tuple[int, float, av.VideoFrame]]:
        """As `frames`, but not yet scaled or converted.

        Decoding starts at the key frame before each, and skips the frames on which no other depends.
        """
        places = stretch.places
        self._wanted = set(places["packet"].tolist()) if stretch.seekable else set()
        self._skip_until, self._drain_after = max(self._wanted, default=0), -1
        for index, (number, place) in enumerate(zip(stretch.numbers, places, strict=True)):
            if stretch.seekable:
                jumps_next = index + 1 < len(places) and places[index + 1]["key"] > place["packet"] + 1
                self._drain_after = place["packet"] if jumps_next or len(places) == 1 else -1
                frame = self._find(number, place)
            else:
                frame = self._count_to(number)
            if frame is not None:
                yield number, float(place["seconds"]), frame

    def _count_to(self, number: int) -> av.VideoFrame | None:
        if number < self._next_frame:
            self._rewind()
        passed, self._next_frame = number - self._next_frame, number + 1
        return next(islice(self._decoded, passed, None), None)

    def _find(self, number: int, place: np.void) -> av.VideoFrame | None:
        if number < self._next_frame or place["key"] > self._next_packet or self._drained:
            self._jump(place)
        self._next_frame = number + 1
        for frame in self._decoded:
            if frame.pts == place["packet"]:
                return frame
            if self._next_packet > place["packet"] + _LONGEST_DELAY:
                break
        self._drained = True  # the search for a damaged frame may have passed the next one
        return None

    def _jump(self, place: np.void) -> None:
        """Go to the key frame that a frame depends on, without decoding what lies between."""
        key = int(place["key"])
        if not 0 <= key - self._next_packet < _WORTH_SEEKING and not self._seek(place):
            self._container.close()
            self._open()
        for _ in range(key - self._next_packet):
            next(self._packets, None)
        self._stream.codec_context.flush_buffers()
        self._next_packet, self._decoded, self._drained = key, self._decode(), False

    def _seek(self, place: np.void) -> bool:
        """Whether seeking reached the key frame's packet, which is known by its offset in the file."""
        offset = int(place["offset"])
        with suppress(av.FFmpegError):
            if is_indexed(self._container):
                self._container.seek(int(place["stamp"]), stream=self._stream)
            else:
                self._container.seek(max(offset, 0), unsupported_byte_offset=True)
            following = packets(self._container, self._stream)
            first = next((p for p in following if p.pos is not None and p.pos >= offset), None)
            if first is not None and first.pos == offset and first.is_keyframe:
                self._packets, self._next_packet = chain([first], following), int(place["key"])
                return True
        return False

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Frames from the present packet on. Each has its packet's number as its `pts`."""
        for packet in self._packets:
            number, self._next_packet = self._next_packet, self._next_packet + 1
            skippable = number < self._skip_until and number not in self._wanted
            self._stream.codec_context.skip_frame = "NONREF" if skippable else "DEFAULT"
            packet.pts, packet.dts = number, None
            yield from decode(self._stream, packet)
            if number == self._drain_after:
                self._drained = True
                break
        yield from decode(self._stream, None)

    def _rewind(self) -> None:
        if self._next_packet:
            self._container.close()
            self._open()

    def close(self) -> None:
        """Free the file and the decoder."""
        self._decoded = iter(
            ()
        )  # the generator refers to this object, which would then wait for the collector
        self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read_contents(path: Path) -> tuple[Stretch, str | None]:
    """The whole video, and a message if it is cut short. Reads every packet, but decodes only a few."""
    container, stream = open_file(path)
    with container:
        whole, fault = build_index(container, stream)
    with Video(path, threads=1) as video:
        first = [frame.pts for frame in islice(video._decoded, _CHECKED_FRAMES)]
    if not first or not whole:
        raise InputError(f"{path}: no frame can be decoded")
    # Interlaced video, for one, can have two packets for each frame.
    as_indexed = first == whole.places["packet"][: len(first)].tolist()
    return replace(whole, seekable=whole.seekable and as_indexed), fault and f"{path}: {fault}"
