"""The daemon's main loop, and its life: warming up, serving, reloading and stopping."""

import contextlib
import gc
import json
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import zmq

from textond.client.protocol import FrameError
from textond.daemon.config.addresses import HTTP_OFF
from textond.daemon.config.settings import Settings, needing_restart
from textond.daemon.logs import log
from textond.daemon.outputs.metrics import Metrics
from textond.daemon.outputs.mqtt import MqttOutput
from textond.daemon.outputs.state_metrics import StateCollector
from textond.daemon.server.dispatch import Dispatcher
from textond.daemon.server.scheduler import Assignment
from textond.daemon.server.sockets import Sockets
from textond.daemon.server.systemd import Notifier
from textond.daemon.snapshot import CameraSnapshot, Snapshot
from textond.daemon.workers.allocator import keep_freed_buffers
from textond.daemon.workers.pool import Callbacks, WorkerPool
from textond.daemon.workers.tasks import Outcome
from textond.pipeline.errors import InputError
from textond.pipeline.host.atomic import replacing
from textond.pipeline.host.cores import usable_cores

_TICK = 0.1  # seconds between checks of time-outs
_STOP_GRACE = 3.0


def serve(load: Callable[[], Settings], status_file: Path | None = None) -> None:
    """Run until SIGTERM or SIGINT. `load` is called again at each SIGHUP.

    `status_file` gets the addresses as JSON once the daemon listens, and again once it is ready. It is
    removed at the end.
    """
    # A scrape or a page is drawn in another thread, which would hold a frame up for the default 5 ms.
    sys.setswitchinterval(0.0005)
    keep_freed_buffers()
    with contextlib.ExitStack() as cleanup:
        Service(load, status_file, cleanup).run()


