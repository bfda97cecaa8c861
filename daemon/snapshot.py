"""The daemon's state at one instant, copied so that other threads can read it at leisure."""

from dataclasses import dataclass
from typing import Self

from textond.client.protocol import Fields
from textond.daemon.cameras.state import Camera, Counts, Fault
from textond.daemon.config.settings import Plan, Settings
from textond.daemon.workers.tasks import Outcome


@dataclass(frozen=True)
class CameraSnapshot:
    """One camera. Its counts add up, as they are copied between two steps of the main loop."""

    name: str
    plan: Plan
    status: str
    reason: str | None
    fault: Fault | None
    margin: float | None
    interval: float | None  # seconds between the frames that arrive
    counts: Counts
    pending: int  # frames that are waiting or being labelled
    last_result: float | None  # when its latest result was made
    latest: tuple[Plan, Outcome] | None  # that result, and the plan under which it was made
    zones: dict[str, Fields]  # these two as in a published result
    rules: dict[str, Fields]
    stage_seconds: dict[str, float]  # totals over all its frames

    @classmethod
    def of(cls, camera: Camera, pending: int) -> Self:
        """Copy what can change."""
        return cls(
            name=camera.name,
            plan=camera.plan,
            status=camera.status,
            reason=camera.reason,
            fault=camera.fault,
            margin=camera.margin,
            interval=camera.cadence.arrival_interval,
            counts=camera.counts.copy(),
            pending=pending,
            last_result=camera.last_result,
            latest=camera.latest,
            zones=camera.zones(),
            rules=camera.rule_report(),
            stage_seconds=dict(camera.stage_seconds),
        )


@dataclass(frozen=True)
class Snapshot:
    """All that the metrics and the live page show."""

    clock: float  # monotonic
    settings: Settings
    refused_reload: str | None  # why, while the files on disk are refused
    restart_needed: list[str]  # the reloaded keys that await one
    frames_endpoint: str  # these two as bound, for a sender on this host
    requests_endpoint: str
    has_started: bool  # its first workers have warmed up
    is_ready: bool
    cameras: list[CameraSnapshot]
    unnamed: Counts  # frames that belong to no camera
    stray_fault: Fault | None  # why the latest of those was rejected
    forgotten: dict[str, float]  # cameras, with the times of their last frames
    worker_loss: Fault | None  # the latest
    workers_wanted: int
    worker_pids: list[int]
    workers_warm: int
    workers_busy: int
    requests_waiting: int
    replies_undelivered: int
    mqtt_connected: bool | None  # None without [mqtt]
