"""The worker processes: starting them, watching them, and replacing them without a pause."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import zmq

from textond.client.protocol import Buffer, FrameError
from textond.daemon.logs import log
from textond.daemon.workers.channel import Channel
from textond.daemon.workers.tasks import Flat, Outcome, Task, Warm

Work = TypeVar("Work")  # the caller's record of a task, which comes back with its outcome

_WARM_UP_LIMIT = 900  # seconds; a first compilation on a small board takes minutes
_START_ATTEMPTS = 3


class Worker(Generic[Work]):
    """The main process's handle on one worker process."""

    def __init__(self, models: dict[str, bytes]) -> None:
        self.channel, theirs = Channel.create()
        self.output, their_output = socket.socketpair()
        with theirs, their_output:
            shared = theirs.fileno(), self.channel.memory
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "textond.daemon.workers.worker", *map(str, shared)],
                pass_fds=shared,
                stdin=subprocess.DEVNULL,
                # Decoders print complaints about each bad frame; these go through the log's rate limit.
                stdout=their_output.fileno(),
                stderr=their_output.fileno(),
                process_group=0,  # Ctrl-C is for the daemon, which then stops its workers in order
            )
        self.output.setblocking(False)
        self.models = frozenset(models)
        self.warm = False
        self.retiring = False
        self.work: Work | None = None
        self.since = time.monotonic()  # the start of the warm-up, or of the latest job


@dataclass
class Callbacks(Generic[Work]):
    """How the pool reports to its owner."""

    finished: Callable[[Work, Outcome | FrameError, memoryview], None]
    lost: Callable[[Work | None, str], None]  # a warm worker "died" or was "stuck", perhaps with a job
    cannot_start: Callable[[str], None]


