"""Which worker a job may go to, so that no fast camera waits for a teacher."""

from collections import Counter
from collections.abc import Hashable, Sequence
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

from textond.daemon.config.settings import Plan
from textond.pipeline.rules.cadence import SLOW_INTERVAL

Worker = TypeVar("Worker")

_HOME_KEPT = 2 * SLOW_INTERVAL  # seconds after its last frame that a fast camera still claims its worker


class Route(Enum):
    """How a frame is labelled, which decides where it may run."""

    SINGLE = auto()  # on its own or in a slow camera's stream, with no teacher: any worker
    STREAM = auto()  # a fast camera with no teacher: its last worker, or any if that is busy
    GUIDED = auto()  # a fast camera with a teacher: its own worker, as a new stream waits for the teacher
    TEACHER = auto()  # the teacher runs on this very frame: away from fast cameras

    @classmethod
    def of(cls, plan: Plan, *, is_fast: bool) -> "Route":
        """The route of a camera's frame, or, with `is_fast` false, of a request."""
        if "teacher" not in plan.model.terms:
            return cls.STREAM if is_fast else cls.SINGLE
        return cls.GUIDED if is_fast and plan.camera.reuse else cls.TEACHER


class _Home(NamedTuple, Generic[Worker]):
    worker: Worker
    route: Route
    last_frame: float


class Placement(Generic[Worker]):
    """Remembers the worker of each fast camera."""

    def __init__(self) -> None:
        self._homes: dict[Hashable, _Home[Worker]] = {}

    def allowed(
        self, camera: Hashable, route: Route, serving: Sequence[Worker], *, is_behind: bool
    ) -> Sequence[Worker]:
        """The workers that may take a job. It waits if all of them are busy."""
        if route is Route.TEACHER:
            taken = {home.worker for home in self._homes.values()}
            return [worker for worker in serving if worker not in taken] or serving
        if route is not Route.GUIDED:
            return serving
        home = self._homes.get(camera)
        if home and home.worker in serving and not is_behind:
            return [home.worker]
        others = Counter(other.worker for other in self._guided() if other is not home)
        fewest = min(others[worker] for worker in serving)
        # Cameras crowd together when a worker is replaced. One that then loses frames moves, once.
        if home and home.worker in serving and others[home.worker] == fewest:
            return [home.worker]
        return [worker for worker in serving if others[worker] == fewest]

    def record(self, camera: Hashable, route: Route, worker: Worker, now: float) -> None:
        """A job has gone to this worker."""
        self._homes.pop(camera, None)
        if route in (Route.STREAM, Route.GUIDED):
            self._homes[camera] = _Home(worker, route, now)

    def expire(self, now: float) -> None:
        """Free the workers of cameras that have stopped."""
        self._homes = {key: home for key, home in self._homes.items() if now - home.last_frame < _HOME_KEPT}

    def guided_fraction(self, worker: Worker) -> float:
        """This worker's part of all the cameras that have a guided stream."""
        homes = self._guided()
        return sum(home.worker is worker for home in homes) / max(len(homes), 1)

    def _guided(self) -> list[_Home[Worker]]:
        return [home for home in self._homes.values() if home.route is Route.GUIDED]
