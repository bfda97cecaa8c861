"""The way between the sockets and the workers, for live frames and requests alike."""

import time

from textond.client.protocol import FrameError
from textond.daemon.config.settings import Settings
from textond.daemon.outputs.metrics import Metrics
from textond.daemon.server.imagezmq import ImagezmqHub
from textond.daemon.server.live import LiveFrames
from textond.daemon.server.placement import Route
from textond.daemon.server.publisher import Publisher
from textond.daemon.server.replies import Replies
from textond.daemon.server.requests import Requests
from textond.daemon.server.scheduler import Assignment, Job, Scheduler
from textond.daemon.server.sockets import Sockets, drain
from textond.daemon.workers.pool import WorkerPool
from textond.daemon.workers.tasks import Outcome


class Dispatcher:
    """Passes each message, and later its outcome, to `live` or to `requests`."""

    def __init__(self, settings: Settings, sockets: Sockets, metrics: Metrics) -> None:
        self.scheduler = Scheduler()
        self.replies = Replies(sockets.requests)
        self._publisher = Publisher(sockets.labels)
        self.live = LiveFrames(settings, self.scheduler, self._publisher)
        self._requests = Requests(settings, self.scheduler, self.replies, self.live.cameras, metrics)
        self._imagezmq = ImagezmqHub(sockets.imagezmq, self.live) if "imagezmq" in sockets.bound else None
        self._sockets, self._metrics = sockets, metrics

    @property
    def has_unsent(self) -> bool:
        """Whether any reply, result or event still waits for room at its peer."""
        return self.replies.has_unsent or self._publisher.has_unsent

    @property
    def should_retry_soon(self) -> bool:
        """Whether `flush` is likely to get something out. ZeroMQ cannot be polled for room at one peer."""
        return self.replies.is_being_read or self._publisher.has_unsent

    def configure(self, settings: Settings) -> None:
        """Adopt reloaded settings."""
        self.live.configure(settings)
        self._requests.configure(settings)

    def read_subscriptions(self, ready: dict[object, int]) -> None:
        """Learn of new subscribers. Call it before outcomes are handled, so that they miss no result."""
        if self._sockets.labels in ready:
            self._publisher.read_subscriptions()

    def receive(self, ready: dict[object, int]) -> None:
        """Take in frames from the sockets that the poller found ready."""
        if self._sockets.frames in ready:
            for message in drain(self._sockets.frames):
                self.live.take([part.buffer for part in message])
        if self._imagezmq and self._sockets.imagezmq in ready:
            self._imagezmq.receive()
        if self._sockets.requests in ready:
            for message in drain(self._sockets.requests):
                self._requests.take(message)

    def hand_out(self, pool: WorkerPool[Assignment]) -> None:
        """Give waiting jobs to idle workers."""
        while self.scheduler.has_ready and (idle := pool.idle()):
            if (turn := self.scheduler.take(idle, pool.serving)) is None:
                return
            job, worker, stream = turn
            if not job.camera:
                work = self._requests.prepare(job)
            elif job.route is Route.GUIDED:
                weight = len(pool.serving) * self.scheduler.placement.guided_fraction(worker)
                work = self.live.prepare(job, stream, weight)
            else:
                work = self.live.prepare(job, stream)
            pool.assign(worker, work, work.task, job.pixels)

    def finished(self, work: Assignment, outcome: Outcome | FrameError, payload: memoryview) -> None:
        """A worker has answered. `payload` lasts only until this returns."""
        job, now = work.job, time.monotonic()
        if isinstance(outcome, FrameError):
            self._owner(job).failed(job, outcome)
        else:
            self._owner(job).finished(work, outcome, payload, now)
            self._metrics.observe(outcome, work.waited, now - job.arrived, live=bool(job.camera))

    def lost(self, work: Assignment) -> None:
        """A worker died or was stuck with this."""
        self._owner(work.job).lost(work.job)

    def turn_away_waiting(self, error: FrameError) -> None:
        """Empty the queues, for this reason."""
        for job in self.scheduler.clear():
            self._owner(job).turn_away(job, error)

    def stop_taking(self, error: FrameError) -> None:
        """Turn away what is waiting, and all that comes later."""
        self.live.refusal = self._requests.refusal = error
        self.turn_away_waiting(error)

    def flush(self, now: float) -> None:
        """Send what found no room before."""
        self.replies.flush()
        self._publisher.flush(now)

    def tend(self, now: float) -> None:
        """Do what is due by the clock."""
        self.scheduler.placement.expire(now)
        self.live.tend(now)
        if self._imagezmq:
            self._imagezmq.tend(now)

    def _owner(self, job: Job) -> LiveFrames | Requests:
        return self.live if job.camera else self._requests
