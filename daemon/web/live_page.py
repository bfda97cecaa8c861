"""The live page's files, state and pictures. All of it is made when a browser asks, and only then."""

import re
import time
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from importlib.resources import files

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from textond.client.protocol import Fields
from textond.daemon.cameras.latest import LabelledFrame, LatestFrames
from textond.daemon.snapshot import CameraSnapshot, Snapshot


class LivePage:
    """Its handlers block, so they are for a thread. `drawing` is imported late, as it loads OpenCV."""

    def __init__(self, snapshot: Callable[[], Snapshot], latest: LatestFrames) -> None:
        self._snapshot, self._latest = snapshot, latest

    def handlers(self) -> dict[str, Callable[[Request], Response]]:
        """What answers each of the page's paths."""
        return {
            "/": partial(_file, "page.html", "text/html"),
            "/page.css": partial(_file, "page.css", "text/css"),
            "/page.js": partial(_file, "page.js", "text/javascript"),
            "/state.json": self._state,
            "/overlay.jpg": self._overlay,
            "/frame.png": self._download,
        }

    def _state(self, _: Request) -> Response:
        snapshot = self._snapshot()
        self._latest.last_watched = snapshot.clock
        state = {"clock": snapshot.clock, "ready": snapshot.is_ready, "workers": snapshot.workers_warm}
        return JSONResponse({**state, "cameras": list(map(_camera_state, snapshot.cameras))})

    def _overlay(self, request: Request) -> Response:
        frame = self._frame(request)
        from textond.daemon.web import drawing

        return Response(drawing.tinted_jpeg(frame), media_type="image/jpeg")

    def _download(self, request: Request) -> Response:
        frame = self._frame(request)
        from textond.daemon.web import drawing

        stem = re.sub(r"[^A-Za-z0-9]+", "-", frame.header.camera).strip("-")[:60] or "camera"
        name = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}.png"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(drawing.frame_png(frame), headers=headers, media_type="image/png")

    def _frame(self, request: Request) -> LabelledFrame:
        if frame := self._latest.get(request.query_params.get("camera", "")):
            return frame
        raise HTTPException(HTTPStatus.NOT_FOUND)


def _file(name: str, media_type: str, _: Request) -> Response:
    return Response(files("textond.daemon.web").joinpath(name).read_bytes(), media_type=media_type)


def _camera_state(camera: CameraSnapshot) -> Fields:
    plan, outcome = camera.latest or (camera.plan, None)
    return {
        "name": camera.name,
        "status": camera.status,
        "age": camera.age,
        "size": outcome.frame_size if outcome else None,
        "model": plan.model.id,
        "classes": plan.model.classes,
        "colours": plan.model.colours,
        "coverage": outcome.whole.classes if outcome else [],
        "polygons": list(camera.plan.camera.zones.items()),
        "zones": list(camera.zones.items()),
        "rules": list(camera.rules.items()),
        "published": camera.counts.published,
        "dropped": camera.counts.dropped.total(),
        "rejected": camera.counts.rejected.total(),
        "stage_seconds": camera.stage_seconds,
    }
