"""Replacing the settings without a pause: read them, warm up workers for them, and only then switch."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import replace

from textond.daemon.config.settings import Settings, needing_restart
from textond.daemon.logs import log
from textond.daemon.outputs.metrics import Metrics
from textond.daemon.server.scheduler import Assignment
from textond.daemon.server.systemd import Notifier
from textond.daemon.workers.allocator import release_freed_buffers
from textond.daemon.workers.pool import WorkerPool
from textond.pipeline.host.cores import usable_cores


def _worker_count(settings: Settings) -> int:
    return settings.config.workers or usable_cores()


class Reloader:
    """Holds the settings in force, and keeps the pool's workers fit for them.

    `load` reads the files. A reload calls it through `reader`, so that frames go on meanwhile.
    """

    def __init__(
        self,
        load: Callable[[], Settings],
        reader: Executor,
        pool: WorkerPool[Assignment],
        metrics: Metrics,
        notifier: Notifier,
    ) -> None:
        self.settings = load()
        self.is_asked = False
        self.refusal: str | None = None  # why, while the files on disk are refused
        self.restart_needed: list[str] = []
        self._first_config = self.settings.config
        self._load, self._reader = load, reader
        self._pool, self._metrics, self._notifier = pool, metrics, notifier
        self._reading: Future[Settings] | None = None
        self._candidate: Settings | None = None  # read and checked, and waiting for its workers
        self.workers_wanted = _worker_count(self.settings)
        self._want_workers(self.settings)

    @property
    def summary(self) -> str:
        """One line on what is running, for the log and for systemd."""
        models, workers = ", ".join(self.settings.models), len(self._pool.serving)
        return f"model {models}, config {self.settings.id}, workers: {workers}"

    def tend(self, now: float, adopt: Callable[[Settings], None]) -> None:
        """Take any reload a step further. `adopt` gets the new settings just before they are in force."""
        if self.is_asked and not (self._reading or self._candidate):
            self.is_asked = False
            self._notifier.reloading()
            self._reading = self._reader.submit(self._load)
        if self._reading and self._reading.done():
            self._take_candidate(self._reading)
        if self._candidate and self._pool.settled:
            self._finish(self._candidate, adopt)
        elif self._candidate:
            self._notifier.warming_up(now)

    def workers_cannot_start(self, cause: str) -> None:
        """If they were meant for new settings, those are refused."""
        if self._candidate:
            self._refuse(cause)
        else:
            log.error("%s", cause)

    def _want_workers(self, *all_settings: Settings) -> None:
        """Ask for workers that can serve any of these settings, as many as the last one wants."""
        models = {key: model.data for settings in all_settings for key, model in settings.models.items()}
        self._pool.want(models, _worker_count(all_settings[-1]))

    def _take_candidate(self, reading: Future[Settings]) -> None:
        self._reading = None
        if error := reading.exception():  # of any kind: no file, however strange, may end the daemon
            self._refuse(str(error))
        else:
            self._candidate = reading.result()
            self._want_workers(self.settings, self._candidate)

    def _finish(self, settings: Settings, adopt: Callable[[Settings], None]) -> None:
        self._candidate = self.refusal = None
        waiting = self.restart_needed = needing_restart(self._first_config, settings.config)
        if waiting:
            log.warning("restart the daemon to change %s", ", ".join(waiting))
        self._metrics.restart_needed.set(bool(waiting))
        # The transport's cap was fixed at start, and the stated limit must stay below it.
        message_mb = self._first_config.limits.message_mb
        limits = settings.config.limits.model_copy(update={"message_mb": message_mb})
        settings = replace(settings, config=settings.config.model_copy(update={"limits": limits}))
        adopt(settings)
        self.settings, self.workers_wanted = settings, _worker_count(settings)
        self._want_workers(settings)
        self._metrics.reload_ok.set(1)
        self._metrics.reloads.labels("ok").inc()
        log.info("reloaded: %s", self.summary)
        self._notifier.ready(self.summary)
        self._reader.submit(release_freed_buffers)

    def _refuse(self, cause: str) -> None:
        self._candidate = None
        self._want_workers(self.settings)
        cause = self.refusal = cause.replace("\n", "; ")
        log.error("reload refused, so the old settings stay: %s", cause)
        self._metrics.reload_ok.set(0)
        self._metrics.reloads.labels("failed").inc()
        self._notifier.ready(f"{self.summary}; reload refused: {cause}")