class Service:
    """Owns every part of the main process. Other threads use only `snapshot` and the two health checks."""

    def __init__(
        self, load: Callable[[], Settings], status_file: Path | None, cleanup: contextlib.ExitStack
    ) -> None:
        self._lock = threading.Lock()  # held while the state changes, and while a snapshot is taken
        self._mqtt: MqttOutput | None = None
        self._load, self._status_file = load, status_file
        self._notifier = Notifier()
        self._poller = zmq.Poller()
        self._signals = self._listen_for_signals(cleanup)
        self._started = self._last_tick = self._last_progress = time.monotonic()
        self._warm = self._reload_asked = False
        self._reader = cleanup.enter_context(ThreadPoolExecutor(1))
        self._reading: Future[Settings] | None = None
        self._candidate: Settings | None = None  # read and checked, and waiting for its workers
        self._stop_by: float | None = None

        self._settings = settings = load()
        self._first_config = settings.config
        self._metrics = Metrics()
        self._pool = WorkerPool(self._poller, Callbacks(self._finished, self._lost, self._cannot_start))
        cleanup.callback(self._pool.close)
        self._want_workers(settings)  # first, as workers take longest to start
        self._sockets = Sockets(settings.config, settings.curve, cleanup)
        self._sockets.register(self._poller)
        self._dispatcher = Dispatcher(settings, self._sockets, self._metrics)
        self._metrics.registry.register(StateCollector(self.snapshot))
        self._addresses = dict(self._sockets.bound)
        if settings.config.http.listen != HTTP_OFF:
            self._addresses["http"] = [self._start_http(settings.config.http.listen, cleanup)]
        cleanup.callback(self._connect_mqtt, None)
        self._connect_mqtt(settings)
        for name, endpoints in self._addresses.items():
            log.info("%s: %s", "live page" if name == "http" else name, " ".join(endpoints))
        self._write_status()
        if status_file:
            cleanup.callback(status_file.unlink, missing_ok=True)

    def is_healthy(self) -> bool:
        """Whether the loop runs and workers make progress or have nothing to do."""
        # Long enough for a stuck worker to be noticed and for its replacement to label a frame.
        patience = 3 * self._settings.config.limits.stuck_after
        last_sign = self._last_progress if self._warm else self._last_tick
        return time.monotonic() - last_sign < patience

    def is_ready(self) -> bool:
        """Whether frames are being served."""
        return self._warm and self._stop_by is None and self.is_healthy() and bool(self._pool.serving)

    def snapshot(self) -> Snapshot:
        """The present state, for another thread. It waits for the loop to finish its step."""
        with self._lock:
            now, workers = time.monotonic(), self._pool.workers
            cameras, scheduler = self._dispatcher.live.cameras, self._dispatcher.scheduler
            return Snapshot(
                clock=now,
                settings=self._settings,
                is_ready=self.is_ready(),
                cameras=[CameraSnapshot.of(camera, scheduler.pending(camera), now) for camera in cameras],
                unnamed=cameras.unnamed.copy(),
                worker_pids=[worker.process.pid for worker in workers],
                workers_warm=len(self._pool.serving),
                workers_busy=sum(worker.work is not None for worker in workers),
                requests_waiting=scheduler.waiting_requests,
                replies_undelivered=self._dispatcher.replies.undelivered,
                mqtt_connected=self._mqtt.connected if self._mqtt else None,
            )

    def run(self) -> None:
        """Serve until a stop signal has come, and the work in hand is done."""
        while not self._has_stopped():
            wait = 0.001 if self._dispatcher.should_retry_soon else _TICK
            ready = dict(self._poller.poll(round(wait * 1000)))
            with self._lock:
                self._dispatcher.read_subscriptions(ready)
                self._pool.handle(ready)
                self._dispatcher.receive(ready)
                self._dispatcher.hand_out(self._pool)
                if self._signals.fileno() in ready:
                    self._take_signals()
                now = time.monotonic()
                if now - self._last_tick >= _TICK or not self._warm:
                    self._tick(now)
                self._dispatcher.flush(now)
        log.info("stopped")

    def _start_http(self, listen: str, cleanup: contextlib.ExitStack) -> str:
        from textond.daemon.web.app import DaemonView, make_app  # only now, as it takes 8 MB
        from textond.daemon.web.server import start_http

        view = DaemonView(
            snapshot=self.snapshot,
            is_healthy=self.is_healthy,
            is_ready=self.is_ready,
            page_password=lambda: self._settings.page_password,
            latest_frames=self._dispatcher.live.latest,
            registry=self._metrics.registry,
        )
        return start_http(make_app(view), listen, cleanup)

    def _write_status(self) -> None:
        if self._status_file:
            with replacing(self._status_file, durable=False) as file:
                file.write(json.dumps({"ready": self._warm, "addresses": self._addresses}).encode())

    def _tick(self, now: float) -> None:
        self._last_tick = now
        self._pool.tend(now, self._settings.config.limits.stuck_after)
        self._dispatcher.tend(now)
        if self._mqtt:
            self._mqtt.tend(self._dispatcher.live.cameras, now)
        if self._stop_by is not None:
            return
        if not self._warm:
            self._await_warmth(now)
            return
        if self._reload_asked and not (self._reading or self._candidate):
            self._begin_reload()
        if self._reading and self._reading.done():
            self._take_candidate(self._reading)
        if self._candidate and self._pool.settled:
            self._finish_reload(self._candidate)
        elif self._candidate:
            self._notifier.warming_up(now)
        if 0 < len(self._pool.idle()) == len(self._pool.serving):
            self._last_progress = now  # silent cameras are not the daemon's fault
        if self.is_healthy():
            self._notifier.feed_watchdog(now)
        else:
            log.error("no worker has made progress for %.0f s", now - self._last_progress)
            if not self._pool.serving:
                self._dispatcher.turn_away_waiting(FrameError("unavailable", "no worker is running"))

    def _await_warmth(self, now: float) -> None:
        if not self._pool.settled:
            self._notifier.warming_up(now)
            return
        gc.freeze()
        self._last_progress, self._warm = now, True
        log.info("ready after %.1f s: %s", now - self._started, self._summary())
        self._notifier.ready(self._summary())
        self._write_status()

    def _summary(self) -> str:
        settings = self._settings
        return f"model {', '.join(settings.models)}, config {settings.id}, workers: {len(self._pool.serving)}"

    def _want_workers(self, *all_settings: Settings) -> None:
        """Ask for workers that can serve any of these settings, as many as the last one wants."""
        models = {key: model.data for settings in all_settings for key, model in settings.models.items()}
        self._pool.want(models, all_settings[-1].config.workers or usable_cores())

    def _finished(self, work: Assignment, outcome: Outcome | FrameError, maps: memoryview) -> None:
        self._last_progress = time.monotonic()
        self._dispatcher.finished(work, outcome, maps)

    def _lost(self, work: Assignment | None, reason: str) -> None:
        self._metrics.restarts.labels(reason).inc()
        if work:
            self._dispatcher.lost(work)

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
            self._want_workers(self._settings, self._candidate)

    def _finish_reload(self, settings: Settings) -> None:
        self._candidate = None
        waiting = needing_restart(self._first_config, settings.config)
        if waiting:
            log.warning("restart the daemon to change %s", ", ".join(waiting))
        self._metrics.restart_needed.set(bool(waiting))
        # The transport's cap was fixed at start, and the stated limit must stay below it.
        limits = settings.config.limits.model_copy(
            update={"message_mb": self._first_config.limits.message_mb}
        )
        settings = replace(settings, config=settings.config.model_copy(update={"limits": limits}))
        if settings.curve:
            self._sockets.allow_list.keys = settings.curve.allowed
        if settings.mqtt != self._settings.mqtt:
            self._connect_mqtt(settings)
        self._settings = settings
        self._dispatcher.configure(settings)
        self._want_workers(settings)
        self._metrics.reloads.labels("ok").inc()
        self._metrics.reload_ok.set(1)
        log.info("reloaded: %s", self._summary())
        self._notifier.ready(self._summary())

    def _refuse_reload(self, cause: str) -> None:
        self._candidate = None
        self._want_workers(self._settings)
        self._metrics.reloads.labels("failed").inc()
        self._metrics.reload_ok.set(0)
        cause = cause.replace("\n", "; ")
        log.error("reload refused, so the old settings stay: %s", cause)
        self._notifier.ready(f"{self._summary()}; reload refused: {cause}")

    def _connect_mqtt(self, settings: Settings | None) -> None:
        if self._mqtt:
            self._mqtt.close(wait=settings is None)
        self._mqtt = MqttOutput(settings.mqtt) if settings and settings.mqtt else None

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
                self._dispatcher.stop_taking(FrameError("stopping", "the daemon is stopping"))

    def _has_stopped(self) -> bool:
        """After a stop signal, frames that workers have begun get a moment to finish."""
        if self._stop_by is None:
            return False
        in_hand = [worker.work for worker in self._pool.workers if worker.work]
        if time.monotonic() < self._stop_by:
            return not in_hand and not self._dispatcher.has_unsent
        with self._lock:
            for work in in_hand:
                self._dispatcher.lost(work)
        return True
