"""Messages between the daemon and one worker, over a socket pair.

The daemon's end never blocks, so a stuck worker cannot hold it up; multiprocessing's pipes would.
"""

import pickle
import socket
import struct
from collections import deque
from typing import Any

import numpy as np

from textond.client.protocol import Buffer

_SIZES = struct.Struct("<QQ")
_KERNEL_BUFFER = 4 << 20


class Channel:
    """Each message is a small pickled object and a payload of bytes that is not copied on the way."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _KERNEL_BUFFER)
        self._unsent: deque[memoryview] = deque()
        self._expect(_SIZES.size, None)

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def send(self, message: object, payload: Buffer = b"") -> None:
        """Send what the kernel will take now; `flush` sends the rest."""
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self._unsent += memoryview(_SIZES.pack(len(payload), len(pickled))), memoryview(payload)
        self._unsent.append(memoryview(pickled))
        self.flush()

    def flush(self) -> None:
        while self._unsent:
            try:
                sent = self.socket.sendmsg(self._unsent)
            except BlockingIOError:
                return
            while self._unsent and sent >= len(self._unsent[0]):
                sent -= len(self._unsent.popleft())
            if sent:
                self._unsent[0] = self._unsent[0][sent:]

    def receive(self) -> tuple[Any, memoryview] | None:
        """The next message, or None if a non-blocking socket has not had all of it yet."""
        while True:
            try:
                count = self.socket.recv_into(self._buffer[self._filled :])
            except BlockingIOError:
                return None
            if count == 0:
                raise EOFError
            self._filled += count
            if self._filled < len(self._buffer):
                continue
            whole, split = self._buffer, self._payload_size
            if split is None:
                payload_size, pickle_size = _SIZES.unpack(whole)
                self._expect(payload_size + pickle_size, payload_size)
            else:
                self._expect(_SIZES.size, None)
                return pickle.loads(whole[split:]), whole[:split]

    def _expect(self, size: int, payload_size: int | None) -> None:
        self._buffer = np.empty(size, np.uint8).data  # unlike a bytearray, not zeroed first
        self._filled = 0
        self._payload_size = payload_size
