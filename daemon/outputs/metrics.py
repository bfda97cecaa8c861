"""The Prometheus metrics that are recorded as things happen. state_metrics.py has those read at a scrape."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.metrics import disable_created_metrics

from textond.daemon.workers.tasks import Outcome

# From 100 µs, with close steps where frames usually fall, so that quantiles mean something.
BUCKETS = (
    *(0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.05, 0.075),
    *(0.1, 0.2, 0.5, 1, 2, 5, 10),
)


class Metrics:
    """The daemon's registry, with its histograms and its counters that belong to no camera."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(namespace="textond", registry=self.registry)
        self._stages = self._histogram("stage", "Time in each stage of labelling a frame", "stage")
        self._stage = cache(self._stages.labels)  # looking a series up takes as long as observing
        self._waits = self._histogram("queue_wait", "Time from arrival until a worker takes a frame", "kind")
        self._frame_age = self._histogram("frame_age", "Time from a live frame's arrival to its result")
        self._request_time = self._histogram("request", "Time from a request's arrival to its result")
        self._teacher_time = self._histogram("teacher", "Time of each frame that a teacher checks")
        self.requests = self._counter("requests", "Requests answered", "outcome", "ok", "busy")
        self.restarts = self._counter("worker_restarts", "Workers replaced", "reason", "died", "stuck")
        self.reloads = self._counter("reloads", "Reloads of the config and models", "outcome", "ok", "failed")
        self.reload_ok = self._gauge("last_reload_successful", "0 while the files on disk are refused")
        self.reload_ok.set(1)
        self.restart_needed = self._gauge("restart_needed", "1 if a reloaded setting awaits a restart")

    def observe(self, outcome: Outcome, waited: float, age: float, *, live: bool) -> None:
        """Record one labelled frame: its stages, its time in the queue, and its time in all."""
        for stage, seconds in outcome.timings.items():
            self._stage(stage).observe(seconds)
        if outcome.teacher_seconds:
            self._teacher_time.observe(outcome.teacher_seconds)
        self._waits.labels("live" if live else "request").observe(waited)
        (self._frame_age if live else self._request_time).observe(age)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Histogram:
        return Histogram(f"textond_{name}_seconds", meaning, labels, registry=self.registry, buckets=BUCKETS)

    def _counter(self, name: str, meaning: str, label: str, *usual_values: str) -> Counter:
        counter = Counter(f"textond_{name}", meaning, [label], registry=self.registry)
        for value in usual_values:  # increase() cannot see the step from absent to 1
            counter.labels(value)
        return counter

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"textond_{name}", meaning, registry=self.registry)
