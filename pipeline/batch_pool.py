"""Runs tasks that need a model: in this process, on every core, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

from textond.pipeline import model_file
from textond.pipeline.errors import InputError, ModelError, require_extra
from textond.pipeline.threads import use_one_thread

if TYPE_CHECKING:
    from textond.pipeline import Segmenter

Task = TypeVar("Task")
Result = TypeVar("Result")
Work = Callable[["Segmenter", Task], Result]  # a module's own function, so that it can be pickled


@dataclass(frozen=True)
class Crashed:
    """Stands in for the result of a task that took its worker down each time it was tried."""

    reason = "the worker died while on it, perhaps for lack of memory"


@dataclass(frozen=True)
class Pool:
    model: bytes
    info: model_file.ModelInfo
    workers: int | None = None  # None: every core
    scheduler: str | None = None

    @classmethod
    def for_file(cls, path: Path, workers: int | None = None, scheduler: str | None = None) -> Self:
        model = model_file.read_bytes(path)
        try:
            return cls(model, model_file.read_info(model), workers, scheduler)
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error

    def run(self, work: Work[Task, Result], tasks: Iterable[Task]) -> Iterator[tuple[Task, Result | Crashed]]:
        """Yield each task with its result, as they finish. `tasks` is read only a little ahead."""
        remaining = iter(tasks)
        if self.scheduler:
            return _run_on_dask(self.scheduler, self.model, work, remaining)
        first = list(islice(remaining, self.workers or usable_cores()))
        if len(first) > 1:
            return _run_in_processes(len(first), self.model, work, chain(first, remaining))
        return ((task, _Call(work, task)(self.model)) for task in chain(first, remaining))


def prepare_process() -> None:
    """For a command to call before it runs a pool. The workers inherit both settings."""
    use_one_thread()
    # The decoders' own complaints name no file; ours do.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@lru_cache(maxsize=1)
def _load(model: bytes) -> "Segmenter":
    from textond.pipeline import Segmenter  # only where the work is done, as numba is slow to import

    return Segmenter.from_bytes(model)


@dataclass(frozen=True)
class _Call(Generic[Task, Result]):
    """Also keeps a task whole: Dask looks inside the lists and data classes among a call's arguments."""

    work: Work[Task, Result]
    task: Task

    def __call__(self, model: bytes | None = None) -> Result:
        return self.work(_load(model or _workers_model), self.task)


_workers_model = b""


def _start_worker(model: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which lets tasks finish
    global _workers_model
    _workers_model = model

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _run_in_processes(
    workers: int, model: bytes, work: Work[Task, Result], tasks: Iterator[Task]
) -> Iterator[tuple[Task, Result | Crashed]]:
    # A dead worker breaks the whole pool. The tasks that were under way then run one at a time,
    # to tell the one that kills from those that were merely there.
    suspects: deque[Task] = deque()
    while True:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (model,))
        running: dict[Future[Result], Task] = {}
        try:
            while suspects:
                suspect = suspects.popleft()
                try:
                    yield suspect, pool.submit(_Call(work, suspect)).result()
                except BrokenProcessPool:
                    yield suspect, Crashed()
                    raise
            while True:
                for task in islice(tasks, 2 * workers - len(running)):
                    suspects.append(task)  # until the pool, which may have just broken, has accepted it
                    running[pool.submit(_Call(work, task))] = task
                    suspects.pop()
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    result = future.result()
                    yield running.pop(future), result
        except BrokenProcessPool:
            suspects.extend(running.values())
        finally:
            pool.shutdown(cancel_futures=True)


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
