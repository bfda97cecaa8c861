"""The live page's files, state and pictures. All of it is made when a browser asks, and only then."""

import json
import re
import time
from http import HTTPStatus
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from textond.client.protocol import Fields
from textond.daemon.cameras.state import Camera

if TYPE_CHECKING:
    from textond.daemon.server.service import Service

_FILES = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}


class Response(NamedTuple):
    body: bytes
    kind: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()


def respond(service: "Service", path: str, camera: str) -> Response:
    if path in _FILES:
        name, kind = _FILES[path]
        return Response(files("textond.daemon.web").joinpath(name).read_bytes(), f"{kind}; charset=utf-8")
    if path == "/state.json":
        return Response(json.dumps(_state(service)).encode(), "application/json")
    picture = service.traffic.pictures.get(camera)
    if picture is None or path not in ("/overlay.jpg", "/frame.png"):
        return Response(b"Not found.\n", status=HTTPStatus.NOT_FOUND)
    from textond.daemon.web import drawing

    if path == "/overlay.jpg":
        return Response(drawing.tinted_jpeg(picture), "image/jpeg")
    stem = re.sub(r"[^A-Za-z0-9]+", "-", camera).strip("-")[:60] or "camera"
    download = ("Content-Disposition", f'attachment; filename="{stem}-{time.strftime("%Y%m%d-%H%M%S")}.png"')
    return Response(drawing.frame_png(picture), "image/png", headers=(download,))


def _state(service: "Service") -> Fields:
    with service.lock:
        now = service.traffic.pictures.last_watched = time.monotonic()
        return {
            "clock": now,
            "ready": service.is_ready,
            "workers": len(service.pool.serving),
            "cameras": [_camera_state(camera, now) for camera in service.traffic.cameras],
        }


def _camera_state(camera: Camera, now: float) -> Fields:
    plan, outcome = camera.latest or (camera.plan, None)
    return {
        "name": camera.name,
        "status": camera.status,
        "age": None if camera.last_result is None else now - camera.last_result,
        "size": outcome.frame_size if outcome else None,
        "model": plan.model.id,
        "classes": plan.model.classes,
        "colours": plan.model.colours,
        "coverage": outcome.whole.classes if outcome else [],
        "polygons": list(camera.plan.camera.zones.items()),
        "zones": list(camera.zones().items()),
        "rules": list(camera.rule_report().items()),
        "published": camera.counts.published,
        "dropped": camera.counts.dropped.total(),
        "rejected": camera.counts.rejected.total(),
        "stage_seconds": dict(camera.stage_seconds),
    }
