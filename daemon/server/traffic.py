"""The way of each frame: in at a socket, to a worker, and out as a result, an error or a count."""

import contextlib
import time
from collections.abc import Sequence

import zmq

from textond.client import protocol
from textond.client.encodings import RAW
from textond.client.protocol import Buffer, Fields, FrameError, Header
from textond.daemon.cameras.state import OK, Camera, Cameras, judge, zone_report
from textond.daemon.config.schema import MEGABYTE
from textond.daemon.config.settings import Plan, Settings
from textond.daemon.logs import log
from textond.daemon.outputs.metrics import Metrics
from textond.daemon.server import imagezmq
from textond.daemon.server.scheduler import Job, Scheduler
from textond.daemon.server.sockets import SUBSCRIBER_QUEUE, Replies, Sockets, drain, open_envelope, send
from textond.daemon.web.pictures import Pictures
from textond.daemon.workers.pool import Pool
from textond.daemon.workers.tasks import Outcome, Task


class Traffic:
    def __init__(self, settings: Settings, sockets: Sockets, metrics: Metrics) -> None:
        self.settings = settings
        self.cameras = Cameras(settings, time.monotonic())
        self.scheduler = Scheduler()
        self.replies = Replies(sockets.requests)
        self.pictures = Pictures()
        self.refusal: FrameError | None = None  # while set, all new work is turned away with this
        self._sockets, self._metrics = sockets, metrics

    def configure(self, settings: Settings) -> None:
        plans = {camera: camera.plan for camera in self.cameras}
        self.settings = settings
        self.cameras.configure(settings, time.monotonic())
        for camera, plan in plans.items():
            if camera.plan is not plan:
                self.scheduler.restart_stream(camera)

    def receive(self, events: dict[object, int], pool: Pool[Job]) -> None:
        """Take in what has come, and hand out work."""
        for source, take in (
            (self._sockets.frames, self._take_frame),
            (self._sockets.imagezmq, self._take_imagezmq),
            (self._sockets.requests, self._take_request),
        ):
            if source in events:
                for parts in drain(source):
                    take(parts)
        while self.scheduler.has_ready and (idle := pool.idle()):
            job, worker, stream = self.scheduler.take(idle)
            job.plan = job.camera.plan if job.camera else self.settings.plan(job.header.camera)
            job.started = time.monotonic()
            pool.assign(worker, job, self._task(job, job.plan, stream), job.pixels)

    def finished(self, job: Job, outcome: Outcome | FrameError, maps: memoryview) -> None:
        if job.camera:
            self.scheduler.finish(job.camera)
        if isinstance(outcome, FrameError):
            if job.camera:
                self._reject(job.camera, outcome)
            else:
                self._refuse(job.envelope, outcome, job.header._asdict())
            return
        assert job.plan is not None
        now = time.monotonic()
        timings = {"queue": job.started - job.arrived, **outcome.timings}
        result = _result(job, job.plan, outcome, maps) | {"timings": timings | {"total": now - job.arrived}}
        if job.camera:
            events = job.camera.observe(job.plan, outcome, now)
            self._publish(job.camera, job.plan, outcome, result)
            self._announce(events)
            job.camera.stage_seconds.update(timings)
            self.pictures.keep(job, job.plan, outcome, maps, now)
        else:
            self._answer(job, job.plan, outcome, result)
        self._metrics.observe(outcome, job.started - job.arrived, now - job.arrived, live=bool(job.camera))

    def lost(self, job: Job) -> None:
        """The job's worker died or was stuck."""
        if job.camera:
            self.scheduler.finish(job.camera)
            job.camera.lose_frame(time.monotonic())
        elif job.retried or self.refusal:  # the frame itself may be the cause, so it gets no third worker
            error = FrameError("worker_lost", "the worker died or was stuck while labelling this frame")
            self._refuse(job.envelope, error, job.header._asdict())
        else:
            job.retried = True
            self.scheduler.add_request(job, first=True)

    def turn_away_waiting(self, error: FrameError) -> None:
        for job in self.scheduler.clear():
            if job.camera:
                job.camera.counts.dropped[error.code] += 1
            else:
                self._refuse(job.envelope, error, job.header._asdict())

    def tend(self, now: float) -> None:
        for camera in self.cameras:
            self._announce(camera.tend(now))
        for camera in self.cameras.overdue(now):
            if not self.scheduler.pending(camera):
                self.cameras.forget(camera)
                self.scheduler.forget(camera)
                self.pictures.forget(camera.name)

    def _check(self, fields: Fields, parts: Sequence[Buffer]) -> Header:
        limits = self.settings.config.limits
        if (size := sum(map(len, parts))) > limits.message_mb * MEGABYTE:
            raise FrameError("too_large", f"{size:,} bytes is over the limit of {limits.message_mb:g} MB")
        header = protocol.check_frame(fields, parts)
        width, height = header.width or 0, header.height or 0
        if header.encoding in RAW and width * height > limits.megapixels * 1e6:
            raise FrameError(
                "too_large", f"{width}x{height} is over the limit of {limits.megapixels:g} megapixels"
            )
        return header

    def _take_frame(self, message: list[zmq.Frame]) -> None:
        parts = [part.buffer for part in message]
        fields: Fields = {}
        try:
            fields = protocol.unpack_header(parts)
            self._take_live(fields, parts)
        except FrameError as error:
            self._reject_arrival(fields, error)

    def _take_imagezmq(self, message: list[zmq.Frame]) -> None:
        envelope, body = open_envelope(message)
        # Whatever the frame is like: the sender waits for ever, and takes no notice of other answers.
        self._sockets.imagezmq.send_multipart([*envelope, b"OK"])
        parts = [part.buffer for part in body]
        fields: Fields = {}
        try:
            imagezmq.translate(parts, _peer_host(body[0]), fields)
            self._take_live(fields, parts)
        except FrameError as error:
            self._reject_arrival(fields, error)

    def _take_live(self, fields: Fields, parts: Sequence[Buffer]) -> None:
        header, now = self._check(fields, parts), time.monotonic()
        camera = self.cameras.admit(header.camera, now)
        camera.counts.received += 1
        room = self.settings.config.limits.waiting_frames_mb * MEGABYTE
        if self.refusal:
            camera.counts.dropped[self.refusal.code] += 1
        elif now < camera.barred_until:
            camera.counts.dropped["barred"] += 1
        elif reason := self.scheduler.add_frame(camera, Job(header, parts[1], now, camera), room):
            camera.counts.dropped[reason] += 1

    def _reject_arrival(self, fields: Fields, error: FrameError) -> None:
        camera = None
        if protocol.is_camera_name(fields.get("camera")):
            with contextlib.suppress(FrameError):  # one camera too many
                camera = self.cameras.admit(fields["camera"], time.monotonic())
        (camera.counts if camera else self.cameras.unnamed).received += 1
        self._reject(camera, error)

    def _take_request(self, message: list[zmq.Frame]) -> None:
        envelope, body = open_envelope(message)
        parts = [part.buffer for part in body]
        fields: Fields = {}
        try:
            fields = protocol.unpack_header(parts)
            job = Job(self._check(fields, parts), parts[1], time.monotonic(), envelope=envelope)
        except FrameError as error:
            self._refuse(envelope, error, fields)
            return
        if refusal := self.refusal or self._no_room(job):
            self._refuse(envelope, refusal, fields)
        else:
            self.scheduler.add_request(job)

    def _no_room(self, job: Job) -> FrameError | None:
        limits, waiting = self.settings.config.limits, self.scheduler.waiting_requests
        size = self.scheduler.request_bytes + len(job.pixels)
        if waiting >= limits.waiting_requests or (waiting and size > limits.waiting_requests_mb * MEGABYTE):
            return FrameError("busy", f"the queue is full, with {waiting} requests: try again shortly")
        return _UNREAD if self.replies.is_behind(job.envelope) else None

    def _task(self, job: Job, plan: Plan, stream: int) -> Task:
        header, camera, limits = job.header, plan.camera, self.settings.config.limits
        common = header, plan.model.id, int(limits.megapixels * 1e6), camera.zones
        if job.camera:
            wishes = camera.labels_size, camera.labels_encoding, camera.confidence, camera.min_confidence
            max_raw_bytes = limits.subscriber_mb * MEGABYTE / SUBSCRIBER_QUEUE
            return Task(*common, *wishes, max_raw_bytes, stream if camera.reuse else None)
        return Task(
            *common,
            header.labels_size or "frame",
            header.labels_encoding or "raw",
            bool(header.confidence),
            camera.min_confidence if header.min_confidence is None else header.min_confidence,
        )

    def _publish(self, camera: Camera, plan: Plan, outcome: Outcome, result: Fields) -> None:
        zones = zone_report(plan, outcome if camera.status == OK else None)
        result |= {"status": camera.status, "zones": zones, "rules": camera.rule_report()}
        send(self._sockets.labels, protocol.pack(result, protocol.topic(protocol.LABELS_TOPIC, camera.name)))
        camera.counts.published += 1

    def _announce(self, events: list[Fields]) -> None:
        for event in events:
            topic = protocol.topic(protocol.EVENTS_TOPIC, event["camera"])
            send(self._sockets.labels, protocol.pack(event, topic))

    def _answer(self, job: Job, plan: Plan, outcome: Outcome, result: Fields) -> None:
        if self.replies.is_behind(job.envelope):
            self._refuse(job.envelope, _UNREAD, job.header._asdict())
            return
        status, camera = judge(plan, outcome), self.cameras.get(job.header.camera)
        zones = zone_report(plan, outcome if status == OK else None)
        result |= {"status": status, "zones": zones, "rules": camera.rule_report() if camera else {}}
        self.replies.send(job.envelope, protocol.pack(result))
        self._metrics.requests.labels("ok").inc()

    def _refuse(self, envelope: tuple[bytes, ...], error: FrameError, fields: Fields) -> None:
        self.replies.send(envelope, protocol.pack_error(error, fields))
        self._metrics.requests.labels(error.code).inc()
        log.warning("refused a request: %s", str(error), extra={"kind": error.code})

    def _reject(self, camera: Camera | None, error: FrameError) -> None:
        (camera.counts if camera else self.cameras.unnamed).rejected[error.code] += 1
        sender = f" from camera {camera.name!r}" if camera else ""
        log.warning("rejected a frame%s: %s", sender, str(error), extra={"kind": error.code})


