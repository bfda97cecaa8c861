"""The HTTP paths: metrics and health checks for anyone who can connect, and the guarded live page."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from textond.client.protocol import Fields
from textond.daemon.cameras.latest import LatestFrames
from textond.daemon.snapshot import Snapshot
from textond.daemon.web import access
from textond.daemon.web.live_page import Handler, LivePage


@dataclass(frozen=True)
class DaemonView:
    """All that HTTP may see of the daemon. Each member is safe to use from any thread."""

    snapshot: Callable[[], Snapshot]  # these two wait for the main loop; the others answer even if that hangs
    history: Callable[[str, str | None, int], Fields | None]  # of a camera, a zone and a span
    is_healthy: Callable[[], bool]
    is_ready: Callable[[], bool]
    page_password: Callable[[], str | None]
    latest_frames: LatestFrames
    registry: CollectorRegistry


def make_app(daemon: DaemonView) -> Starlette:
    """Scrapes and the page have a thread each, so that neither delays the other, nor a health check."""
    metrics_thread, page_thread = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def health_route(path: str, is_well: Callable[[], bool]) -> Route:
        async def answer(_: Request) -> Response:
            if is_well():
                return PlainTextResponse("ok\n")
            return PlainTextResponse("no\n", HTTPStatus.SERVICE_UNAVAILABLE)

        return Route(path, answer)

    async def metrics(_: Request) -> Response:
        text = await asyncio.wrap_future(metrics_thread.submit(generate_latest, daemon.registry))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    def page_route(path: str, handler: Handler) -> Route:
        async def answer(request: Request) -> Response:
            if refusal := access.refusal(request, daemon.page_password()):
                return refusal
            return await asyncio.wrap_future(page_thread.submit(handler, request))

        return Route(path, answer)

    page = LivePage(daemon.snapshot, daemon.history, daemon.latest_frames)
    return Starlette(
        routes=[
            health_route("/healthz", daemon.is_healthy),
            health_route("/readyz", daemon.is_ready),
            Route("/metrics", metrics),
            *(page_route(path, handler) for path, handler in page.handlers().items()),
        ]
    )
