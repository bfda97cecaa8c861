"""The daemon's main loop, and its life: warming up, serving, reloading and stopping."""

import contextlib
import gc
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import zmq

from textond.client.protocol import FrameError
from textond.daemon.config.settings import Settings, needing_restart
from textond.daemon.logs import log
from textond.daemon.outputs.metrics import Metrics
from textond.daemon.outputs.mqtt import MqttOutput
from textond.daemon.outputs.state_metrics import StateCollector
from textond.daemon.server.notify import Notifier
from textond.daemon.server.scheduler import Job
from textond.daemon.server.sockets import Sockets
from textond.daemon.server.traffic import Traffic
from textond.daemon.web.server import start_http
from textond.daemon.workers.allocator import keep_freed_buffers
from textond.daemon.workers.pool import Callbacks, Pool
from textond.daemon.workers.tasks import Outcome
from textond.pipeline.errors import InputError
from textond.pipeline.host.cores import usable_cores

_TICK = 0.1  # seconds between checks of time-outs
_STOP_GRACE = 3.0


def serve(load: Callable[[], Settings]) -> None:
    """Run until SIGTERM or SIGINT. `load` is called again at each SIGHUP."""
    # A scrape or a page is drawn in another thread, which would hold a frame up for the default 5 ms.
    sys.setswitchinterval(0.0005)
    keep_freed_buffers()
    with contextlib.ExitStack() as cleanup:
        Service(load, cleanup).run()


