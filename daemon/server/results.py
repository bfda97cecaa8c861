"""A labelled frame as the map that subscribers and clients receive. docs/protocol.md lists its keys."""

from textond.client.protocol import MAP_KEYS, Fields
from textond.daemon.cameras.state import OK, reason_for, zone_report
from textond.daemon.server.scheduler import Assignment
from textond.daemon.workers.tasks import Outcome


def result_fields(
    work: Assignment, outcome: Outcome, payload: memoryview, status: str, rules: Fields, now: float
) -> Fields:
    """`payload` is the outcome's, and `rules` the camera's rule report."""
    header, model = work.job.header, work.plan.model
    result: Fields = {
        "camera": header.camera,
        "seq": header.seq,
        "ts": header.ts,
        "width": outcome.map_size[0],
        "height": outcome.map_size[1],
        "frame_width": outcome.frame_size[0],
        "frame_height": outcome.frame_size[1],
        "classes": model.classes,
        "model": model.id,
        "encoding": outcome.encoding,
        "coverage": dict(zip(model.classes, outcome.whole.classes, strict=True)),
        "unknown": outcome.whole.unknown,
        "margin": outcome.margin,
        "novelty": outcome.novelty,
        "reason": reason_for(status, outcome),
        "teacher_age": outcome.teacher_age,
        "recomputed": outcome.recomputed,
        "timings": {"queue": work.waited, **outcome.timings, "total": now - work.job.arrived},
        "status": status,
        "zones": zone_report(work.plan, outcome if status == OK else None),
        "rules": rules,
    }
    if work.task.labels_size == "none":
        return result | {"encoding": "none", "labels": b""}
    return result | dict(zip(MAP_KEYS, outcome.maps(payload), strict=False))
