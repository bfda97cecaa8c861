"""Sending frames: live with Sender, or one at a time with an answer with Client."""

import math
import os
import time
import warnings
import weakref
from typing import Any

import numpy as np
import zmq
from numpy.typing import NDArray

from textond.client import endpoints, protocol
from textond.client.connection import HEARTBEATS, SILENCE_MS, Connection, Keys, Socket
from textond.client.delivery import Delivery
from textond.client.encodings import PLAIN, RAW, SIGNATURES
from textond.client.protocol import Buffer, FrameError, Header
from textond.client.results import Result

Pixels = NDArray[np.uint8 | np.uint16 | np.float32] | Buffer

_HEADER_KEYS = frozenset(Header._fields)


class Sender(Connection):
    """One camera's live frames. Use it from one thread at a time.

    A picture is a uint8 array or the bytes of a JPEG or PNG file. Arrays are BGR (height, width, 3) or
    grey (height, width) unless `encoding` says "rgb8", "yuyv" (height, width, 2) or "nv12"
    (height * 3 / 2, width). Flat bytes in a raw encoding also need `width` and `height`.
    For a model that was trained on deep pictures, arrays are uint16 or float32, grey or BGR.

    Closing waits, for up to 30 seconds, until the daemon has read every frame that was sent.
    """

    def __init__(
        self, camera: str, endpoint: str = endpoints.FRAMES, *, keys: Keys | None = None, timeout: float = 1.0
    ) -> None:
        # IMMEDIATE: frames do not pile up, to arrive stale, while the daemon is away.
        options: dict[int, int] = {zmq.IMMEDIATE: 1, zmq.SNDHWM: 2}
        super().__init__(zmq.PUSH, endpoint, keys, options | {zmq.SNDTIMEO: round(timeout * 1000)})
        self.camera = camera
        self._count = 0

    def _before_connecting(self) -> None:
        self._delivery = Delivery(self._socket, patience=SILENCE_MS / 1000)
        self._finalizer.detach()
        self._finalizer = weakref.finalize(self, _finish, self._delivery, self.endpoint, os.getpid())

    def send(
        self,
        picture: Pixels,
        encoding: str | None = None,
        *,
        width: int | None = None,
        height: int | None = None,
        seq: float | None = None,
        ts: float | None = None,
        frame_size: tuple[int, int] | None = None,
    ) -> bool:
        """Send a frame. Returns False if the daemon did not take it within the timeout.

        `seq` defaults to a count of calls and `ts` to the present time. If the picture has been scaled
        down, `frame_size` is the camera's own (width, height), which results then have.
        """
        seq = self._count if seq is None else seq
        ts = time.time() if ts is None else ts
        sizes = {"width": width, "height": height}
        if frame_size:
            sizes["frame_width"], sizes["frame_height"] = frame_size
        parts = frame_parts(picture, encoding, camera=self.camera, seq=seq, ts=ts, **sizes)
        protocol.check_frame(protocol.unpack_header(parts), parts)  # a live frame gets no error back
        self._count += 1
        self._delivery.follow()
        try:
            _send(self._socket, parts, copy=True)
        except zmq.Again:
            return False
        return True


