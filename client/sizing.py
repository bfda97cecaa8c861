"""Asking the daemon how small a camera's frames may be sent."""

import contextlib
import math
import time

import zmq

from textond.client import endpoints, protocol
from textond.client.connection import Connection, Keys
from textond.client.protocol import FrameError

_ASK_EVERY = 2.0  # seconds
_FIRST_WAIT_MS = 500


class SizeAdvice(Connection):
    """Follows the size that the daemon's model can use, through reloads and restarts.

    Only the first answer is waited for, briefly, so a daemon that is away holds up no frame.
    """

    def __init__(
        self, camera: str, fps: float | None, endpoint: str = endpoints.REQUESTS, *, keys: Keys | None = None
    ) -> None:
        super().__init__(zmq.DEALER, endpoint, keys, {zmq.SNDHWM: 1, zmq.RCVHWM: 4})
        self._question = protocol.pack({"camera": camera, "fps": fps, "ask": protocol.LEAST_SIDE})
        self._asked, self._is_waiting = -math.inf, False
        self._least_side: int | None = None

    def least_side(self) -> int | None:
        """The longest side below which frames would lose something, or None to send them whole."""
        patience, now = _FIRST_WAIT_MS if self._asked == -math.inf else 0, time.monotonic()
        if now - self._asked >= _ASK_EVERY:
            if self._is_waiting and not self._socket.poll(0):
                self._least_side = None  # the daemon may come back with another model
            self._asked, self._is_waiting = now, True
            with contextlib.suppress(zmq.Again):
                self._socket.send(self._question, zmq.NOBLOCK)
        while self._is_waiting and self._socket.poll(patience):
            self._read_answers()
        return self._least_side

    def _read_answers(self) -> None:
        self._is_waiting = False
        while self._socket.poll(0):
            with contextlib.suppress(FrameError):
                side = protocol.unpack(self._socket.recv()).get(protocol.LEAST_SIDE)  # an error has none
                self._least_side = side if type(side) is int and side > 0 else None
