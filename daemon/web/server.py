"""HTTP: metrics, health, readiness and the live page."""

import base64
import contextlib
import hmac
import socket
import socketserver
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from textond.daemon.config import addresses
from textond.daemon.logs import log
from textond.daemon.web import live_page
from textond.daemon.web.live_page import Response
from textond.pipeline.errors import InputError

if TYPE_CHECKING:
    from textond.daemon.server.service import Service

_MOST_CONNECTIONS = 64
_FORWARDING_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
_SAFETY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def start_http(service: "Service", listen: str, cleanup: contextlib.ExitStack) -> str | None:
    """Serve in background threads, unless switched off. Returns the page's address."""
    if listen == addresses.HTTP_OFF:
        return None
    host, port = addresses.split_host(listen)
    try:
        server = cleanup.enter_context(_Server("0.0.0.0" if host == "*" else host, port or 0, service))
    except OSError as error:
        raise InputError(
            f"http.listen: cannot listen on {listen}: {error.strerror}; give --http another address, or 'off'"
        ) from None
    # Never stopped, and so never polling: the thread ends with the process.
    threading.Thread(target=server.serve_forever, args=(None,), daemon=True).start()
    return f"http://{listen.rpartition(':')[0]}:{server.server_address[1]}/"


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = _MOST_CONNECTIONS

    def __init__(self, host: str, port: int, service: "Service") -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.service = service
        super().__init__((host, port), _Handler)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return threading.active_count() < _MOST_CONNECTIONS

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a browser that leaves is no news
            log.exception("an HTTP request failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        response = self._respond()
        self.send_response(response.status)
        length = {"Content-Type": response.kind, "Content-Length": str(len(response.body))}
        for name, value in (_SAFETY_HEADERS | length | dict(response.headers)).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(response.body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not worth a line each."""

    def _respond(self) -> Response:
        service, url = self.server.service, urlsplit(self.path)
        if url.path == "/metrics":
            return Response(generate_latest(service.metrics.registry), CONTENT_TYPE_PLAIN_0_0_4)
        if url.path in ("/healthz", "/readyz"):
            well = service.is_healthy if url.path == "/healthz" else service.is_ready
            return Response(b"ok\n") if well else Response(b"no\n", status=HTTPStatus.SERVICE_UNAVAILABLE)
        camera = parse_qs(url.query).get("camera", [""])[0]
        return self._refusal() or live_page.respond(service, url.path, camera)

    def _refusal(self) -> Response | None:
        """The page shows what the cameras see, so it is for this host unless a password guards it."""
        password = self.server.service.traffic.settings.page_password
        if password is None:
            if self._is_from_this_host():
                return None
            reason = b"The live page answers on loopback only, unless http.password is set in the config.\n"
            return Response(reason, status=HTTPStatus.FORBIDDEN)
        with contextlib.suppress(ValueError):
            offered = base64.b64decode(self.headers.get("Authorization", "").partition(" ")[2])
            if hmac.compare_digest(offered.partition(b":")[2], password.encode()):
                return None
        challenge = ("WWW-Authenticate", 'Basic realm="textond", charset="UTF-8"')
        return Response(b"A password is needed.\n", status=HTTPStatus.UNAUTHORIZED, headers=(challenge,))

    def _is_from_this_host(self) -> bool:
        # The Host header stops a web site whose name has been pointed at 127.0.0.1.
        try:
            named, _ = addresses.split_host(self.headers.get("Host", ""))
        except ValueError:
            return False
        proxied = any(name in self.headers for name in _FORWARDING_HEADERS)
        return addresses.is_loopback(self.client_address[0]) and addresses.is_loopback(named) and not proxied
