"""The daemon's ZeroMQ sockets: binding safely, admitting clients, and bounding what a peer can cost."""

import contextlib
import errno
import socket
import stat
from collections.abc import Iterator
from pathlib import Path

import zmq

from textond.client.connection import KEEPALIVE, Socket
from textond.client.protocol import WORTH_NOT_COPYING
from textond.daemon.config.schema import MEGABYTE, Config
from textond.daemon.config.settings import Curve
from textond.daemon.logs import log
from textond.pipeline.errors import InputError

# ZeroMQ counts a queue in messages. With a cap on each result's size, this bounds it in bytes.
SUBSCRIBER_QUEUE = 32

Envelope = tuple[bytes, ...]  # the way back to the peer of a ROUTER

_INCOMING_QUEUE = 8  # the daemon always reads, so this only has to cover one turn of its loop
_MOST_PARTS = 16
_MESSAGES_IN_A_TURN = 64
NOBLOCK, MORE, _POLLIN = int(zmq.NOBLOCK), int(zmq.SNDMORE), int(zmq.POLLIN)  # enums are slow to combine


class AllowList:
    """Answers the authenticator's thread. Without one, CURVE admits anyone who knows our public key."""

    def __init__(self, keys: frozenset[bytes]) -> None:
        self.keys = keys

    def callback(self, _domain: str, key: bytes) -> bool:
        """Whether the client with this public key may connect."""
        if key not in self.keys:
            log.warning("refused the client key %s, which is not in sockets.allowed_clients", key.decode())
        return key in self.keys


class Sockets:
    """The four sockets, bound as the config says. `bound` has their endpoints, with their true ports."""

    def __init__(self, config: Config, curve: Curve | None, cleanup: contextlib.ExitStack) -> None:
        self.bound: dict[str, list[str]] = {}
        self.allow_list = AllowList(curve.allowed if curve else frozenset())
        self._config, self._cleanup = config, cleanup
        self._context: zmq.Context[Socket] = cleanup.enter_context(zmq.Context())
        if curve:
            from zmq.auth.thread import ThreadAuthenticator  # loads asyncio

            authenticator = ThreadAuthenticator(self._context)
            authenticator.start()
            cleanup.callback(authenticator.stop)
            authenticator.configure_curve_callback("*", self.allow_list)
        # Twice the stated limit, so that a message somewhat over it still gets an answer that says so.
        cap = int(2 * config.limits.message_mb * MEGABYTE)
        incoming: dict[int, int] = {zmq.MAXMSGSIZE: cap, zmq.RCVHWM: _INCOMING_QUEUE}
        self.frames = self._bind("frames", zmq.PULL, incoming, curve)
        self.labels = self._bind(
            "labels", zmq.XPUB, {zmq.MAXMSGSIZE: 4096, zmq.SNDHWM: SUBSCRIBER_QUEUE}, curve
        )
        self.requests = self._bind(
            "requests", zmq.ROUTER, incoming | {zmq.ROUTER_MANDATORY: 1, zmq.SNDHWM: 4}, curve
        )
        self.imagezmq = self._bind("imagezmq", zmq.ROUTER, incoming, None)

    def register(self, poller: zmq.Poller) -> None:
        """Have the poller report messages on each socket that listens somewhere."""
        for name in self.bound:
            poller.register(getattr(self, name), zmq.POLLIN)

    def _bind(self, name: str, kind: int, options: dict[int, int], curve: Curve | None) -> Socket:
        bound = self._cleanup.enter_context(self._context.socket(kind))
        for option, value in {zmq.LINGER: 1000, **KEEPALIVE, **options}.items():
            bound.set(option, value)
        # Each bind takes a copy of the options. ipc goes first, before CURVE is switched on for TCP.
        for endpoint in sorted(getattr(self._config.sockets, name)):
            if curve and endpoint.startswith("tcp://"):
                bound.curve_secretkey = curve.secret
                bound.curve_server = True
            bound.ipv6 = "[" in endpoint
            path = _ipc_path(endpoint)
            try:
                if path:
                    _claim(path)
                bound.bind(endpoint)
            except (OSError, zmq.ZMQError) as error:
                cause = (error.strerror or str(error)).partition(" (addr=")[0]
                raise InputError(f"sockets.{name}: cannot listen on {endpoint}: {cause}") from None
            if path:
                self._cleanup.callback(path.unlink, missing_ok=True)
            self.bound.setdefault(name, []).append(bound.getsockopt_string(zmq.LAST_ENDPOINT))
        return bound


def _ipc_path(endpoint: str) -> Path | None:
    is_file = endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@")
    return Path(endpoint.removeprefix("ipc://")) if is_file else None


def _claim(path: Path) -> None:
    """Refuse a path that ZeroMQ would take from a running daemon, or a file that it would delete."""
    try:
        if not stat.S_ISSOCK(path.lstat().st_mode):
            raise OSError(errno.EEXIST, "a file that is not a socket is there")
    except FileNotFoundError:
        return
    with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(ConnectionRefusedError):
        probe.settimeout(1)
        probe.connect(str(path))
        raise OSError(errno.EADDRINUSE, "it is already in use by a running program")


def drain(source: Socket) -> Iterator[list[zmq.Frame]]:
    """The messages that are waiting, up to a number that leaves time for the other sockets."""
    for _ in range(_MESSAGES_IN_A_TURN):
        if not int(source.get(zmq.EVENTS)) & _POLLIN:  # quicker than the error of an empty read
            return
        parts = [part := source.recv(copy=False)]
        while part.more:
            part = source.recv(copy=False)
            if len(parts) < _MOST_PARTS:  # enough to see that there are too many
                parts.append(part)
        yield parts


def open_envelope(parts: list[zmq.Frame]) -> tuple[Envelope, list[memoryview]]:
    """Split a ROUTER's message into the way back and the body.

    REQ sockets and proxies end the way back with an empty part; a DEALER may leave that out.
    """
    end = next((index for index in range(1, len(parts) - 1) if len(parts[index]) == 0), 0)
    if any(len(part) > 255 for part in parts[:end]):
        end = 0
    return tuple(part.bytes for part in parts[: end + 1]), [part.buffer for part in parts[end + 1 :]]


def send(destination: Socket, message: bytes) -> None:
    """Send one part without waiting. Raises zmq.Again if the socket reports a full queue."""
    destination.send(message, NOBLOCK, copy=len(message) < WORTH_NOT_COPYING)
