"""The daemon's state as the live page's scripts read it. Times are on the daemon's monotonic clock."""

import base64
import shlex

from textond.client import endpoints
from textond.client.protocol import Fields
from textond.daemon.cameras.latest import LabelledFrame
from textond.daemon.cameras.state import reason_for
from textond.daemon.snapshot import CameraSnapshot, Snapshot


def state_report(snapshot: Snapshot, chosen: str | None) -> Fields:
    """Every camera in brief, and the chosen one in detail."""
    return {
        "clock": snapshot.clock,
        "started": snapshot.has_started,
        "workers": {"warm": snapshot.workers_warm, "wanted": snapshot.workers_wanted},
        "worker_loss": snapshot.worker_loss,
        "refused_reload": snapshot.refused_reload,
        "restart_needed": snapshot.restart_needed,
        "mqtt_connected": snapshot.mqtt_connected,
        "stray_fault": snapshot.stray_fault,
        "forgotten": list(snapshot.forgotten.items()),
        "command": _send_command(snapshot, None),
        "cameras": [
            _brief(camera, snapshot) | (_detail(camera) if camera.name == chosen else {})
            for camera in snapshot.cameras
        ],
    }


def still_report(frame: LabelledFrame, longest_side: int) -> Fields:
    """A picture, its labels and its numbers, which travel together so that they are never mismatched."""
    from textond.daemon.cameras import pictures

    outcome, plan = frame.outcome, frame.plan
    picture, labels = pictures.picture_and_labels(frame, longest_side)
    return {
        "camera": frame.header.camera,
        "time": frame.time,
        "plan": plan.id,
        "size": outcome.frame_size,
        "picture": f"data:image/jpeg;base64,{base64.b64encode(picture).decode()}",
        "labels": f"data:image/png;base64,{base64.b64encode(labels).decode()}",
        "classes": plan.model.classes,
        "colours": plan.model.colours,
        "reason": reason_for(frame.status, outcome),
        "teacher_age": outcome.teacher_age,
        "whole": outcome.whole._asdict() | {"margin": outcome.margin},
        "zones": [
            shares._asdict()
            | {"name": name, "polygon": plan.camera.zones[name], "margin": outcome.zone_margins[name]}
            for name, shares in outcome.zones.items()
        ],
        "rule_values": [(name, rule["value"]) for name, rule in frame.rules.items()],
    }


def _brief(camera: CameraSnapshot, snapshot: Snapshot) -> Fields:
    definitions = camera.plan.camera.rules
    return {
        "name": camera.name,
        "status": camera.status,
        "reason": camera.reason,
        "fault": camera.fault,
        "plan": camera.plan.id,
        "time": camera.last_result,
        "labelled_under": camera.latest[0].id if camera.latest else None,
        "is_waiting": camera.pending > 0,
        "command": None if camera.counts.received else _send_command(snapshot, camera),
        "rules": [
            definitions[name].model_dump() | {"name": name, "state": rule["state"]}
            for name, rule in camera.rules.items()
        ],
    }


def _detail(camera: CameraSnapshot) -> Fields:
    counts = camera.counts
    return {
        "model": camera.plan.model.id,
        "zones": list(camera.plan.camera.zones),
        "interval": camera.interval,
        "counts": {"published": counts.published, "dropped": counts.dropped, "rejected": counts.rejected},
        "stage_seconds": camera.stage_seconds,
    }


def _send_command(snapshot: Snapshot, camera: CameraSnapshot | None) -> str:
    """What to type on the daemon's host to give it frames."""
    settings, has_source = snapshot.settings, bool(camera and camera.plan.camera.source)
    words = ["textond", "send", *([] if has_source else ["VIDEO"])]
    if camera:
        words += ["--camera", camera.name]
    if settings.path and (has_source or settings.curve):
        words += ["--config", str(settings.path)]
    frames, requests = snapshot.frames_endpoint, snapshot.requests_endpoint
    is_usual = (frames, requests) == (endpoints.FRAMES, endpoints.REQUESTS)
    # With CURVE the endpoints have to come from the config, as the keys do.
    if not is_usual and not (settings.path and settings.curve):
        words += ["--frames", frames, "--requests", requests]
    return shlex.join(words)
