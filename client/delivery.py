"""Closing a PUSH socket only once the daemon has read all that was sent on it.

ZeroMQ's linger ends when the last byte is in the kernel's hands. But if an ipc connection closes while the
daemon's queue is full, the daemon's ZeroMQ discards what it has not yet read. So the connection is kept
open through a copy of its descriptor, and only shut for writing. The daemon closes its end once it has
read as far as that, which is the acknowledgement that PUSH lacks.
"""

import contextlib
import socket
import struct
import time

import zmq

from textond.client.connection import Socket

_EVENT = struct.Struct("=HI")  # the first part of a monitor's message: the event, and the descriptor


class Delivery:
    """Follows the connection of a socket that has not yet been connected."""

    def __init__(self, sending: Socket, patience: float) -> None:
        self._sending, self._patience = sending, patience
        self._descriptor: int | None = None
        address = f"inproc://connection-{id(self)}"
        sending.monitor(address, zmq.EVENT_CONNECTED | zmq.EVENT_DISCONNECTED)
        self._monitor: Socket = sending.context.socket(zmq.PAIR)
        self._monitor.set(zmq.RCVHWM, 0)  # a full queue would block ZeroMQ's thread
        self._monitor.connect(address)

    def follow(self) -> bool:
        """Take note of connections made and lost, and say whether there were any."""
        changed = False
        while self._monitor.get(zmq.EVENTS) & zmq.POLLIN.value:  # type: ignore[operator]
            event, descriptor = _EVENT.unpack(self._monitor.recv_multipart()[0])
            self._descriptor, changed = descriptor if event == zmq.EVENT_CONNECTED else None, True
        return changed

    def close(self) -> bool:
        """End the socket and its context. Returns False if the daemon did not read everything in time."""
        deadline = time.monotonic() + self._patience
        connection = self._copy_connection()
        self._sending.monitor(None, 0)
        self._monitor.close(0)
        self._sending.close(round(1000 * self._patience))
        self._sending.context.term()
        if connection is None:
            return True
        with connection:
            try:
                connection.shutdown(socket.SHUT_WR)
                while (left := deadline - time.monotonic()) > 0:
                    connection.settimeout(left)
                    if not connection.recv(4096):
                        return True
            except OSError as error:  # unless it is a time-out, the daemon has gone and needs nothing more
                return not isinstance(error, TimeoutError)
        return False

    def _copy_connection(self) -> socket.socket | None:
        self.follow()
        if self._descriptor is None:
            return None
        with contextlib.suppress(OSError):
            copy = socket.dup(self._descriptor)
            # ZeroMQ reports a loss before it closes the descriptor, so no news means the right copy.
            if not self.follow():
                return socket.socket(fileno=copy)
            socket.close(copy)
        return None
