"""Running the HTTP app with uvicorn, in a thread beside the main loop."""

import asyncio
import contextlib
import socket
import threading
from typing import ClassVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from textond.pipeline.errors import InputError
from textond.pipeline.host import addresses
from textond.pipeline.web.access import SAFETY_HEADERS

MOST_CONNECTIONS = 128


def start_http(app: ASGIApp, listen: str, cleanup: contextlib.ExitStack) -> str:
    """Serve `app` on HOST:PORT until `cleanup` ends. Returns its URL."""
    host, port = addresses.split_host(listen)
    listener = cleanup.enter_context(socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted connections inherit it
    try:
        listener.bind(("0.0.0.0" if host == "*" else host, port or 0))
        listener.listen()
    except OSError as error:
        raise InputError(
            f"http.listen: cannot listen on {listen}: {error.strerror}; give --http another address, or 'off'"
        ) from None
    config = uvicorn.Config(
        app,
        http=_BoundedConnections,
        loop="asyncio",
        ws="none",
        lifespan="off",
        backlog=MOST_CONNECTIONS,
        headers=SAFETY_HEADERS,
        proxy_headers=False,  # the page's guard needs the peer's true address
        log_config=None,
        access_log=False,
        date_header=False,  # the ticks would keep it up to date
    )
    # Never stopped, so that health checks are answered to the last: the thread ends with the process.
    threading.Thread(target=_RestingServer(config).run, args=([listener.dup()],), daemon=True).start()
    return f"http://{listen.rpartition(':')[0]}:{listener.getsockname()[1]}/"


class _RestingServer(uvicorn.Server):
    """uvicorn wakes ten times a second to see whether it should stop, which this server never does."""

    async def main_loop(self) -> None:
        await self.on_tick(0)  # sets the headers of every response
        await asyncio.Event().wait()


class _BoundedConnections(H11Protocol):
    """Past the limit, a new connection closes the oldest.

    uvicorn's own limit refuses the newest instead, which lets idle connections lock health checks out.
    With no limit, they would use up the file descriptors that cameras and workers need.
    """

    _open: ClassVar[dict[H11Protocol, asyncio.Transport]] = {}  # oldest first

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._open[self] = transport
        if len(self._open) > MOST_CONNECTIONS:
            self._open.pop(next(iter(self._open))).abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open.pop(self, None)
        super().connection_lost(exc)
