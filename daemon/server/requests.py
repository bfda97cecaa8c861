"""Requests: each one gets a result or an error, and changes no camera's state."""

import time

import zmq

from textond.client import protocol
from textond.client.protocol import Fields, FrameError
from textond.daemon.cameras.state import Cameras, judge
from textond.daemon.config.schema import MEGABYTE
from textond.daemon.config.settings import Settings
from textond.daemon.logs import log
from textond.daemon.outputs.metrics import Metrics
from textond.daemon.server import sizing
from textond.daemon.server.admission import check_frame, parsing
from textond.daemon.server.placement import Route
from textond.daemon.server.replies import Replies
from textond.daemon.server.results import result_fields
from textond.daemon.server.scheduler import Assignment, Job, Scheduler
from textond.daemon.server.sockets import Envelope, open_envelope
from textond.daemon.workers.tasks import Outcome, Task

_UNREAD = FrameError("busy", "too many replies are unread: read this connection's first")


class Requests:
    """Takes in requests and answers them. It reads `cameras` only for the states of their rules."""

    def __init__(
        self, settings: Settings, scheduler: Scheduler, replies: Replies, cameras: Cameras, metrics: Metrics
    ) -> None:
        self.refusal: FrameError | None = None  # while set, all new requests get this error
        self._settings = settings
        self._scheduler, self._replies, self._cameras, self._metrics = scheduler, replies, cameras, metrics

    def configure(self, settings: Settings) -> None:
        """Adopt reloaded settings."""
        self._settings = settings

    def take(self, message: list[zmq.Frame]) -> None:
        """Queue a message from the requests socket, or refuse it."""
        envelope, parts = open_envelope(message)
        fields: Fields = {}
        try:
            with parsing():
                fields = protocol.unpack_header(parts)
                if "ask" in fields and len(parts) == 1:
                    self._replies.send_result(envelope, sizing.answer(fields, self._settings))
                    return
                header = check_frame(fields, parts, self._settings.config.limits)
        except FrameError as error:
            self._refuse(envelope, error, fields)
            return
        route = Route.of(self._settings.plan(header.camera), is_fast=False)
        job = Job(header, parts[1], time.monotonic(), route=route, envelope=envelope)
        if refusal := self.refusal or self._no_room(job):
            self.failed(job, refusal)
        else:
            self._scheduler.add_request(job)

    def prepare(self, job: Job) -> Assignment:
        """What a worker is to do with a request. It reuses no work."""
        header, plan = job.header, self._settings.plan(job.header.camera)
        min_confidence = header.min_confidence
        task = Task(
            header=header,
            model=plan.model.id,
            max_pixels=self._settings.config.limits.max_pixels,
            zones=plan.camera.zones,
            labels_size=header.labels_size or "frame",
            labels_encoding=header.labels_encoding or "raw",
            confidence=bool(header.confidence),
            min_confidence=plan.camera.min_confidence if min_confidence is None else min_confidence,
            maps_wanted=header.labels_size != "none",
        )
        return Assignment(job, plan, task, time.monotonic() - job.arrived)

    def finished(self, work: Assignment, outcome: Outcome, payload: memoryview, now: float) -> None:
        """Send a labelled frame to the client that asked."""
        camera = self._cameras.get(work.job.header.camera)
        rules = camera.rule_report() if camera else {}
        result = result_fields(work, outcome, payload, judge(work.plan, outcome), rules, now)
        if self._replies.send_result(work.job.envelope, protocol.pack(result)):
            self._metrics.requests.labels("ok").inc()
        else:
            self.failed(work.job, _UNREAD)

    def failed(self, job: Job, error: FrameError) -> None:
        """Answer a request with an error."""
        self._refuse(job.envelope, error, job.header._asdict())

    turn_away = failed

    def lost(self, job: Job) -> None:
        """The request's worker died or was stuck."""
        if job.retried or self.refusal:  # the frame itself may be the cause, so it gets no third worker
            cause = "the worker died or was stuck while labelling this frame"
            self.failed(job, FrameError("worker_lost", cause))
        else:
            job.retried = True
            self._scheduler.add_request(job, first=True)

    def _no_room(self, job: Job) -> FrameError | None:
        limits, waiting = self._settings.config.limits, self._scheduler.waiting_requests
        size = self._scheduler.request_bytes + len(job.pixels)
        if waiting >= limits.waiting_requests or (waiting and size > limits.waiting_requests_mb * MEGABYTE):
            return FrameError("busy", f"the queue is full, with {waiting} requests: try again shortly")
        return _UNREAD if self._replies.is_behind(job.envelope) else None

    def _refuse(self, envelope: Envelope, error: FrameError, fields: Fields) -> None:
        self._replies.send_error(envelope, protocol.pack_error(error, fields))
        self._metrics.requests.labels(error.code).inc()
        log.warning("refused a request: %s", str(error), extra={"kind": error.code})
