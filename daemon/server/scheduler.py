"""Who is next: a slot for each camera's newest frame, one queue of requests, and fair turns."""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from textond.client.protocol import Buffer, Header
from textond.daemon.cameras.state import Camera
from textond.daemon.config.settings import Plan
from textond.daemon.server.placement import Placement, Route
from textond.daemon.workers.pool import Worker
from textond.daemon.workers.tasks import Task


@dataclass(eq=False, slots=True)
class Job:
    """A frame that has been admitted, from a camera or in a request."""

    header: Header
    pixels: Buffer
    arrived: float  # on the daemon's monotonic clock
    camera: Camera | None = None  # None for a request
    route: Route = Route.SINGLE
    envelope: tuple[bytes, ...] = ()  # the way back to a request's sender
    retried: bool = False


class Assignment(NamedTuple):
    """A job in a worker's hands. Its plan and task stay as they are, even through a reload."""

    job: Job
    plan: Plan
    task: Task
    waited: float  # seconds in the queue


@dataclass(eq=False, slots=True)
class _Lane:
    """The queue of one camera, or of all requests."""

    jobs: deque[Job] = field(default_factory=deque)
    round: int = 0
    in_flight: bool = False
    worker: Worker[Assignment] | None = None
    stream: int = 0
    route: Route = Route.SINGLE  # of its latest frame
    is_behind: bool = False  # the waiting frame has superseded another


class Scheduler:
    """Work goes in rounds, in which each camera has one turn and all the requests together have one.

    The order within a round is free, and is used to keep cameras with their last workers. A job whose
    `placement` allows only busy workers keeps its turn, and others go ahead.
    """

    def __init__(self) -> None:
        self.frame_bytes = 0
        self.request_bytes = 0
        self.placement: Placement[Worker[Assignment]] = Placement()
        self._lanes: dict[Camera, _Lane] = {}
        self._requests = _Lane()
        self._ready: list[_Lane] = []
        self._round = 0
        self._stream_numbers = itertools.count()

    @property
    def waiting_requests(self) -> int:
        """The length of the request queue."""
        return len(self._requests.jobs)

    @property
    def has_ready(self) -> bool:
        """Whether any job waits for a worker."""
        return bool(self._ready)

    def pending(self, camera: Camera) -> int:
        """How many of a camera's frames are waiting or being labelled."""
        lane = self._lanes.get(camera)
        return len(lane.jobs) + lane.in_flight if lane else 0

    def add_frame(self, camera: Camera, job: Job, max_bytes: float) -> str | None:
        """Fill the camera's slot. Returns the reason if that drops a frame: the older one, or this one."""
        lane = self._lanes.get(camera) or self._lanes.setdefault(camera, _Lane())
        total = self.frame_bytes + len(job.pixels) - (len(lane.jobs[0].pixels) if lane.jobs else 0)
        if total > max_bytes:
            return "memory"
        self.frame_bytes = total
        lane.is_behind = bool(lane.jobs)
        if lane.jobs:
            lane.jobs[0] = job
            return "superseded"
        lane.jobs.append(job)
        if not lane.in_flight:
            self._line_up(lane)
        return None

    def add_request(self, job: Job, *, first: bool = False) -> None:
        """Queue a request, at the back unless it is to be `first`."""
        if not self._requests.jobs:
            self._line_up(self._requests)
        self._requests.jobs.insert(0 if first else len(self._requests.jobs), job)
        self.request_bytes += len(job.pixels)

    def take(
        self, idle: list[Worker[Assignment]], serving: list[Worker[Assignment]]
    ) -> tuple[Job, Worker[Assignment], int] | None:
        """The next job that an idle worker may take, that worker, and the number of the job's stream."""
        for lane in sorted(self._ready, key=lambda lane: (lane.round, lane.worker not in idle)):
            allowed = self.placement.allowed(lane, lane.jobs[0].route, serving, is_behind=lane.is_behind)
            if free := [worker for worker in allowed if worker in idle]:
                # The worker that has rested longest is the least likely to be wanted by another camera.
                worker = min(free, key=lambda worker: (worker is not lane.worker, worker.since))
                return self._pop(lane, worker), worker, lane.stream
        return None

    def finish(self, camera: Camera) -> None:
        """The camera's frame is out of its worker's hands, so its next may go."""
        lane = self._lanes[camera]
        lane.in_flight = False
        if lane.jobs:
            self._line_up(lane)

    def restart_stream(self, camera: Camera) -> None:
        """Let the camera's next frame reuse nothing, unless that would make it wait for the teacher."""
        if (lane := self._lanes.get(camera)) and lane.route is not Route.GUIDED:
            lane.stream = next(self._stream_numbers)

    def forget(self, camera: Camera) -> None:
        """Drop a camera that has nothing pending."""
        self._lanes.pop(camera, None)

    def clear(self) -> list[Job]:
        """Remove and return everything that is waiting."""
        jobs: list[Job] = []
        for lane in (self._requests, *self._lanes.values()):
            jobs += lane.jobs
            lane.jobs.clear()
        self._ready.clear()
        self.frame_bytes = self.request_bytes = 0
        return jobs

    def _pop(self, lane: _Lane, worker: Worker[Assignment]) -> Job:
        self._ready.remove(lane)
        self._round, lane.round = max(self._round, lane.round), lane.round + 1
        job = lane.jobs.popleft()
        if lane is self._requests:
            self.request_bytes -= len(job.pixels)
            if lane.jobs:
                self._line_up(lane)
        else:
            self.frame_bytes -= len(job.pixels)
            if worker is not lane.worker or job.route is Route.TEACHER:
                lane.worker, lane.stream = worker, next(self._stream_numbers)
            lane.in_flight, lane.route = True, job.route
            self.placement.record(lane, job.route, worker, job.arrived)
        return job

    def _line_up(self, lane: _Lane) -> None:
        lane.round = max(lane.round, self._round)  # a quiet camera saves up no turns
        self._ready.append(lane)
