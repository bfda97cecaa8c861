"""Devices and network cameras, read without pause and opened again after each stall or drop."""

import logging
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import av
import cv2
import httpx2
import numpy as np

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import to_8_bits
from textond.pipeline.media.ffmpeg import picture_stream
from textond.pipeline.media.shots import Shot, ShotConverter
from textond.pipeline.sources.addresses import public_name
from textond.pipeline.sources.http_camera import OtherMedia, http_frames
from textond.pipeline.sources.pace import Pace
from textond.pipeline.sources.thinning import Thinner
from textond.pipeline.sources.tls import establish_trust, load_context, uses_tls

log = logging.getLogger("textond")

STALL_SECONDS = 10.0

_FIRST_RETRY, _LONGEST_RETRY = 0.5, 15.0
_ONE_THREAD_PIXELS = 1920 * 1088  # each further decoding thread holds back a frame
# Frames wait while FFmpeg studies a new stream, so it gets half a second and not five.
_STREAM_OPTIONS = {"analyzeduration": "500000", "fpsprobesize": "0"}
_FAULTS = (ValueError, OSError, av.FFmpegError, httpx2.HTTPError, httpx2.InvalidURL)


def live_shots(
    source: str,
    fps: float | None,
    *,
    ca_file: Path | None = None,
    name: str | None = None,
    stall_seconds: float = STALL_SECONDS,
) -> Generator[Shot, None, None]:
    """A device's or stream's frames, for ever. Logs call it by its host, and by `name` if that is given."""
    if ca_file:
        load_context(ca_file)  # a wrong path is not worth trying again
    shown, retry = public_name(source), _FIRST_RETRY
    shown, kind = f"{shown} (camera {name!r})" if name else shown, {"kind": name or shown}
    while True:
        has_frames, cause = False, "it sends no pictures"
        try:
            for picture in _connect(source, fps, ca_file, stall_seconds):
                if not has_frames:
                    log.info("reading %s", shown, extra=kind)
                has_frames = True
                yield picture
        except _FAULTS as error:
            cause = describe_fault(error)
        retry = _FIRST_RETRY if has_frames else min(2 * retry, _LONGEST_RETRY)
        if has_frames:
            log.warning("%s stalled or closed: %s; reconnecting", shown, cause, extra=kind)
        else:
            log.warning("cannot open %s: %s; trying again in %g s", shown, cause, retry, extra=kind)
        time.sleep(retry)


def live_frames(source: str, fps: float | None, **options: Any) -> Generator[U8, None, None]:
    """`live_shots` as whole BGR pictures, without the damaged ones."""
    convert = ShotConverter()
    with closing(live_shots(source, fps, **options)) as shots:
        for shot in shots:
            try:
                yield to_8_bits(convert(shot)[0], None)
            except InputError as error:
                log.warning("a frame was dropped: %s", error)


def describe_fault(error: BaseException) -> str:
    """Why a camera cannot be read. The libraries' own messages may quote its address, password and all."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        remedy = "to trust it, save it and name the file as ca_file"
        return f"its certificate was refused ({error.verify_message}); {remedy}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, av.HTTPUnauthorizedError):
        return "it refused the login, or wants one"
    if isinstance(error, TimeoutError | httpx2.TimeoutException | av.ExitError):
        return "it does not answer"
    if isinstance(error, OSError | av.FFmpegError) and error.strerror:
        return str(error.strerror)
    if cause := error.__cause__ or error.__context__:
        return describe_fault(cause)
    if isinstance(error, ValueError | httpx2.InvalidURL):
        return "its address is not a valid URL"
    return f"its answer cannot be used ({type(error).__name__})"


def _connect(source: str, fps: float | None, ca_file: Path | None, stall_seconds: float) -> Iterator[Shot]:
    if "://" not in source:
        yield from _device_frames(source, fps)
        return
    context, options = establish_trust(source, ca_file, stall_seconds) if uses_tls(source) else (None, {})
    if source.startswith(("http://", "https://")):
        with suppress(OtherMedia):
            yield from http_frames(source, fps, context or load_context(ca_file), stall_seconds)
            return
    if source.startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"  # lost UDP packets smear the picture
    yield from _stream_frames(source, fps, _STREAM_OPTIONS | options, stall_seconds)


def _stream_frames(
    url: str, fps: float | None, options: dict[str, str], stall_seconds: float
) -> Iterator[Shot]:
    asked = time.monotonic()
    with av.open(url, container_options=options, timeout=stall_seconds) as container:
        stream = picture_stream(container)
        if stream.codec_context.width * stream.codec_context.height > _ONE_THREAD_PIXELS:
            stream.codec_context.thread_count = 2
        thinner = Thinner(stream, fps)
        for packet in container.demux(stream):
            # When a read times out, FFmpeg first hands over what it had been holding back.
            if (now := time.monotonic()) - asked >= stall_seconds:
                raise TimeoutError
            if packet.size:
                yield from (picture for _, picture in thinner.feed(packet, now))
            asked = time.monotonic()


def _device_frames(source: str, fps: float | None) -> Iterator[Shot]:
    path = f"/dev/video{source}" if source.isdecimal() else source
    capture = cv2.VideoCapture(int(source)) if source.isdecimal() else cv2.VideoCapture(source, cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            Path(path).open("r+b", buffering=0).close()  # raises the cause, which OpenCV keeps to itself
            raise InputError("it is busy, or not a camera")
        pace = Pace(fps)
        while capture.grab():  # every frame, or old ones would pile up in the buffers
            if pace.is_due(time.monotonic()) and (picture := capture.retrieve())[0]:
                yield np.asarray(picture[1], np.uint8)
    finally:
        capture.release()
