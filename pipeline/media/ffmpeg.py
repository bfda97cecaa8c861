"""What files and live streams share of FFmpeg (through PyAV): opening, decoding and converting to BGR."""

from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import MAX_PIXELS, TooLarge, fitted_size

DEFAULT_FPS = 25.0  # FFmpeg's own guess for a stream that states none


def open_file(
    path: Path, *, threads: int = 1, header_only: bool = False
) -> tuple[InputContainer, VideoStream]:
    """A video file and its picture stream. `threads` is for the decoder; 0 means every core.

    FFmpeg decodes some frames to learn about a file. `header_only` spares that, if none will be wanted.
    """
    try:
        # With the prefix, "12:00.mp4" is not taken for a protocol. The list keeps playlists off the network.
        name, options = f"file:{path}", {"protocol_whitelist": "file"}
        decoding = {"skip_frame": "all"} if header_only else {}
        container = av.open(name, options=decoding, container_options=options)
        if container.format.name == "jpeg_pipe":  # the same files, but only "mjpeg" can seek in them
            container.close()
            container = av.open(name, format="mjpeg", container_options=options)
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except av.FFmpegError:
        raise InputError(f"{path}: not a readable video") from None
    try:
        return container, picture_stream(container, threads)
    except InputError as error:
        container.close()
        raise type(error)(f"{path}: {error}") from None


def picture_stream(container: InputContainer, threads: int = 1) -> VideoStream:
    """The container's first video stream that is not cover art, ready to decode."""
    stream = next((s for s in container.streams.video if not s.disposition & Disposition.attached_pic), None)
    if stream is None:
        raise InputError("not a readable video: it holds no pictures")
    decoder = stream.codec_context
    if decoder is None:
        raise InputError("its video codec is not supported; export it as H.264 in MP4")
    if decoder.width * decoder.height > MAX_PIXELS:
        raise TooLarge(f"{decoder.width}x{decoder.height} is over the limit of {MAX_PIXELS:,} pixels")
    decoder.options = {"max_pixels": str(MAX_PIXELS)}  # the size can change in mid-stream
    decoder.thread_count, decoder.thread_type = threads, "AUTO"
    return stream


def frame_rate(stream: VideoStream) -> float:
    """Frames a second; their average if the rate varies."""
    if stream.container.format.flags & Flags.no_timestamps.value:  # the average is then only a default
        return float(stream.codec_context.framerate or DEFAULT_FPS)
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)


def is_indexed(container: InputContainer) -> bool:
    """Whether times are unique and the header's duration holds. Not so in raw streams and MPEG-TS."""
    return not container.format.flags & (Flags.no_timestamps.value | Flags.ts_discont.value)


def decode(stream: VideoStream, packet: "av.Packet[VideoStream] | None") -> list[av.VideoFrame]:
    """The frames that a packet completes, none if it is damaged. None drains the decoder and resets it."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return []
    finally:
        if packet is None:
            stream.codec_context.flush_buffers()


class Converter:
    """Turns decoded frames into upright BGR, scaling and converting from YUV in one pass."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()  # keeps its tables from frame to frame

    def __call__(self, frame: av.VideoFrame, longest_side: int | None = None) -> U8:
        width, height = fitted_size(frame.width, frame.height, longest_side)
        bgr = self._reformatter.reformat(frame, width, height, "bgr24", interpolation="AREA", threads=1)
        return np.ascontiguousarray(np.rot90(bgr.to_ndarray(), round(frame.rotation / 90)), np.uint8)
