"""Runs tasks that need a model: in this process, on every core, or on a Dask cluster."""

import multiprocessing.connection
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Future,
    ProcessPoolExecutor,
    wait,
)
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from textond.pipeline.errors import InputError, ModelError, require_extra
from textond.pipeline.host.commands import silence_opencv
from textond.pipeline.host.cores import usable_cores
from textond.pipeline.host.threads import use_one_thread
from textond.pipeline.model import model_file

if TYPE_CHECKING:
    from textond.pipeline import Segmenter

_ATTEMPTS = 2
_TASK_FRAMES_WITH_TEACHER = 6

Task = TypeVar("Task")
Result = TypeVar("Result")
Work = Callable[["Segmenter", Task], Result]  # a module's own function, so that it can be pickled


@dataclass(frozen=True)
class Crashed:
    """Stands in for the result of a task that took its worker down each time it was tried."""

    reason = "the worker died while on it, perhaps for lack of memory"


@dataclass(frozen=True)
class Runner:
    """A model, and where to run the tasks that use it."""

    model: bytes
    info: model_file.ModelInfo
    workers: int | None = None  # None: every core
    scheduler: str | None = None
    isolated: bool = False  # never in this process, even where one worker is enough

    @classmethod
    def for_file(cls, path: Path, workers: int | None = None, scheduler: str | None = None) -> Self:
        """A runner for a model file. Raises ModelError if it is not one."""
        model = model_file.read_model_bytes(path)
        try:
            return cls(model, model_file.read_info(model), workers, scheduler)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error

    def task_size(self, frames: int) -> int:
        """The frames to put in a task: `frames`, or fewer with a teacher, so that no core idles long."""
        return min(frames, _TASK_FRAMES_WITH_TEACHER) if "teacher" in self.info.terms else frames

    def run(self, work: Work[Task, Result], tasks: Iterable[Task]) -> Iterator[tuple[Task, Result | Crashed]]:
        """Yield each task with its result, as they finish. `tasks` is read only a little ahead."""
        remaining = iter(tasks)
        if self.scheduler:
            return _run_on_dask(self.scheduler, self.model, work, remaining)
        first = list(islice(remaining, self.workers or usable_cores()))
        if len(first) > 1 or self.isolated:
            return _run_in_processes(len(first), self.model, work, chain(first, remaining))
        return ((task, _Call(work, task)(self.model)) for task in chain(first, remaining))


def prepare_process() -> None:
    """For a command to call before it runs any task. The workers inherit both settings."""
    use_one_thread()
    silence_opencv()


@lru_cache(maxsize=1)
def _load(model: bytes) -> "Segmenter":
    from textond.pipeline import Segmenter  # only where the work is done, as numba is slow to import

    return Segmenter.from_bytes(model)


@dataclass(frozen=True)
class _Call(Generic[Task, Result]):
    """Also keeps a task whole: Dask looks inside the lists and data classes among a call's arguments."""

    work: Work[Task, Result]
    task: Task

    def __call__(self, model: bytes) -> Result:
        return self.work(_load(model), self.task)


_worker_model = b""  # sent once to each worker process, and not with each task


def _receive_model(model: bytes) -> None:
    global _worker_model
    _worker_model = model


def _call_in_worker(call: _Call[Task, Result]) -> Result:
    return call(_worker_model)


def _start_worker(lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    use_one_thread()
    with suppress(OSError):  # short of memory, the kernel is to end a worker, and not the run
        Path("/proc/self/oom_score_adj").write_text("1000")

    def end_with_parent() -> None:
        multiprocessing.connection.wait([lifeline])  # until the parent closes its end, or is killed
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process started in here cannot be hit by Ctrl-C while it is still importing."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker(Generic[Task, Result]):
    """One process, started again if it dies.

    In a shared ProcessPoolExecutor any death fails every task. In Pebble's pool, that of an idle worker does.
    """

    def __init__(self, model: bytes, work: Work[Task, Result], lifeline: Connection) -> None:
        self._model, self._work, self._lifeline = model, work, lifeline
        self._executor: ProcessPoolExecutor | None = None

    def submit(self, task: Task) -> Future[Result]:
        if self._executor is not None:
            with suppress(BrokenProcessPool):
                return self._executor.submit(_call_in_worker, _Call(self._work, task))
            self.close()
        self._executor = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _start_worker, (self._lifeline,)
        )
        with _interrupts_held():
            # As a task, since large arguments to the initializer would hold up the next worker's start.
            self._executor.submit(_receive_model, self._model)
            return self._executor.submit(_call_in_worker, _Call(self._work, task))

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(cancel_futures=True)


def _run_in_processes(
    count: int, model: bytes, work: Work[Task, Result], tasks: Iterator[Task]
) -> Iterator[tuple[Task, Result | Crashed]]:
    lifeline, parents_end = multiprocessing.Pipe(duplex=False)
    workers = [_Worker(model, work, lifeline) for _ in range(count)]
    with lifeline, ExitStack() as stack:
        for worker in workers:
            stack.callback(worker.close)
        stack.callback(parents_end.close)  # first, so that Ctrl-C need not wait for long tasks
        running = {
            worker.submit(task): (worker, task, 1) for worker, task in zip(workers, tasks, strict=False)
        }
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, task, attempt = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                if died and attempt < _ATTEMPTS:
                    running[worker.submit(task)] = worker, task, attempt + 1
                    continue
                result = Crashed() if died else future.result()
                for following in islice(tasks, 1):
                    running[worker.submit(following)] = worker, following, 1
                yield task, result


def _run_on_dask(
    address: str, model: bytes, work: Work[Task, Result], tasks: Iterator[Task]
) -> Iterator[tuple[Task, Result | Crashed]]:
    require_extra("dask", "--scheduler", "distributed")
    import distributed

    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler with a worker at {address}: {error}") from None
    with client:
        # Made by a task and not scattered, so that the scheduler can make it again if its worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # a teacher is 20 MB, and is sent once
            shared_model = client.submit(bytes, model, key=f"model-{model_file.identify(model)}")
        running: dict[Any, Task] = {}
        finished = distributed.as_completed(loop=client.loop)
        while True:
            threads = sum(client.nthreads().values())
            for task in islice(tasks, max(0, 3 * threads + 1 - len(running))):
                future = client.submit(_Call(work, task), shared_model, pure=False)
                running[future] = task
                finished.add(future)
            if not running:
                return
            for future in finished.next_batch():
                try:
                    result = future.result()
                except distributed.KilledWorker:
                    result = Crashed()
                except CancelledError as error:
                    raise InputError(f"the Dask scheduler at {address} gave up the work: {error}") from None
                yield running.pop(future), result