class WorkerPool(Generic[Work]):
    """Keeps `count` warm workers that have the wanted models, a few replacements at a time."""

    def __init__(self, poller: zmq.Poller, callbacks: Callbacks[Work]) -> None:
        self.workers: list[Worker[Work]] = []
        self._poller = poller
        self._callbacks = callbacks
        self._models: dict[str, bytes] = {}
        self._count = 0
        self._unreaped: list[subprocess.Popen[bytes]] = []
        self._failed_starts = self._fresh_starts = 0
        self._next_start = 0.0

    def want(self, models: dict[str, bytes], count: int) -> None:
        """Aim for `count` workers that have these models, given by id. `settled` says when it is so."""
        self._models, self._count = models, count
        self._failed_starts, self._next_start = 0, 0.0
        self._fresh_starts = count  # see `_on_message`; bounded, as a full disk keeps no cache
        self._reconcile()

    @property
    def serving(self) -> list[Worker[Work]]:
        """The workers that may be given tasks."""
        return [worker for worker in self.workers if worker.warm and not worker.retiring]

    @property
    def settled(self) -> bool:
        """Whether the last `want` has been met."""
        return sum(map(self._has_models, self.serving)) == self._count == len(self.serving)

    def idle(self) -> list[Worker[Work]]:
        """The serving workers that have no task."""
        return [worker for worker in self.serving if worker.work is None]

    def assign(self, worker: Worker[Work], work: Work, task: Task, pixels: Buffer) -> None:
        """Send an idle worker a frame."""
        worker.work, worker.since = work, time.monotonic()
        self._send(worker, task.flatten(), pixels)

    def handle(self, events: dict[object, int]) -> None:
        """Read from the workers whose sockets the poller found ready."""
        for worker in list(self.workers):
            if worker.output.fileno() in events:
                self._log_output(worker)
            if worker.channel.socket.fileno() not in events:
                continue
            try:
                message, payload = worker.channel.receive()
            except (EOFError, OSError):
                self._lose(worker, "died")
            else:
                self._on_message(worker, message, payload)

    def tend(self, now: float, stuck_after: float) -> None:
        """Replace stuck workers, reap ended ones, and start those that are missing."""
        for worker in list(self.workers):
            limit = stuck_after if worker.warm else _WARM_UP_LIMIT
            working = worker.work is not None or not worker.warm
            if working and now - worker.since > limit and worker in self.workers:
                self._lose(worker, "stuck")
        self._unreaped = [process for process in self._unreaped if process.poll() is None]
        self._reconcile()

    def close(self) -> None:
        """End every worker."""
        for worker in list(self.workers):
            self._remove(worker)
        for process in self._unreaped:
            process.wait()

    def _has_models(self, worker: Worker[Work]) -> bool:
        return worker.models >= self._models.keys()

    def _reconcile(self) -> None:
        # Old workers leave only as new ones become warm, so capacity never dips.
        for worker in sorted(self.serving, key=self._has_models, reverse=True)[self._count :]:
            worker.retiring = True
        for worker in list(self.workers):
            outdated = not worker.warm and not self._has_models(worker)
            if outdated or (worker.retiring and worker.work is None):
                self._remove(worker)
        staying = [worker for worker in self.workers if not worker.retiring]
        missing = self._count - sum(map(self._has_models, staying))
        room = self._count + max(2, self._count // 4) - len(staying)  # bounds the memory that a reload takes
        for _ in range(min(missing, room)):
            if time.monotonic() >= self._next_start:
                self._start()

    def _start(self) -> None:
        try:
            worker: Worker[Work] = Worker(self._models)
        except OSError as error:
            self._start_failed(f"cannot start a worker: {error}")
            return
        self.workers.append(worker)
        for connection in (worker.channel.socket, worker.output):
            self._poller.register(connection.fileno(), zmq.POLLIN)
        self._send(worker, self._models, b"")

    def _send(self, worker: Worker[Work], message: object, payload: Buffer) -> None:
        try:
            worker.channel.send(message, payload)
        except OSError:
            worker.process.kill()  # it has died already; the next poll finds its socket closed

    def _on_message(self, worker: Worker[Work], message: Warm | Flat | FrameError, data: memoryview) -> None:
        if isinstance(message, Warm):
            worker.warm, self._failed_starts = True, 0
            if message.filled_cache and self._fresh_starts > 0:
                # Compiling leaves about 150 MB behind for good, so start again from the cache.
                self._fresh_starts -= 1
                self._remove(worker)
            self._reconcile()
        elif worker.work is not None:
            work, worker.work = worker.work, None
            outcome = message if isinstance(message, FrameError) else Outcome.restore(message)
            self._callbacks.finished(work, outcome, data)
            worker.channel.trim()
        elif isinstance(message, FrameError):
            self._remove(worker)
            self._failed_starts += _START_ATTEMPTS  # it refused a model, and would do so again
            self._start_failed(f"a worker cannot run the model: {message.message}")

    def _lose(self, worker: Worker[Work], reason: str) -> None:
        self._remove(worker)
        cause = "was stuck" if reason == "stuck" else f"died ({_ending(worker.process)})"
        if worker.warm:
            log.warning("worker %d %s; replacing it", worker.process.pid, cause)
            self._callbacks.lost(worker.work, reason)
        else:
            self._start_failed(f"a worker {cause} while warming up")
        self._reconcile()

    def _start_failed(self, cause: str) -> None:
        self._next_start = time.monotonic() + min(self._failed_starts, 15)
        self._failed_starts += 1
        if self._failed_starts >= _START_ATTEMPTS:
            self._callbacks.cannot_start(cause)
        else:
            log.warning("%s; trying again", cause)

    def _log_output(self, worker: Worker[Work]) -> None:
        try:
            text = worker.output.recv(4096).decode(errors="replace").strip()
        except OSError:
            return
        if text:
            log.warning("worker %d printed: %s", worker.process.pid, text)

    def _remove(self, worker: Worker[Work]) -> None:
        self.workers.remove(worker)
        self._log_output(worker)
        worker.process.kill()
        self._unreaped.append(worker.process)
        for connection in (worker.channel.socket, worker.output):
            self._poller.unregister(connection.fileno())
        worker.channel.close()
        worker.output.close()


def _ending(process: subprocess.Popen[bytes]) -> str:
    try:
        status = process.wait(0.01)
    except subprocess.TimeoutExpired:
        return "cause unknown"
    return f"exit status {status}" if status >= 0 else str(signal.strsignal(-status))