class Service:
    def __init__(self, load: Callable[[], Settings], cleanup: contextlib.ExitStack) -> None:
        self.lock = threading.Lock()  # held while the state changes; HTTP threads take it to read
        self.mqtt: MqttOutput | None = None
        self._load = load
        self._notifier = Notifier()
        self._poller = zmq.Poller()
        self._signals = self._listen_for_signals(cleanup)
        self._started = self._last_tick = self._last_progress = time.monotonic()
        self._warm = self._reload_asked = False
        self._reader = cleanup.enter_context(ThreadPoolExecutor(1))
        self._reading: Future[Settings] | None = None
        self._candidate: Settings | None = None  # read and checked, and waiting for its workers
        self._stop_by: float | None = None

        settings = load()
        self._first_config = settings.config
        self.metrics = Metrics()
        self.pool = Pool(self._poller, Callbacks(self._finished, self._lost, self._cannot_start))
        cleanup.callback(self.pool.close)
        self._staff(settings)  # first, as workers take longest to start
        self._sockets = Sockets(settings.config, settings.curve, cleanup)
        for source in (self._sockets.frames, self._sockets.requests, self._sockets.imagezmq):
            self._poller.register(source, zmq.POLLIN)
        self.traffic = Traffic(settings, self._sockets, self.metrics)
        self.metrics.registry.register(StateCollector(self))
        page = start_http(self, settings.config.http.listen, cleanup)
        cleanup.callback(self._connect_mqtt, None)
        self._connect_mqtt(settings)
        for name, endpoints in self._sockets.bound.items():
            log.info("%s: %s", name, " ".join(endpoints))
        log.info("live page: %s", page or "off")

    @property
    def is_healthy(self) -> bool:
        """Whether the loop runs and workers make progress or have nothing to do."""
        # Long enough for a stuck worker to be noticed and for its replacement to label a frame.
        patience = 3 * self.traffic.settings.config.limits.stuck_after
        last_sign = self._last_progress if self._warm else self._last_tick
        return time.monotonic() - last_sign < patience

    @property
    def is_ready(self) -> bool:
        return self._warm and self._stop_by is None and self.is_healthy and bool(self.pool.serving)

    def run(self) -> None:
        while not self._has_stopped():
            # A ROUTER cannot be polled for room at one peer, so unsent replies are retried.
            wait = 0.001 if self.traffic.replies.is_being_read else _TICK
            events = dict(self._poller.poll(round(wait * 1000)))
            with self.lock:
                self.pool.handle(events)
                self.traffic.receive(events, self.pool)
                self.traffic.replies.flush()
                if self._signals.fileno() in events:
                    self._take_signals()
                now = time.monotonic()
                if now - self._last_tick >= _TICK or not self._warm:
                    self._tick(now)
        log.info("stopped")

    def _tick(self, now: float) -> None:
        self._last_tick = now
        self.pool.tend(now, self.traffic.settings.config.limits.stuck_after)
        self.traffic.tend(now)
        if self.mqtt:
            self.mqtt.tend(self.traffic.cameras, now)
        if self._stop_by is not None:
            return
        if not self._warm:
            self._await_warmth(now)
            return
        if self._reload_asked and not (self._reading or self._candidate):
            self._begin_reload()
        if self._reading and self._reading.done():
            self._take_candidate(self._reading)
        if self._candidate and self.pool.settled:
            self._finish_reload(self._candidate)
        elif self._candidate:
            self._notifier.warming_up(now)
        if 0 < len(self.pool.idle()) == len(self.pool.serving):
            self._last_progress = now  # silent cameras are not the daemon's fault
        if self.is_healthy:
            self._notifier.feed_watchdog(now)
        else:
            log.error("no worker has made progress for %.0f s", now - self._last_progress)
            if not self.pool.serving:
                self.traffic.turn_away_waiting(FrameError("unavailable", "no worker is running"))

    def _await_warmth(self, now: float) -> None:
        if not self.pool.settled:
            self._notifier.warming_up(now)
            return
        gc.freeze()
        self._last_progress, self._warm = now, True
        log.info("ready after %.1f s: %s", now - self._started, self._summary())
        self._notifier.ready(self._summary())

    def _summary(self) -> str:
        settings = self.traffic.settings
        return f"model {', '.join(settings.models)}, config {settings.id}, workers: {len(self.pool.serving)}"

    def _staff(self, *all_settings: Settings) -> None:
        """Ask for workers that can serve any of these settings, as many as the last one wants."""
        models = {key: model.data for settings in all_settings for key, model in settings.models.items()}
        self.pool.want(models, all_settings[-1].config.workers or usable_cores())

    def _finished(self, job: Job, outcome: Outcome | FrameError, maps: memoryview) -> None:
        self._last_progress = time.monotonic()
        self.traffic.finished(job, outcome, maps)

    def _lost(self, job: Job | None, reason: str) -> None:
        self.metrics.restarts.labels(reason).inc()
        if job:
            self.traffic.lost(job)

    def _cannot_start(self, cause: str) -> None:
        if not self._warm:
            raise InputError(cause)
        if self._candidate:
            self._refuse_reload(cause)
        else:
            log.error("%s", cause)

    def _begin_reload(self) -> None:
        self._reload_asked = False
        self._notifier.reloading()
        self._reading = self._reader.submit(self._load)  # frames go on while a large model is read

    def _take_candidate(self, reading: Future[Settings]) -> None:
        self._reading = None
        if error := reading.exception():  # of any kind: no file, however strange, may end the daemon
            self._refuse_reload(str(error))
        else:
            self._candidate = reading.result()
            self._staff(self.traffic.settings, self._candidate)

    def _finish_reload(self, settings: Settings) -> None:
        self._candidate = None
        waiting = needing_restart(self._first_config, settings.config)
        if waiting:
            log.warning("restart the daemon to change %s", ", ".join(waiting))
        self.metrics.restart_needed.set(bool(waiting))
        # The transport's cap was fixed at start, and the stated limit must stay below it.
        limits = settings.config.limits.model_copy(
            update={"message_mb": self._first_config.limits.message_mb}
        )
        settings = replace(settings, config=settings.config.model_copy(update={"limits": limits}))
        if settings.curve:
            self._sockets.allow_list.keys = settings.curve.allowed
        if settings.mqtt != self.traffic.settings.mqtt:
            self._connect_mqtt(settings)
        self.traffic.configure(settings)
        self._staff(settings)
        self.metrics.reloads.labels("ok").inc()
        self.metrics.reload_ok.set(1)
        log.info("reloaded: %s", self._summary())
        self._notifier.ready(self._summary())

    def _refuse_reload(self, cause: str) -> None:
        self._candidate = None
        self._staff(self.traffic.settings)
        self.metrics.reloads.labels("failed").inc()
        self.metrics.reload_ok.set(0)
        cause = cause.replace("\n", "; ")
        log.error("reload refused, so the old settings stay: %s", cause)
        self._notifier.ready(f"{self._summary()}; reload refused: {cause}")

    def _connect_mqtt(self, settings: Settings | None) -> None:
        if self.mqtt:
            self.mqtt.close(wait=settings is None)
        self.mqtt = MqttOutput(settings.mqtt) if settings and settings.mqtt else None

    def _listen_for_signals(self, cleanup: contextlib.ExitStack) -> socket.socket:
        """Signals arrive as bytes on a socket, so that the loop sees them between two steps."""
        reader, writer = map(cleanup.enter_context, socket.socketpair())
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        cleanup.callback(signal.set_wakeup_fd, -1)
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        self._poller.register(reader.fileno(), zmq.POLLIN)
        return reader

    def _take_signals(self) -> None:
        for number in self._signals.recv(64):
            if number == signal.SIGHUP:
                self._reload_asked, self._last_tick = True, time.monotonic() - _TICK
            elif self._stop_by is None:
                self._notifier.stopping()
                self._stop_by = time.monotonic() + _STOP_GRACE
                self.traffic.refusal = FrameError("stopping", "the daemon is stopping")
                self.traffic.turn_away_waiting(self.traffic.refusal)

    def _has_stopped(self) -> bool:
        """After a stop signal, frames that workers have begun get a moment to finish."""
        if self._stop_by is None:
            return False
        jobs = [worker.job for worker in self.pool.workers if worker.job]
        if time.monotonic() < self._stop_by:
            return not jobs and not self.traffic.replies.has_unsent
        with self.lock:
            for job in jobs:
                self.traffic.lost(job)
        return True
