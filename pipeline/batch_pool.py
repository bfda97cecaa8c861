"""Runs tasks that need a model: in this process, on every core, or on a Dask cluster."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

from textond.pipeline.errors import InputError, require_extra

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
    workers: int | None = None  # None: every core
    scheduler: str | None = None

    def run(self, work: Work[Task, Result], tasks: Iterable[Task]) -> Iterator[tuple[Task, Result | Crashed]]:
        """Yield each task with its result, as they finish. `tasks` is read only a little ahead."""
        remaining = iter(tasks)
        if self.scheduler:
            return _run_on_dask(self.scheduler, self.model, work, remaining)
        first = list(islice(remaining, self.workers or usable_cores()))
        if len(first) > 1:
            return _run_in_processes(len(first), self.model, work, chain(first, remaining))
        key = _key(self.model)
        return ((task, _call(work, key, self.model, task)) for task in chain(first, remaining))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_loaded = threading.local()  # Dask may run several tasks in one process at once


def _key(model: bytes) -> str:
    return hashlib.sha256(model).hexdigest()


def _call(work: Work[Task, Result], key: str, model: bytes, task: Task) -> Result:
    if getattr(_loaded, "key", None) != key:
        from textond.pipeline.threads import use_one_thread

        use_one_thread()
        from textond.pipeline import Segmenter

        _loaded.segmenter, _loaded.key = Segmenter.from_bytes(model), key
    return work(_loaded.segmenter, task)


def _start_worker(model: bytes) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which lets tasks finish
    _loaded.model = _key(model), model

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _call_in_worker(work: Work[Task, Result], task: Task) -> Result:
    key, model = _loaded.model
    return _call(work, key, model, task)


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
                    yield suspect, pool.submit(_call_in_worker, work, suspect).result()
                except BrokenProcessPool:
                    yield suspect, Crashed()
                    raise
            while True:
                for task in islice(tasks, 2 * workers - len(running)):
                    suspects.append(task)  # until the pool, which may have just broken, has accepted it
                    running[pool.submit(_call_in_worker, work, task)] = task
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
        key = _key(model)
        shared_model = client.submit(bytes, model, key=f"textond-model-{key}")
        running: dict[Any, Task] = {}
        finished = distributed.as_completed(loop=client.loop)
        while True:
            threads = sum(client.nthreads().values())
            for task in islice(tasks, max(0, 3 * threads + 1 - len(running))):
                future = client.submit(_Call(work, key, task), shared_model, pure=False)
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


@dataclass(frozen=True)
class _Call:
    """Keeps a task whole: Dask looks inside the lists and data classes among a call's arguments."""

    work: Work[Any, Any]
    key: str
    task: Any

    def __call__(self, model: bytes) -> Any:
        return _call(self.work, self.key, model, self.task)
