"""The socket for imagezmq's ImageSender, whose frames are put into the terms of our own protocol."""

import contextlib
import json
import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any

import zmq

from textond.client import protocol
from textond.client.connection import Socket
from textond.client.encodings import PLAIN
from textond.client.protocol import Buffer, Fields, FrameError
from textond.daemon.server.live import LiveFrames
from textond.daemon.server.sockets import NOBLOCK, drain, open_envelope

_OK = b"OK"
_DTYPES = {"uint8": "u1", "uint16": "u2", "float32": "f4"}
_ROLL_CALL_SECONDS = 1.0
_ROLL_CALL_ADDRESS = "inproc://imagezmq-roll-call"
_ID_COUNT = 2**32
_MOST_EARLY_PEERS = 1024  # those that may have connected before the first roll call


class ImagezmqHub:
    """Answers every frame with OK, and wakes the senders that a lost connection has left waiting for one.

    An ImageSender is a REQ socket with no time-out. If its frame was on the way when the daemon stopped or
    crashed, it connects again by itself, but then waits for ever. So a peer that connects and says nothing
    is sent an OK unasked. One that was not waiting discards that when it next sends.

    A ROUTER does not announce silent peers, but libzmq numbers its peers in sequence. So a peer of our own
    connects at intervals: the numbers between its last one and its new one are the newcomers'.
    """

    def __init__(self, router: Socket, live: LiveFrames) -> None:
        self._router, self._live = router, live
        router.bind(_ROLL_CALL_ADDRESS)
        self._token = secrets.token_bytes(16)  # tells our own peer's message from any other
        self._next_roll_call = 0.0
        self._last_number: int | None = None
        self._newcomers: list[bytes] = []
        self._heard: set[bytes] = set()

    def receive(self) -> None:
        """Take in the messages that are waiting."""
        for message in drain(self._router):
            envelope, parts = open_envelope(message)
            if len(parts[0]) == len(self._token) and parts[0] == self._token:
                self._wake_silent_peers(int.from_bytes(envelope[0]))
                continue
            self._heard.add(envelope[0])
            # Whatever the frame is like: the sender takes no notice of other answers.
            self._router.send_multipart([*envelope, _OK])
            self._live.take(parts, partial(translate, peer=_peer_host(message[-1])))

    def tend(self, now: float) -> None:
        """Look for new peers, if that is due."""
        if now >= self._next_roll_call:
            self._next_roll_call = now + _ROLL_CALL_SECONDS
            with self._router.context.socket(zmq.DEALER) as caller:
                caller.connect(_ROLL_CALL_ADDRESS)
                caller.send(self._token, NOBLOCK)

    def _wake_silent_peers(self, number: int) -> None:
        # The previous round's newcomers: by now, one that had a frame to send has sent it.
        for peer in self._newcomers:
            if peer not in self._heard:
                self._router.send_multipart([peer, b"", _OK])  # dropped if the peer has gone
        last = number - _MOST_EARLY_PEERS if self._last_number is None else self._last_number
        numbers = ((last + step) % _ID_COUNT for step in range(1, (number - last) % _ID_COUNT))
        self._newcomers = [peer for each in numbers if (peer := each.to_bytes(5)) not in self._heard]
        self._last_number, self._heard = number, set()


def translate(parts: Sequence[Buffer], fields: Fields, peer: str) -> None:
    """Fill `fields` from imagezmq's JSON header. After a FrameError it holds the camera, if that is known."""
    protocol.check_header_size(parts[0])
    try:
        header = json.loads(bytes(parts[0]))
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or "msg" not in header:
        raise FrameError("bad_header", "the first part is not imagezmq's JSON header")
    fields |= {"v": protocol.VERSION, "camera": _camera(header["msg"]) or f"imagezmq {peer}".strip()}
    if "shape" not in header:
        fields["encoding"] = protocol.compressed_encoding(parts[-1]) or "jpeg"
        return
    match _DTYPES.get(str(header.get("dtype"))), header["shape"]:
        case str(dtype), [height, width] | [height, width, 1]:
            fields |= {"encoding": PLAIN[dtype, 1], "width": width, "height": height}
        case str(dtype), [height, width, 3]:
            fields |= {"encoding": PLAIN[dtype, 3], "width": width, "height": height}
        case _:
            raise FrameError("bad_image", "send a uint8, uint16 or float32 array that is grey or BGR")


def _camera(msg: Any) -> str | None:
    """`msg` is usually the camera's name, but may be any JSON value."""
    if isinstance(msg, dict):
        msg = msg.get("camera", msg.get("name"))
    return str(msg) if type(msg) in (str, int) else None


def _peer_host(part: zmq.Frame) -> str:
    with contextlib.suppress(zmq.ZMQError):
        return str(part.get("Peer-Address")).partition("localhost:")[0]  # over ipc it holds a process id
    return ""
