"""Messages between the daemon and one worker, which take turns to write in shared memory.

Only a message's size goes through their socket. So a frame is copied once, and the daemon never
waits for a stuck worker, as it would on a full pipe.
"""

import ctypes
import io
import mmap
import os
import pickle
import socket
import struct
from typing import Any

from textond.client.protocol import Buffer
from textond.daemon.workers.allocator import LARGEST_KEPT

_SIZES = struct.Struct("<QQ")
_MFD_CLOEXEC = 1  # from sys/mman.h


def _anonymous_file() -> int:
    """A file in memory. libc is called directly, as conda's Python is built without `os.memfd_create`."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"textond-frames", _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


class Channel:
    """Each message is a small pickled object and a payload. An end sends only when its turn has come."""

    def __init__(self, connection: socket.socket, memory: int) -> None:
        self.socket, self.memory = connection, memory
        self._memory_file = io.FileIO(memory)  # closes it even if the worker never starts
        self._mapped = memoryview(b"")

    @classmethod
    def create(cls) -> tuple["Channel", socket.socket]:
        """The daemon's end, and the socket for the worker's, which also needs `memory`."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        return cls(ours, _anonymous_file()), theirs

    def send(self, message: object, *payload: Buffer) -> None:
        """Hand the other end a message, which gives it the turn. The payload's parts arrive joined."""
        pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        end = sum(map(len, payload)) + len(pickled)
        if end > len(self._mapped):
            os.posix_fallocate(self.memory, 0, end + mmap.PAGESIZE)
            self._map()
        split = 0
        for part in payload:
            self._mapped[split : split + len(part)] = part
            split += len(part)
        self._mapped[split:end] = pickled
        self.socket.send(_SIZES.pack(split, end))

    def receive(self) -> tuple[Any, memoryview]:
        """Wait for the next message. Its payload lasts until this end sends or trims."""
        if not (sizes := self.socket.recv(_SIZES.size)):
            raise EOFError
        split, end = _SIZES.unpack(sizes)
        if end > len(self._mapped):
            self._map()
        return pickle.loads(self._mapped[split:end]), self._mapped[:split]

    def trim(self, keep: int = LARGEST_KEPT) -> None:
        """Give back what a model or an unusually large frame took. Only the end whose turn it is may."""
        if len(self._mapped) > keep:
            assert isinstance(self._mapped.obj, mmap.mmap)
            self._mapped.obj.madvise(mmap.MADV_REMOVE, keep)

    def close(self) -> None:
        """Release this end. The other then gets EOFError."""
        self.socket.close()
        self._memory_file.close()
        self._mapped = memoryview(b"")

    def _map(self) -> None:
        self._mapped = memoryview(mmap.mmap(self.memory, 0))
