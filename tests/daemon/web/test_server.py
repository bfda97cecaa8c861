"""The HTTP server under clients that misbehave."""

import contextlib
import socket
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

from textond.daemon.web.server import MOST_CONNECTIONS


def test_connections_that_never_finish_a_request_block_nobody_and_are_bounded(daemon, eventually):
    def descriptors():
        return len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir()))

    url, before = urlsplit(daemon.address("http")), descriptors()
    with contextlib.ExitStack() as idle:
        for _ in range(2 * MOST_CONNECTIONS):
            idle.enter_context(socket.create_connection((url.hostname, url.port))).sendall(b"GET /hea")
        assert [daemon.get(path)[0] for path in ("healthz", "readyz", "metrics", "")] == [200] * 4
        eventually(lambda: descriptors() <= before + MOST_CONNECTIONS)


def test_answers_forbid_caching_and_foreign_content(daemon):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(daemon.address("http"), method="HEAD")) as response:
        assert response.headers["Cache-Control"] == "no-store"
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]
        assert response.read() == b""
