"""Live frames: each one ends as a published result, or is counted as dropped or rejected."""

import contextlib
import time
from collections.abc import Callable, Sequence

from textond.client import protocol
from textond.client.protocol import Buffer, Fields, FrameError
from textond.daemon.cameras.file_names import time_taken
from textond.daemon.cameras.latest import LabelledFrame, LatestFrames
from textond.daemon.cameras.state import Camera, Cameras, Fault
from textond.daemon.config.schema import MEGABYTE
from textond.daemon.config.settings import Settings
from textond.daemon.logs import log
from textond.daemon.outputs.doubtful import DoubtfulFrames
from textond.daemon.server.admission import check_frame, parsing
from textond.daemon.server.placement import Route
from textond.daemon.server.publisher import Publisher
from textond.daemon.server.results import result_fields
from textond.daemon.server.scheduler import Assignment, Job, Scheduler
from textond.daemon.server.sockets import SUBSCRIBER_QUEUE
from textond.daemon.workers.tasks import Outcome, Task

# Fills in a message's header from its parts. After a FrameError, what it has read still names the camera.
HeaderReader = Callable[[Sequence[Buffer], Fields], None]


def _read_header(parts: Sequence[Buffer], fields: Fields) -> None:
    fields |= protocol.unpack_header(parts)


