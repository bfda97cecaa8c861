"""Metrics that are read from the daemon's state at each scrape, and so cost a frame nothing."""

import mmap
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from textond.daemon.cameras.state import OK, STATUSES, UNFAMILIAR, Counts
from textond.daemon.snapshot import CameraSnapshot, Snapshot
from textond.pipeline.rules.state import ON, UNKNOWN

_MEANINGS = {
    "frames_received_total": "Live frames that arrived",
    "frames_published_total": "Live frames whose result was published",
    "frames_dropped_total": "Good live frames that were not labelled",
    "frames_rejected_total": "Live frames that were malformed or over a limit",
    "frames_pending": "Live frames that are waiting or being labelled",
    "camera_configured": "1 if the camera is in the config",
    "camera_up": "1 if the camera is neither silent nor frozen",
    "camera_status": "1 for the camera's present status",
    "camera_last_frame_timestamp_seconds": "When the camera's latest frame was labelled",
    "camera_novelty": "Over 1, do not act on the latest frame",
    "camera_margin_ratio": "Nine times in ten, the latest frame's shares are within this of the truth",
    "camera_teacher_age_seconds": "Time since the frame that the teacher last checked; absent without one",
    "zone_available": "1 if the zone's shares can be believed",
    "zone_coverage_ratio": "The share of a zone that a class covers; absent while unavailable",
    "zone_unknown_ratio": "The share of a zone that has no label",
    "zone_margin_ratio": "The margin of a zone's shares; absent while unavailable",
    "rule_active": "1 if the rule is on and 0 if off; absent while unknown",
    "rule_value_ratio": "The share or ratio that the rule watches; absent while unknown",
    "model_info": "The models in use",
    "config_info": "A hash of the settings in use",
    "ready": "1 if frames are being served",
    "workers": "Worker processes that are warm",
    "workers_busy": "Workers that are labelling a frame",
    "requests_waiting": "Requests in the queue",
    "replies_undelivered_total": "Replies whose client had gone or had stopped reading",
    "memory_bytes": "Resident memory of the main process, and of all workers together",
    "mqtt_connected": "1 if the MQTT broker is connected; absent without [mqtt]",
}


class _Samples:
    def __init__(self) -> None:
        self.families: dict[str, Metric] = {}

    def add(self, metric: str, value: float, /, **labels: str) -> None:
        if metric not in self.families:
            kind = "counter" if metric.endswith("_total") else "gauge"
            self.families[metric] = Metric(
                f"textond_{metric.removesuffix('_total')}", _MEANINGS[metric], kind
            )
        self.families[metric].add_sample(f"textond_{metric}", labels, float(value))


class StateCollector(Collector):
    """Turns one snapshot into metrics at each scrape."""

    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterable[Metric]:
        """Called by the registry, in the thread that serves the scrape."""
        state, samples = self._snapshot(), _Samples()
        settings = state.settings
        samples.add("ready", state.is_ready)
        samples.add("workers", state.workers_warm)
        samples.add("workers_busy", state.workers_busy)
        samples.add("requests_waiting", state.requests_waiting)
        samples.add("replies_undelivered_total", state.replies_undelivered)
        if state.mqtt_connected is not None:
            samples.add("mqtt_connected", state.mqtt_connected)
        _add_counts(samples, "", state.unnamed, 0)
        for camera in state.cameras:
            _add_counts(samples, camera.name, camera.counts, camera.pending)
            samples.add("camera_configured", camera.name in settings.plans, camera=camera.name)
            _add_readings(samples, camera, state.clock)
        samples.add("config_info", 1, hash=settings.id)
        for model in settings.models.values():
            preset = str(model.info.options.get("preset", ""))
            samples.add("model_info", 1, hash=model.info.id, file=model.path.name, preset=preset)
        samples.add("memory_bytes", resident_bytes(os.getpid()), process="main")
        samples.add("memory_bytes", sum(map(resident_bytes, state.worker_pids)), process="workers")
        return samples.families.values()


def resident_bytes(pid: int) -> int:
    """A process's resident memory."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    except OSError:  # it has just ended, or this is not Linux
        return 0


def _add_counts(samples: _Samples, camera: str, counts: Counts, pending: int) -> None:
    samples.add("frames_received_total", counts.received, camera=camera)
    samples.add("frames_published_total", counts.published, camera=camera)
    samples.add("frames_pending", pending, camera=camera)
    for reason, count in counts.dropped.items():
        samples.add("frames_dropped_total", count, camera=camera, reason=reason)
    for reason, count in counts.rejected.items():
        samples.add("frames_rejected_total", count, camera=camera, reason=reason)


def _add_readings(samples: _Samples, camera: CameraSnapshot, now: float) -> None:
    name = camera.name
    samples.add("camera_up", camera.status in (OK, UNFAMILIAR), camera=name)
    for status in STATUSES:
        samples.add("camera_status", camera.status == status, camera=name, status=status)
    if camera.last_result is not None and camera.latest is not None:
        age = now - camera.last_result
        samples.add("camera_last_frame_timestamp_seconds", time.time() - age, camera=name)
        samples.add("camera_novelty", camera.latest[1].novelty, camera=name)
        if (teacher_age := camera.latest[1].teacher_age) is not None:
            samples.add("camera_teacher_age_seconds", teacher_age + age, camera=name)
    if camera.margin is not None:
        samples.add("camera_margin_ratio", camera.margin, camera=name)
    for zone, report in camera.zones.items():
        samples.add("zone_available", report["available"], camera=name, zone=zone)
        samples.add("zone_unknown_ratio", report["unknown"], camera=name, zone=zone)
        if report["available"]:
            samples.add("zone_margin_ratio", report["margin"], camera=name, zone=zone)
        for class_name, share in report["coverage"].items():
            samples.add("zone_coverage_ratio", share, camera=name, zone=zone, **{"class": class_name})
    for rule, report in camera.rules.items():
        if report["state"] != UNKNOWN:
            samples.add("rule_active", report["state"] == ON, camera=name, rule=rule)
        if report["value"] is not None:
            samples.add("rule_value_ratio", report["value"], camera=name, rule=rule)
