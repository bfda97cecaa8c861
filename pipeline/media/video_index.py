"""Which frames a video has, when each is shown, and where its decoding can start.

The index comes from reading every packet, which is far quicker than decoding them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from textond.pipeline.media.ffmpeg import frame_rate, is_indexed

# For each frame: its time, its packet's number in the file, and the number, byte offset and timestamp of
# the key frame's packet that it depends on.
PLACE = np.dtype([("seconds", "f8"), ("packet", "i8"), ("key", "i8"), ("offset", "i8"), ("stamp", "i8")])


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some of a video's frames, in the order in which they are shown. Slicing gives fewer."""

    numbers: range
    places: NDArray[np.void]  # a PLACE for each
    # If not, the packets do not tell which frame they hold (B-frames in AVI or in a raw stream). Frames are
    # then counted from the start of the file, and the last few numbers may not exist.
    seekable: bool

    def __getitem__(self, part: slice) -> "Stretch":
        return Stretch(self.numbers[part], self.places[part], self.seekable)

    def __len__(self) -> int:
        return len(self.numbers)

    def cut(self, length: int) -> list["Stretch"]:
        """Consecutive stretches of at most `length` frames."""
        return [self[start : start + length] for start in range(0, len(self), length)]


class Timeline:
    """Gives packets times in seconds that run on where the file's own start again, as in joined files."""

    def __init__(self, stream: VideoStream) -> None:
        self._unit, self._interval = float(stream.time_base or 0), 1 / frame_rate(stream)
        self._guessed_pts = stream.container.format.name == "avi"  # it stores only the order of decoding
        self._shift: float | None = None
        self._latest = -self._interval
        self._dts: int | None = None

    def seconds(self, packet: "av.Packet[VideoStream]") -> float:
        """When the next packet of the file is shown, counted from the first."""
        stamp = packet.dts if packet.pts is None or self._guessed_pts else packet.pts
        if stamp is None:
            self._latest += self._interval
            return self._latest
        own = stamp * self._unit
        went_back = packet.dts is not None and self._dts is not None and packet.dts < self._dts
        if self._shift is None or went_back or (packet.is_keyframe and own + self._shift <= self._latest):
            self._shift = self._latest + self._interval - own
        self._dts, self._latest = packet.dts, max(self._latest, own + self._shift)
        return own + self._shift


def build_index(container: InputContainer, stream: VideoStream) -> tuple[Stretch, str | None]:
    """Every frame of a newly opened video, and a message if the file is cut short."""
    timeline, interval = Timeline(stream), 1 / frame_rate(stream)
    end = 0.0  # of the longest stream, since sound may outlast the picture

    def places() -> Iterator[tuple[float, int, int, int, int]]:
        nonlocal end
        number, keys = -1, []
        for packet in packets(container):
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                length = float((packet.duration or 0) * packet.time_base) or interval
                end = max(end, float(stamp * packet.time_base) + length)
            if packet.stream_index != stream.index:
                continue
            number, seconds = number + 1, timeline.seconds(packet)
            if packet.is_keyframe:
                keys.append((seconds, number, -1 if packet.pos is None else packet.pos, stamp or 0))
            # In an open GOP, the frames shown just before a key frame need the key frame before that.
            key = next((key for key in reversed(keys[-2:]) if key[0] <= seconds), None)
            if key and not packet.is_discard:  # a lossless cut keeps packets that are not to be shown
                yield seconds, number, *key[1:]

    in_file_order = np.fromiter(places(), PLACE)
    shown = in_file_order[np.argsort(in_file_order["seconds"], kind="stable")]
    shown["seconds"] = (shown["seconds"] - shown["seconds"][:1]).round(6)
    seekable = not stream.codec_context.has_b_frames or bool((np.diff(shown["packet"]) < 0).any())

    promised = (container.duration or 0) / av.time_base if is_indexed(container) else 0
    if container.format.name == "avi":  # FFmpeg shortens the duration to suit the file, but not the count
        promised = stream.frames * float(stream.time_base or 0)
    fault = f"cut short, at {end:.1f} of {promised:.1f} seconds" if end < promised - 0.5 else None
    return Stretch(range(len(shown)), shown, seekable), fault


def packets(container: InputContainer, *streams: VideoStream) -> Iterator["av.Packet[VideoStream]"]:
    """A file's packets from its present position, up to its end or to where it becomes unreadable."""
    try:
        yield from (packet for packet in container.demux(*streams) if packet.size)  # type: ignore[misc]
    except av.FFmpegError:
        return