class LiveFrames:
    """Takes in the cameras' frames, keeps each camera's state, and publishes results and events."""

    def __init__(self, settings: Settings, scheduler: Scheduler, publisher: Publisher) -> None:
        self.cameras = Cameras(settings, time.monotonic())
        self.latest = LatestFrames()
        self.doubtful = DoubtfulFrames()
        self.refusal: FrameError | None = None  # while set, all new frames are dropped for this reason
        self._limits = settings.config.limits
        self._scheduler, self._publisher = scheduler, publisher

    def configure(self, settings: Settings) -> None:
        """Adopt reloaded settings. A camera whose plan has changed reuses no earlier work."""
        plans = {camera: camera.plan for camera in self.cameras}
        self._limits = settings.config.limits
        self.cameras.configure(settings, time.monotonic())
        for camera, plan in plans.items():
            if camera.plan is not plan:
                self._scheduler.restart_stream(camera)

    def take(self, parts: Sequence[Buffer], read_header: HeaderReader = _read_header) -> None:
        """Put a message in its camera's slot, or count why not."""
        fields: Fields = {}
        now = time.monotonic()
        try:
            with parsing():
                read_header(parts, fields)
                header = check_frame(fields, parts, self._limits)
            camera = self.cameras.admit(header.camera, now)
        except FrameError as error:
            self._reject_arrival(fields.get("camera"), error, now)
            return
        camera.counts.received += 1
        camera.cadence.record_arrival(now)
        route = Route.of(camera.plan, is_fast=camera.cadence.is_fast)
        self._queue(camera, Job(header, parts[1], now, camera, route))

    def prepare(self, job: Job, stream: int, teacher_weight: float = 1.0) -> Assignment:
        """What a worker is to do with a frame, under its camera's present plan.

        `teacher_weight` is that worker's number of guided streams, against the mean of all workers.
        """
        assert job.camera is not None
        plan, config = job.camera.plan, job.camera.plan.camera
        task = Task(
            header=job.header,
            model=plan.model.id,
            max_pixels=self._limits.max_pixels,
            zones=config.zones,
            labels_size=config.labels_size,
            labels_encoding=config.labels_encoding,
            confidence=config.confidence,
            min_confidence=config.min_confidence,
            max_raw_bytes=self._limits.subscriber_mb * MEGABYTE / SUBSCRIBER_QUEUE,
            stream=stream if config.reuse and job.route is not Route.TEACHER else None,
            maps_wanted=self._wants_maps(job.camera.name, config.labels_size),
            teacher_share=min(self._limits.teacher_share * teacher_weight, 1.0),
        )
        return Assignment(job, plan, task, time.monotonic() - job.arrived)

    def finished(self, work: Assignment, outcome: Outcome, payload: memoryview, now: float) -> None:
        """Publish a labelled frame, and the events that it causes."""
        job, camera = work.job, self._release(work.job)
        if not work.task.maps_wanted and self._wants_maps(camera.name, work.task.labels_size):
            self._label_again(camera, job)
            return
        events = camera.observe(work.plan, outcome, now)
        rules = camera.rule_report()
        if self._publisher.has_subscriber(camera.name):
            self._publisher.send_result(result_fields(work, outcome, payload, camera.status, rules, now), now)
        self._publisher.send_events(events, now)
        camera.counts.published += 1
        camera.stage_seconds.update({"queue": work.waited, **outcome.timings})
        frame = LabelledFrame(
            header=job.header,
            pixels=job.pixels,
            plan=work.plan,
            outcome=outcome,
            labels=bytes(outcome.working_labels(payload)),
            status=camera.status,
            rules=rules,
            time=now,
            taken=time_taken(job.header.ts, time.time()),
            has_successor_soon=camera.counts.received > 1 and camera.cadence.is_fast,
        )
        self.latest.keep(frame)
        self.doubtful.offer(frame, self._limits.cameras)

    def failed(self, job: Job, error: FrameError) -> None:
        """A worker could not label the frame."""
        self._reject(self._release(job), error)

    def lost(self, job: Job) -> None:
        """The frame's worker died or was stuck."""
        self._release(job).lose_frame(time.monotonic())

    def turn_away(self, job: Job, error: FrameError) -> None:
        """The frame was still waiting, and will get no worker."""
        assert job.camera is not None
        job.camera.counts.dropped[error.code] += 1

    def tend(self, now: float) -> None:
        """Publish the events that come from time passing, and forget the cameras that have gone."""
        for camera in self.cameras:
            self._publisher.send_events(camera.tend(now), now)
        for camera in self.cameras.overdue(now):
            if not self._scheduler.pending(camera):
                self.cameras.forget(camera)
                self._scheduler.forget(camera)
                self.latest.forget(camera.name)
                self.doubtful.forget(camera.name)

    def _wants_maps(self, camera: str, labels_size: str) -> bool:
        return labels_size != "none" and self._publisher.has_subscriber(camera)

    def _label_again(self, camera: Camera, job: Job) -> None:
        """A subscriber came while the frame was being labelled, and needs the map that was skipped."""
        if self._scheduler.pending(camera):
            camera.counts.dropped["superseded"] += 1
        else:
            self._scheduler.restart_stream(camera)
            self._queue(camera, job)

    def _queue(self, camera: Camera, job: Job) -> None:
        if self.refusal:
            camera.counts.dropped[self.refusal.code] += 1
        elif job.arrived < camera.barred_until:
            camera.counts.dropped["barred"] += 1
        elif reason := self._scheduler.add_frame(camera, job, self._limits.waiting_frames_mb * MEGABYTE):
            camera.counts.dropped[reason] += 1
            if reason == "memory":
                camera.fault = Fault(
                    job.arrived, "its frames find no room to wait: raise limits.waiting_frames_mb"
                )

    def _release(self, job: Job) -> Camera:
        assert job.camera is not None
        self._scheduler.finish(job.camera)
        return job.camera

    def _reject_arrival(self, name: object, error: FrameError, now: float) -> None:
        camera = None
        if protocol.is_camera_name(name):
            with contextlib.suppress(FrameError):  # one camera too many
                camera = self.cameras.admit(str(name), now)
        (camera.counts if camera else self.cameras.unnamed).received += 1
        self._reject(camera, error)

    def _reject(self, camera: Camera | None, error: FrameError) -> None:
        (camera.counts if camera else self.cameras.unnamed).rejected[error.code] += 1
        fault = Fault(time.monotonic(), f"its latest frame was rejected: {error.message}")
        if camera:
            camera.fault = fault
        else:
            self.cameras.stray_fault = fault._replace(cause=error.message)
        sender = f" from camera {camera.name!r}" if camera else ""
        log.warning("rejected a frame%s: %s", sender, str(error), extra={"kind": (sender, error.code)})
