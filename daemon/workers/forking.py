"""Workers that start together are forks of one warm process, and so share its libraries, kernels and models.

Only a worker that has not yet had a frame forks. The daemon adopts the forks, so they do not depend on it.
"""

import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36  # from linux/prctl.h


def become_adopter() -> bool:
    """Have this process's orphaned descendants become its children. Returns whether the kernel agreed."""
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments) == 0)


def can_fork() -> bool:
    """Whether this is the only thread. Another one might hold a lock, which a fork would never get."""
    return len(list(Path("/proc/self/task").iterdir())) == 1


def fork_orphan() -> int:
    """As `os.fork`, but the new process becomes a child of the adopter. Raises OSError."""
    reader, writer = os.pipe()
    if (middle := os.fork()) == 0:
        pid = -1
        try:
            if (pid := os.fork()) == 0:
                os.close(reader)
                os.close(writer)
                return 0
            os.write(writer, str(pid).encode())
        finally:
            if pid:
                os._exit(0)
    os.close(writer)
    os.waitpid(middle, 0)
    with os.fdopen(reader) as answer:
        if not (text := answer.read()):
            raise OSError("cannot fork")
    return int(text)


class AdoptedProcess:
    """What the pool uses of `subprocess.Popen`, for a child that was not started by it."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: int | None = None

    def poll(self) -> int | None:
        """The exit status, or minus the signal; None while it runs."""
        if self._status is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])
        return self._status

    def wait(self, timeout: float = float("inf")) -> int:
        """As `poll`, once it has ended. Raises subprocess.TimeoutExpired."""
        deadline = time.monotonic() + timeout
        while (status := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(str(self.pid), timeout)
            time.sleep(0.001)
        return status

    def kill(self) -> None:
        """End it. Until it is reaped, its number cannot be another process's."""
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
