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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import zmq

from textond.client.protocol import Fields, FrameError
from textond.daemon.cameras.state import Fault
from textond.daemon.config.addresses import HTTP_OFF, to_connect
from textond.daemon.config.settings import Settings
from textond.daemon.logs import log
from textond.daemon.outputs.metrics import Metrics
from textond.daemon.outputs.mqtt import MqttOutput
from textond.daemon.outputs.state_metrics import StateCollector
from textond.daemon.server.dispatch import Dispatcher
from textond.daemon.server.reloading import Reloader
from textond.daemon.server.scheduler import Assignment
from textond.daemon.server.sockets import Sockets
from textond.daemon.server.systemd import Notifier
from textond.daemon.snapshot import CameraSnapshot, Snapshot
from textond.daemon.workers.allocator import keep_freed_buffers, release_freed_buffers
from textond.daemon.workers.pool import Callbacks, WorkerPool
from textond.daemon.workers.tasks import Outcome
from textond.pipeline.errors import InputError
from textond.pipeline.host.atomic import replacing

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
    """Owns every part of the main process. Other threads use only what a `DaemonView` holds."""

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
        self._warm = False
        self._worker_loss: Fault | None = None
        self._stop_by: float | None = None

        self._metrics = Metrics()
        self._pool = WorkerPool(self._poller, Callbacks(self._finished, self._lost, self._cannot_start))
        cleanup.callback(self._pool.close)
        reader = cleanup.enter_context(ThreadPoolExecutor(1))
        # Before the sockets, as it starts the workers, which take longest.
        self._reloader = Reloader(load, reader, self._pool, self._metrics, self._notifier)
        settings = self._reloader.settings
        self._sockets = Sockets(settings.config, settings.curve, cleanup)
        self._sockets.register(self._poller)
        self._dispatcher = Dispatcher(settings, self._sockets, self._metrics)
        cleanup.callback(self._dispatcher.live.doubtful.close)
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
        patience = 3 * self._reloader.settings.config.limits.stuck_after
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
                settings=self._reloader.settings,
                refused_reload=self._reloader.refusal,
                restart_needed=self._reloader.restart_needed,
                frames_endpoint=to_connect(tuple(self._sockets.bound["frames"])),
                requests_endpoint=to_connect(tuple(self._sockets.bound["requests"])),
                has_started=self._warm,
                is_ready=self.is_ready(),
                cameras=[CameraSnapshot.of(camera, scheduler.pending(camera)) for camera in cameras],
                unnamed=cameras.unnamed.copy(),
                stray_fault=cameras.stray_fault,
                forgotten=dict(cameras.forgotten),
                worker_loss=self._worker_loss,
                workers_wanted=self._reloader.workers_wanted,
                worker_pids=[worker.process.pid for worker in workers],
                workers_warm=len(self._pool.serving),
                workers_busy=sum(worker.work is not None for worker in workers),
                requests_waiting=scheduler.waiting_requests,
                replies_undelivered=self._dispatcher.replies.undelivered,
                mqtt_connected=self._mqtt.connected if self._mqtt else None,
            )

    def history(self, name: str, zone: str | None, span: int) -> Fields | None:
        """A camera's past, for another thread, or None if there is no such camera."""
        with self._lock:
            camera = self._dispatcher.live.cameras.get(name)
            return camera.history.report(zone, span, time.monotonic()) if camera else None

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
        from textond.daemon.web.app import (  # only now, as a daemon without HTTP can spare the memory
            DaemonView,
            make_app,
        )
        from textond.daemon.web.server import start_http

        view = DaemonView(
            snapshot=self.snapshot,
            history=self.history,
            is_healthy=self.is_healthy,
            is_ready=self.is_ready,
            page_password=lambda: self._reloader.settings.page_password,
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
        self._pool.tend(now, self._reloader.settings.config.limits.stuck_after)
        self._dispatcher.tend(now)
        if self._mqtt:
            self._mqtt.tend(self._dispatcher.live.cameras, now)
        if self._stop_by is not None:
            return
        if not self._warm:
            self._await_warmth(now)
            return
        self._reloader.tend(now, self._adopt)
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
        release_freed_buffers()
        self._last_progress, self._warm = now, True
        log.info("ready after %.1f s: %s", now - self._started, self._reloader.summary)
        self._notifier.ready(self._reloader.summary)
        self._write_status()

    def _finished(self, work: Assignment, outcome: Outcome | FrameError, payload: memoryview) -> None:
        self._last_progress = time.monotonic()
        self._dispatcher.finished(work, outcome, payload)

    def _lost(self, work: Assignment | None, reason: str) -> None:
        self._metrics.restarts.labels(reason).inc()
        self._worker_loss = Fault(time.monotonic(), reason)
        if work:
            self._dispatcher.lost(work)

    def _cannot_start(self, cause: str) -> None:
        if not self._warm:
            raise InputError(cause)
        self._reloader.workers_cannot_start(cause)

    def _adopt(self, settings: Settings) -> None:
        if settings.curve:
            self._sockets.allow_list.keys = settings.curve.allowed
        if settings.mqtt != self._reloader.settings.mqtt:
            self._connect_mqtt(settings)
        self._dispatcher.configure(settings)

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
                self._reloader.is_asked, self._last_tick = True, time.monotonic() - _TICK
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
