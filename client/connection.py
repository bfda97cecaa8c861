"""What every kind of client socket shares: keys, liveness checks and closing."""

import os
import weakref
from dataclasses import dataclass, field
from typing import Self

import zmq
from zmq.auth.certs import load_certificate
from zmq.utils import z85

Socket = zmq.Socket[bytes]
KeyFile = str | os.PathLike[str]

SILENCE_MS = 30_000  # generous, as nothing else is heard while a large message crosses a slow link

# For every socket, at both ends: the kernel then notices an idle peer that has lost power.
KEEPALIVE: dict[int, int] = {
    zmq.TCP_KEEPALIVE: 1,
    zmq.TCP_KEEPALIVE_IDLE: 15,
    zmq.TCP_KEEPALIVE_INTVL: 5,
    zmq.TCP_KEEPALIVE_CNT: 3,
}
# ZMTP heartbeats also notice a peer that hangs, and pass through tunnels. But libzmq 4.3.5 aborts the
# process ("Assertion failed: !_io_error") if one falls due on a broken connection whose receive queue
# is full, so they are only for connections on which neither end's can fill.
HEARTBEATS: dict[int, int] = {
    zmq.HEARTBEAT_IVL: 5_000,
    zmq.HEARTBEAT_TIMEOUT: SILENCE_MS,
    zmq.HEARTBEAT_TTL: SILENCE_MS,
}


@dataclass(frozen=True)
class Keys:
    """A client's CURVE key pair, and the public key of the daemon that it trusts."""

    public: bytes
    secret: bytes = field(repr=False)
    server: bytes

    @classmethod
    def load(cls, secret_key: KeyFile, server_key: KeyFile) -> Self:
        """Read this client's `.key_secret` file and the daemon's `.key` file, from `textond keygen`."""
        return cls(*read_key_pair(secret_key), read_public_key(server_key))


def read_public_key(path: KeyFile) -> bytes:
    """The key in a `.key` file. Raises ValueError if there is none."""
    return _read_keys(path)[0]


def read_key_pair(path: KeyFile) -> tuple[bytes, bytes]:
    """The public and the secret key in a `.key_secret` file. Raises ValueError if they are not there."""
    public, secret = _read_keys(path)
    if secret is None:
        raise ValueError(f"{path} holds no secret key: use the file that ends in .key_secret")
    return public, secret


def _read_keys(path: KeyFile) -> tuple[bytes, bytes | None]:
    try:
        keys = load_certificate(path)
        if all(key is None or len(z85.decode(key)) == 32 for key in keys):
            return keys
    except OSError as error:
        raise ValueError(f"cannot read the key {path}: {error.strerror or 'no such file'}") from None
    except Exception:  # pyzmq's parser raises whatever it trips over
        pass
    raise ValueError(f"{path} is not a key file from `textond keygen`")


class Connection:
    """One socket to the daemon. It connects in the background, and again whenever the link breaks."""

    def __init__(self, kind: int, endpoint: str, keys: Keys | None, options: dict[int, int]) -> None:
        self.endpoint = endpoint
        # A context of its own, because only ending a context waits for queued frames to leave.
        self._context = zmq.Context()
        self._socket: Socket = self._context.socket(kind)
        self._finalizer: weakref.finalize[..., Connection] = weakref.finalize(
            self, _shut, self._context, self._socket, os.getpid()
        )
        for option, value in {zmq.LINGER: 0, zmq.TCP_MAXRT: SILENCE_MS, **KEEPALIVE, **options}.items():
            self._socket.set(option, value)
        if keys is not None:
            self._socket.curve_publickey = keys.public
            self._socket.curve_secretkey = keys.secret
            self._socket.curve_serverkey = keys.server
        self._socket.ipv6 = "[" in endpoint
        self._before_connecting()
        try:
            self._socket.connect(endpoint)
        except zmq.ZMQError as error:
            self._finalizer()
            raise ValueError(f"cannot connect to {endpoint!r}: {os.strerror(error.errno or 0)}") from None

    def _before_connecting(self) -> None:
        """For subclasses that need more of the socket than its options."""

    def close(self) -> None:
        """Disconnect. This also happens when the object is dropped, and when the program ends."""
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _shut(context: zmq.Context[Socket], socket: Socket, owner: int) -> None:
    if os.getpid() == owner:  # a forked child inherits this clean-up but not ZeroMQ's threads
        socket.close()
        context.term()
