"""Snapshots and MJPEG streams over HTTP, with Basic or Digest logins."""

import ssl
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import av
import httpx2

from textond.pipeline.errors import InputError
from textond.pipeline.sources.pace import Pace

_MOST_SNAPSHOT_BYTES = 128 << 20
_MOST_SNAPSHOTS_PER_SECOND = 2.0
_SNAPSHOT_STALLS = 6  # a snapshot that trickles in is given up after this many times the stall limit
_PICTURE_STARTS = (b"\xff\xd8", b"\x89PNG")


class OtherMedia(Exception):
    """The address gives neither pictures nor MJPEG, but perhaps a playlist or a video for FFmpeg."""


def http_frames(url: str, fps: float | None, tls: ssl.SSLContext, stall_seconds: float) -> Iterator[bytes]:
    """The files, not decoded, of an MJPEG stream until it ends, or of a snapshot address for ever."""
    address = httpx2.URL(url)
    login, address = (address.username, address.password), address.copy_with(userinfo=b"")
    snapshots = Pace(min(fps or _MOST_SNAPSHOTS_PER_SECOND, _MOST_SNAPSHOTS_PER_SECOND))
    # Cameras' small servers often mishandle a connection that is kept open.
    headers = {"Connection": "close", "Cache-Control": "no-cache", "Accept-Encoding": "identity"}
    with httpx2.Client(verify=tls, timeout=stall_seconds, follow_redirects=True, headers=headers) as client:
        while True:
            snapshots.wait()
            response = _get(client, address, login)
            try:
                chunks = response.iter_bytes()
                start, kind = next(chunks, b""), response.headers.get("content-type", "").lower()
                chunks = chain([start], chunks)
                if kind.startswith("multipart/") or start.lstrip().startswith(b"--"):
                    yield from _mjpeg_frames(chunks, Pace(fps))
                    return
                is_picture = kind.startswith("image/") or start.startswith(_PICTURE_STARTS)
                if kind.startswith("text/html") and not is_picture:
                    raise InputError("the address gives a web page; use that of its snapshot or stream")
                if kind.startswith("video/") or not is_picture:
                    raise OtherMedia
                data = _whole_body(chunks, time.monotonic() + _SNAPSHOT_STALLS * stall_seconds)
            finally:
                response.close()
            yield data


def _get(client: httpx2.Client, address: httpx2.URL, login: tuple[str, str]) -> httpx2.Response:
    """The response, with its body unread. The password is sent only in the way that the camera asks for."""
    response = client.send(client.build_request("GET", address), stream=True)
    if response.status_code == 401 and any(login):
        response.close()
        challenges = response.headers.get_list("www-authenticate")
        is_digest = any(challenge.lower().startswith("digest ") for challenge in challenges)
        client.auth = httpx2.DigestAuth(*login) if is_digest else httpx2.BasicAuth(*login)
        response = client.send(client.build_request("GET", address), stream=True)
    if response.is_success:
        return response
    response.close()
    if response.status_code == 401:
        raise InputError("it refused the login" if any(login) else "it wants a username and password")
    status = response.status_code
    raise InputError(f"it answered {status} {httpx2.codes.get_reason_phrase(status)}")


def _whole_body(chunks: Iterator[bytes], deadline: float) -> bytes:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > _MOST_SNAPSHOT_BYTES or time.monotonic() > deadline:
            raise InputError("its picture does not come to an end")
    return bytes(body)


class _Body:
    """A response as a file for FFmpeg. It ends where the connection stalls or drops."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, b""
        self.has_ended = False

    def read(self, size: int) -> bytes:
        with suppress(httpx2.HTTPError):
            self._rest = self._rest or next(self._chunks, b"")
        data, self._rest = self._rest[:size], self._rest[size:]
        self.has_ended |= not data
        return data


def _mjpeg_frames(chunks: Iterator[bytes], pace: Pace) -> Iterator[bytes]:
    """FFmpeg only splits the parts: its decoder would fill in a damaged JPEG without a word."""
    body = _Body(chunks)
    options = {"probesize": "32", "fpsprobesize": "0"}
    with av.open(body, "r", format="mpjpeg", container_options=options) as container:
        for packet in container.demux():
            if body.has_ended:  # a part without a length is complete only now, when it may be stale
                return
            if packet.size and pace.is_due(time.monotonic()):
                yield bytes(packet)