class Client(Connection):
    """Requests, each with its own answer. Use it from one thread at a time."""

    def __init__(
        self, endpoint: str = endpoints.REQUESTS, *, keys: Keys | None = None, timeout: float = 30.0
    ) -> None:
        # RELAXED and CORRELATE let a request follow one that timed out, and discard the late answer.
        options: dict[int, int] = {zmq.IMMEDIATE: 1, zmq.REQ_RELAXED: 1, zmq.REQ_CORRELATE: 1}
        super().__init__(zmq.REQ, endpoint, keys, options | HEARTBEATS)
        self.timeout = timeout
        self._timeouts: dict[int, int] = {}

    def segment(
        self, picture: Pixels, encoding: str | None = None, *, camera: str = "request", **header: Any
    ) -> Result:
        """Label a picture (see Sender). Raises FrameError if it is refused, TimeoutError if nobody answers.

        `header` takes the protocol's other keys: width, height, seq, ts, labels_size, labels_encoding,
        confidence and min_confidence. The name of a configured camera selects its model and zones.
        """
        parts = frame_parts(picture, encoding, camera=camera, **header)
        deadline = time.monotonic() + self.timeout
        try:
            self._wait_at_most(zmq.SNDTIMEO, self.timeout)
            # The caller cannot change the picture before the reply, so a large one need not be copied.
            _send(self._socket, parts, copy=len(parts[1]) < protocol.WORTH_NOT_COPYING)
            self._wait_at_most(zmq.RCVTIMEO, deadline - time.monotonic())
            return Result.unpack(self._socket.recv(copy=False).buffer)
        except zmq.Again:
            raise TimeoutError(
                f"no answer from {self.endpoint} in {self.timeout:g} s: is `textond serve` running there?"
            ) from None

    def _wait_at_most(self, option: int, seconds: float) -> None:
        milliseconds = max(0, math.ceil(seconds * 1000))
        if self._timeouts.get(option) != milliseconds:  # it seldom differs, and setting it is slow
            self._socket.set(option, milliseconds)
            self._timeouts[option] = milliseconds


def _finish(delivery: Delivery, endpoint: str, owner: int) -> None:
    # A forked child inherits this clean-up but not ZeroMQ's threads.
    if os.getpid() == owner and not delivery.close():
        warnings.warn(f"the daemon at {endpoint} did not read the last frames", RuntimeWarning, stacklevel=1)


def _send(socket: Socket, parts: list[Buffer], *, copy: bool) -> None:
    """As `send_multipart`, without its checks, which take as long as the sending."""
    socket.send(parts[0], zmq.SNDMORE)
    socket.send(parts[1], 0, copy)


def frame_parts(picture: Pixels, encoding: str | None, **header: Any) -> list[Buffer]:
    """The two parts of a frame."""
    if isinstance(picture, np.ndarray):
        dtype = picture.dtype.str[1:]  # without the byte order
        if (dtype, 1) not in PLAIN or picture.size == 0:
            found = f"{picture.dtype} {picture.shape}"
            raise FrameError("bad_image", f"expected uint8, uint16 or float32 pixels, not {found}")
        pixels = np.ascontiguousarray(picture, f"<{dtype}").view(np.uint8).data.cast("B")
        if picture.ndim > 1 and encoding not in SIGNATURES:
            encoding, header["width"], header["height"] = _describe(picture.shape, dtype, encoding)
    elif isinstance(picture, Buffer):
        pixels = memoryview(picture).cast("B")
    else:
        raise FrameError("bad_image", f"a picture is a numpy array or bytes, not {type(picture).__name__}")
    encoding = encoding or protocol.compressed_encoding(pixels)
    if encoding is None:
        raise FrameError("bad_image", "these bytes are no JPEG or PNG file: give encoding, width and height")
    if unknown := header.keys() - _HEADER_KEYS:
        raise TypeError(f"a frame's header has no key {unknown.pop()!r}")
    fields = {"encoding": encoding}
    for key, value in header.items():
        if value is not None:
            fields[key] = value.item() if isinstance(value, np.generic) else value
    return [protocol.pack(fields), pixels]


def _describe(shape: tuple[int, ...], dtype: str, encoding: str | None) -> tuple[str, int, int]:
    rows, width, *rest = shape
    channels = rest or [1]
    encoding = encoding or PLAIN[dtype, 1 if channels == [1] else 3]
    if encoding not in RAW:  # the check of the header names the choices
        return encoding, width, rows
    if channels != [RAW[encoding].channels] or not RAW[encoding].dtype.endswith(dtype):
        raise FrameError("bad_image", f"a {np.dtype(dtype)} array of shape {shape} is not {encoding}")
    return encoding, width, RAW[encoding].height(rows)