_UNREAD = FrameError("busy", "too many of this connection's replies are unread: read them first")


def _result(job: Job, plan: Plan, outcome: Outcome, maps: memoryview) -> Fields:
    header, classes = job.header, plan.model.classes
    result: Fields = {
        "camera": header.camera,
        "seq": header.seq,
        "ts": header.ts,
        "width": outcome.map_size[0],
        "height": outcome.map_size[1],
        "frame_width": outcome.frame_size[0],
        "frame_height": outcome.frame_size[1],
        "classes": classes,
        "model": plan.model.id,
        "encoding": outcome.encoding,
        "labels": maps[: outcome.labels_bytes],
        "coverage": dict(zip(classes, outcome.whole.classes, strict=True)),
        "unknown": outcome.whole.unknown,
        "novelty": outcome.novelty,
        "recomputed": outcome.recomputed,
    }
    if (plan.camera.labels_size if job.camera else header.labels_size) == "none":
        result |= {"encoding": "none", "labels": b""}
    elif len(maps) > outcome.labels_bytes:
        result["confidence"] = maps[outcome.labels_bytes :]
    return result


def _peer_host(part: zmq.Frame) -> str:
    with contextlib.suppress(zmq.ZMQError):
        return str(part.get("Peer-Address")).partition("localhost:")[0]  # over ipc it holds a process id
    return ""
