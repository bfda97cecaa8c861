"""The worker processes: starting them, watching them, and replacing them without a pause."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

import zmq

from textond.client.protocol import Buffer, FrameError
from textond.daemon.logs import log
from textond.daemon.workers.channel import Channel
from textond.daemon.workers.forking import AdoptedProcess, become_adopter
from textond.daemon.workers.tasks import Flat, Outcome, Task, Warm

Work = TypeVar("Work")  # the caller's record of a task, which comes back with its outcome

_WARM_UP_LIMIT = 900  # seconds; a first compilation on a small board takes minutes
_START_ATTEMPTS = 3


Process = subprocess.Popen[bytes] | AdoptedProcess


class _Link:
    """The daemon's connections to one worker, and the worker's ends until it has been started."""

    def __init__(self) -> None:
        self.channel, theirs = Channel.create()
        self.output, their_output = socket.socketpair()
        self.output.setblocking(False)
        self._their_ends = theirs, their_output
        self.descriptors = theirs.fileno(), self.channel.memory, their_output.fileno()

    def close_their_ends(self) -> None:
        for end in self._their_ends:
            end.close()

    def close(self) -> None:
        self.close_their_ends()
        self.channel.close()
        self.output.close()


class Worker(Generic[Work]):
    """The main process's handle on one worker process."""

    def __init__(self, process: Process, link: _Link, models: frozenset[str]) -> None:
        self.process, self.channel, self.output, self.models = process, link.channel, link.output, models
        self.forks: list[_Link] = []  # for the workers that it will fork once it is warm
        self.warm = False
        self.retiring = False
        self.work: Work | None = None
        self.since = time.monotonic()  # the start of the warm-up, or of the latest job

    @classmethod
    def start(cls, models: frozenset[str], count: int) -> Self:
        """A new process, which is to become `count` workers. Raises OSError."""
        first, *others = links = [_Link() for _ in range(count)]
        shared = [descriptor for link in links for descriptor in link.descriptors]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "textond.daemon.workers.worker", *map(str, shared)],
            pass_fds=shared,
            stdin=subprocess.DEVNULL,
            # Decoders print complaints about each bad frame; these go through the log's rate limit.
            stdout=first.descriptors[-1],
            stderr=first.descriptors[-1],
            process_group=0,  # Ctrl-C is for the daemon, which then stops its workers in order
        )
        for link in links:
            link.close_their_ends()
        worker = cls(process, first, models)
        worker.forks = others
        return worker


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
        self._unreaped: list[Process] = []
        self._may_fork = become_adopter()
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
        staying = [worker for worker in self.workers if not worker.retiring for _ in (worker, *worker.forks)]
        missing = self._count - sum(map(self._has_models, staying))
        room = self._count + max(2, self._count // 4) - len(staying)  # bounds the memory that a reload takes
        wanted = min(missing, room)
        for count in [wanted] if self._may_fork and wanted > 1 else [1] * wanted:
            if time.monotonic() >= self._next_start:
                self._start(count)

    def _start(self, count: int) -> None:
        try:
            worker: Worker[Work] = Worker.start(frozenset(self._models), count)
        except OSError as error:
            self._start_failed(f"cannot start a worker: {error}")
            return
        self._add(worker)
        self._send(worker, self._models, b"")

    def _add(self, worker: Worker[Work]) -> Worker[Work]:
        self.workers.append(worker)
        for connection in (worker.channel.socket, worker.output):
            self._poller.register(connection.fileno(), zmq.POLLIN)
        return worker

    def _adopt_forks(self, parent: Worker[Work], pids: list[int]) -> list[Worker[Work]]:
        forks = [self._add(Worker(AdoptedProcess(pid), parent.forks.pop(0), parent.models)) for pid in pids]
        while parent.forks:  # it could not fork, so from now on each worker starts by itself
            parent.forks.pop().close()
            self._may_fork = False
        return forks

    def _send(self, worker: Worker[Work], message: object, payload: Buffer) -> None:
        try:
            worker.channel.send(message, payload)
        except OSError:
            worker.process.kill()  # it has died already; the next poll finds its socket closed

    def _on_message(self, worker: Worker[Work], message: Warm | Flat | FrameError, data: memoryview) -> None:
        if isinstance(message, Warm):
            family, self._failed_starts = [worker, *self._adopt_forks(worker, message.forks)], 0
            for member in family:
                member.warm = True
            if message.filled_cache and self._fresh_starts > 0:
                # Compiling leaves about 150 MB behind for good, so start again from the cache.
                self._fresh_starts -= 1
                for member in family:
                    self._remove(member)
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
        for link in worker.forks:  # a fork that exists already then ends
            link.close()


def _ending(process: Process) -> str:
    try:
        status = process.wait(0.01)
    except subprocess.TimeoutExpired:
        return "cause unknown"
    return f"exit status {status}" if status >= 0 else str(signal.strsignal(-status))
