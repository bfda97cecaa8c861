"""Replies on the requests socket, with a bound on the memory that unread ones take.

ZeroMQ alone would discard the replies that a slow reader has no room for, in silence, or, with a longer
queue, hold gigabytes.
"""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import zmq

from textond.client.connection import Socket
from textond.client.protocol import WORTH_NOT_COPYING
from textond.daemon.config.schema import MEGABYTE
from textond.daemon.server.sockets import MORE, NOBLOCK, Envelope

# A connection with nothing unread always gets its result, however large.
RESULT_BYTES_EACH = 64 * MEGABYTE
RESULT_BYTES_IN_ALL = 128 * MEGABYTE
# Errors have room of their own, so that a connection whose results do not fit can be told.
ERROR_BYTES_EACH = 16 * MEGABYTE
_BYTES_A_PART = 100  # what Python needs to hold one, beyond its contents


class _Reply(NamedTuple):
    envelope: Envelope
    body: bytes
    is_error: bool

    @property
    def size(self) -> int:
        return sum(len(part) + _BYTES_A_PART for part in (*self.envelope, self.body))


@dataclass(slots=True)
class _Unread:
    """One connection's replies."""

    waiting: deque[_Reply] = field(default_factory=deque)
    # Large results in ZeroMQ's own queue, each with its size. The few small ones there are not counted.
    leaving: deque[tuple[zmq.MessageTracker, int]] = field(default_factory=deque)
    result_bytes: int = 0
    error_bytes: int = 0
    is_full: bool = False  # a result did not fit, and none has been read since


class Replies:
    """Sends on a ROUTER socket, and keeps what a peer has no room for yet."""

    def __init__(self, router: Socket) -> None:
        self.undelivered = 0
        self._router = router
        self._last_sent = 0.0
        self._unread: dict[bytes, _Unread] = {}

    @property
    def has_unsent(self) -> bool:
        """Whether `flush` has something to try."""
        return any(unread.waiting for unread in self._unread.values())

    @property
    def is_being_read(self) -> bool:
        """Whether unsent replies are likely to find room soon."""
        return self.has_unsent and time.monotonic() - self._last_sent < 1

    def is_behind(self, envelope: Envelope) -> bool:
        """Whether labelling another frame for this peer would probably be in vain."""
        unread = self._unread.get(envelope[0])
        return unread is not None and unread.is_full

    def send_result(self, envelope: Envelope, body: bytes) -> bool:
        """Send a result now or later. Returns False if there is no room for it."""
        reply, peer = _Reply(envelope, body, is_error=False), envelope[0]
        if peer in self._unread:
            self._flush(peer)
        unread, size = self._unread.setdefault(peer, _Unread()), reply.size
        if unread.result_bytes and (
            unread.result_bytes + size > RESULT_BYTES_EACH
            or sum(each.result_bytes for each in self._unread.values()) + size > RESULT_BYTES_IN_ALL
        ):
            unread.is_full = True
            return False
        unread.result_bytes += size
        unread.waiting.append(reply)
        self._flush(peer)
        return True

    def send_error(self, envelope: Envelope, body: bytes) -> None:
        """Send an error now or later, or count it as undelivered."""
        reply, unread = _Reply(envelope, body, is_error=True), self._unread.setdefault(envelope[0], _Unread())
        if unread.error_bytes + reply.size > ERROR_BYTES_EACH:
            self.undelivered += 1
            return
        unread.error_bytes += reply.size
        unread.waiting.append(reply)
        self._flush(envelope[0])

    def flush(self) -> None:
        """Send what now fits, and note what has left."""
        for peer in list(self._unread):
            self._flush(peer)

    def _flush(self, peer: bytes) -> None:
        unread = self._unread[peer]
        while unread.leaving and unread.leaving[0][0].done:
            unread.result_bytes -= unread.leaving.popleft()[1]
            unread.is_full = False
        try:
            while unread.waiting:
                self._send_first(unread)
        except zmq.Again:
            return
        except zmq.ZMQError:  # the peer has gone
            self.undelivered += len(unread.waiting)
            unread.leaving.clear()
        if not unread.leaving:
            del self._unread[peer]

    def _send_first(self, unread: _Unread) -> None:
        reply = unread.waiting[0]
        for part in reply.envelope:
            self._router.send(part, NOBLOCK | MORE)
        is_large = len(reply.body) >= WORTH_NOT_COPYING
        tracker = self._router.send(reply.body, NOBLOCK, copy=not is_large, track=is_large)
        unread.waiting.popleft()
        self._last_sent = time.monotonic()
        if tracker:
            unread.leaving.append((tracker, reply.size))
        elif reply.is_error:
            unread.error_bytes -= reply.size
        else:
            unread.result_bytes -= reply.size
            unread.is_full = False
