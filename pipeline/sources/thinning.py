"""Thins a video stream to a frame rate, decoding only key frames where those come often enough."""

import math
from collections.abc import Iterator

import av
from av.video.stream import VideoStream

from textond.pipeline.media.ffmpeg import decode
from textond.pipeline.sources.pace import Pace

# In intervals of the wanted rate: the gap between key frames that will do, and when the next is overdue.
_KEY_GAP, _KEY_OVERDUE = 1.1, 1.5
_MOST_HELD_BYTES = 64 << 20
_TICKS = 1_000_000  # in a second


class Thinner:
    """Takes every packet of a stream, and gives the frames to send, each with its time in seconds."""

    def __init__(self, stream: VideoStream, fps: float | None) -> None:
        self._stream, self._pace = stream, Pace(fps)
        self._last_key = -math.inf
        # While only key frames are decoded: the packets since the last. If the next is late, as with
        # encoders that space them out over a still scene, decoding catches up from these.
        self._held: list[av.Packet[VideoStream]] = []
        self._held_bytes = 0

    def feed(self, packet: "av.Packet[VideoStream]", seconds: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """The frames that are due, now that this packet has come."""
        packet.pts, packet.dts = round(seconds * _TICKS), None  # the decoder passes it on to the frame
        if packet.is_keyframe and self._last_key == -math.inf:
            self._last_key = seconds  # key frames are taken to be enough until one is late
        since_key = (seconds - self._last_key) / self._pace.interval if self._pace.interval else math.inf
        if packet.is_keyframe:
            if since_key <= _KEY_GAP and not self._held:
                decode(self._stream, None)  # drops the frames that it still holds
            self._last_key, self._held_bytes = seconds, 0
            self._held = [packet] if since_key <= _KEY_GAP else []
            if self._held:
                if self._pace.is_due(seconds):
                    for frame in decode(self._stream, packet) + decode(self._stream, None):
                        yield seconds, frame
                return
        elif self._held and since_key <= _KEY_OVERDUE and self._held_bytes < _MOST_HELD_BYTES:
            self._held.append(packet)
            self._held_bytes += packet.size
            return
        while self._held:
            decode(self._stream, self._held.pop(0))
        yield from self._due(decode(self._stream, packet))

    def finish(self) -> Iterator[tuple[float, av.VideoFrame]]:
        """The last frames of a file. Those of a live stream that has stopped would be stale."""
        return self._due(decode(self._stream, None))

    def _due(self, frames: list[av.VideoFrame]) -> Iterator[tuple[float, av.VideoFrame]]:
        for frame in frames:
            if self._pace.is_due(seconds := (frame.pts or 0) / _TICKS):
                yield seconds, frame
