"""The live page's files, state and pictures. All of it is made when a browser asks, and only then."""

import secrets
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from textond.client.protocol import Fields
from textond.daemon.cameras.file_names import camera_stem, time_stem
from textond.daemon.cameras.history import DAY, HOUR
from textond.daemon.cameras.latest import LabelledFrame, LatestFrames
from textond.daemon.snapshot import Snapshot
from textond.daemon.web.reports import state_report, still_report
from textond.pipeline.web import SHARED_FILES

Handler = Callable[[Request], Response]

_OWN_FILES = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_SMALL_SIDE, _LARGE_SIDE = 480, 960
_DRAWING_SECONDS = 0.1  # of CPU, after which an answer gets no further still


class LivePage:
    """Its handlers block, so they are for one thread.

    Each JSON answer gives the CPU time that it took in `Server-Timing`, by which a page paces itself.
    """

    def __init__(
        self,
        snapshot: Callable[[], Snapshot],
        history: Callable[[str, str | None, int], Fields | None],
        latest: LatestFrames,
    ) -> None:
        self._snapshot, self._history, self._latest = snapshot, history, latest
        self._run = secrets.token_hex(8)  # tells a page that the daemon has restarted
        self._on_show: deque[LabelledFrame] = deque(maxlen=3)  # so that Save frame gets the one in view

    def handlers(self) -> dict[str, Handler]:
        """What answers each of the page's paths."""
        files = {f"/{path.name}": path for path in _OWN_FILES.iterdir()} | {"/": _OWN_FILES / "index.html"}
        files |= {f"/shared/{path.name}": path for path in SHARED_FILES.iterdir()}
        return {
            **{url: partial(_file, path) for url, path in files.items() if path.suffix in _MEDIA_TYPES},
            "/state.json": partial(self._answer, self._state),
            "/stills.json": partial(self._answer, self._stills),
            "/history.json": partial(self._answer, self._past),
            "/frame": self._download,
        }

    def _answer(self, report: Callable[[Request], Fields], request: Request) -> Response:
        started = time.thread_time()
        response = JSONResponse(report(request) | {"run": self._run})
        response.headers["Server-Timing"] = f"cpu;dur={1000 * (time.thread_time() - started):.2f}"
        return response

    def _state(self, request: Request) -> Fields:
        return state_report(self._snapshot(), request.query_params.get("camera"))

    def _stills(self, request: Request) -> Fields:
        """Of the cameras that are asked for, in that order, as many as there is time for."""
        is_large, now = "large" in request.query_params, time.monotonic()
        frames = [self._latest.get(camera, now) for camera in request.query_params.getlist("camera")]
        stills, until = [], time.thread_time() + _DRAWING_SECONDS
        for frame in filter(None, frames):
            stills.append(still_report(frame, _LARGE_SIDE if is_large else _SMALL_SIDE))
            if is_large:
                self._on_show.append(frame)
            if time.thread_time() > until:
                break
        return {"stills": stills}

    def _past(self, request: Request) -> Fields:
        query = request.query_params
        span = DAY if query.get("span") == str(DAY) else HOUR
        if report := self._history(query.get("camera", ""), query.get("zone"), span):
            return report
        raise HTTPException(HTTPStatus.NOT_FOUND)

    def _download(self, request: Request) -> Response:
        """The frame with the given `time` if it is still kept, or else the camera's latest."""
        camera, wanted = request.query_params.get("camera", ""), request.query_params.get("time")
        shown = (
            kept for kept in self._on_show if (kept.header.camera, f"{kept.time:.3f}") == (camera, wanted)
        )
        if (frame := next(shown, None) or self._latest.get(camera, time.monotonic())) is None:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        from textond.daemon.cameras import pictures

        suffix, data = pictures.picture_file(frame, exact=True)
        name = quote(f"{camera_stem(camera)}-{time_stem(frame.taken)}{suffix}")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
        return Response(data, headers=headers, media_type=f"image/{suffix[1:]}")


def _file(path: Path, _: Request) -> Response:
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])
