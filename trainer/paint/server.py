"""Serves the page and its API to browsers on this host, and to no other web site."""

import socket
from http import HTTPStatus
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from textond.pipeline.errors import InputError
from textond.pipeline.web import SHARED_FILES
from textond.pipeline.web.access import SAFETY_HEADERS, is_from_this_host
from textond.trainer.paint.api import json_response, routes
from textond.trainer.paint.footage import UnknownFrame
from textond.trainer.paint.project import Outdated
from textond.trainer.paint.session import Session

USUAL_PORT = 7460
_STATUSES = {Outdated: HTTPStatus.CONFLICT, UnknownFrame: HTTPStatus.NOT_FOUND}


def listen(port: int | None) -> socket.socket:
    """On loopback. Without a port, on the usual one, where an open page finds the app again; or on any."""
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted connections inherit it
    return listener


def serve(session: Session, listener: socket.socket) -> None:
    """Answer requests until SIGINT or SIGTERM."""
    app = Starlette(
        routes=[
            Mount("/api", routes=routes(session)),
            Mount("/shared", StaticFiles(directory=SHARED_FILES)),
            Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
        ],
        middleware=[Middleware(_Guard, key=session.key)],
        exception_handlers=dict.fromkeys([InputError, OSError, ClientDisconnect], _explain),
    )
    config = uvicorn.Config(
        app,
        loop="asyncio",
        ws="none",
        lifespan="off",
        headers=SAFETY_HEADERS,
        proxy_headers=False,  # the guard needs the peer's true address
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=5,
    )

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            session.close()  # first, as that answers the pages that wait for a change
            await super().shutdown(sockets)

    Server(config).run([listener])


def _explain(_: Request, error: Exception) -> Response:
    """The page tries a stroke again after a status from 500 up, and gives it up after any other."""
    if isinstance(error, OSError):
        return json_response({"error": error.strerror or str(error)}, HTTPStatus.INSUFFICIENT_STORAGE)
    return json_response({"error": str(error)}, _STATUSES.get(type(error), HTTPStatus.BAD_REQUEST))  # type: ignore[arg-type]


class _Guard:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reason = self._refusal(Request(scope))
        await (json_response({"error": reason}, HTTPStatus.FORBIDDEN) if reason else self._app)(
            scope, receive, send
        )

    def _refusal(self, request: Request) -> str | None:
        headers = request.headers
        if not is_from_this_host(request):
            return "trainer paint answers on loopback only; from another machine, use an SSH tunnel"
        own_origin = f"http://{headers['Host']}"
        is_foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if headers.get("Origin", own_origin) != own_origin or (is_foreign and request.url.path != "/"):
            return "trainer paint answers its own page only"
        # No form can set a header, and a page that was left open on another project has another key.
        if request.method not in ("GET", "HEAD") and headers.get("X-Project") != self._key:
            return "this page belongs to another project; reload it"
        return None
