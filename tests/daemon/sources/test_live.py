"""Real RTSP and HTTP cameras on loopback, which want logins and are cut and stalled."""

import base64
import contextlib
import functools
import hashlib
import http.server
import os
import re
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from pathlib import Path

import cv2
import pytest
import trustme

from textond.pipeline.sources import live
from textond.pipeline.sources.addresses import with_login
from textond.pipeline.sources.live import live_frames

PASSWORD = "hunter2 @/#%"
LOGIN = base64.b64encode(f"viewer:{PASSWORD}".encode())
CHALLENGE = b'WWW-Authenticate: Basic realm="camera"\r\n'
SDP = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"


class Camera(socketserver.ThreadingTCPServer):
    """A network camera on loopback that wants a password. Each viewer can be cut off or stalled."""

    daemon_threads = True

    def __init__(self, handler, picture=None, ffmpeg=None, certificate=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.picture, self.ffmpeg = picture, ffmpeg
        self.viewers = []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def server_close(self):
        for viewer in self.viewers:
            viewer.state = "cut"
        self.shutdown()
        super().server_close()


class Viewer(socketserver.StreamRequestHandler):
    state = "playing"

    def read_request(self):
        return b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))

    def play(self, next_chunk):
        self.server.viewers.append(self)
        with contextlib.suppress(OSError):
            while self.state != "cut":
                chunk = next_chunk()
                if self.state == "playing":
                    self.wfile.write(chunk)


class Mjpeg(Viewer):
    def handle(self):
        if LOGIN not in (request := self.read_request()):
            self.wfile.write(b"HTTP/1.0 401 Unauthorized\r\n" + CHALLENGE + b"\r\n")
            return
        jpeg = cv2.imencode(".jpg", self.server.picture)[1].tobytes()
        part = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b" % (len(jpeg), jpeg)
        if b"unmeasured" in request:
            part = b"Content-Type: image/jpeg\r\n\r\n" + jpeg
        if b"snapshot" in request:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n" + part)
            return
        self.wfile.write(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
        )
        self.play(lambda: time.sleep(0.02) or b"--frame\r\n" + part + b"\r\n")


class Rtsp(Viewer):
    """Answers RTSP, and relays FFmpeg's H.264 packets on the same connection."""

    def handle(self):
        while request := self.read_request():
            number = request.partition(b"CSeq: ")[2].split()[0]
            status, headers, body = b"200 OK", b"Session: 1\r\n", b""
            if LOGIN not in request:
                status, headers = b"401 Unauthorized", CHALLENGE
            elif request.startswith(b"DESCRIBE"):
                headers, body = b"Content-Length: %d\r\n" % len(SDP), SDP
            elif request.startswith(b"SETUP"):
                headers += b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
            self.wfile.write(b"RTSP/1.0 %b\r\nCSeq: %b\r\n%b\r\n%b" % (status, number, headers, body))
            if request.startswith(b"PLAY"):
                self.relay()
                return

    def relay(self):
        with socket.socket(type=socket.SOCK_DGRAM) as packets:
            packets.bind(("127.0.0.1", 0))
            packets.settimeout(20)
            port = packets.getsockname()[1]
            options = "-v quiet -re -f lavfi -i testsrc=s=160x120:r=50:d=60 -pix_fmt yuv420p -c:v libx264"
            options += f" -tune zerolatency -g 10 -f rtp -rtpflags skip_rtcp rtp://127.0.0.1:{port}"
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            with subprocess.Popen([self.server.ffmpeg, *options.split()], **quiet) as encoder:
                self.play(lambda: b"$\0" + len(packet := packets.recv(2000)).to_bytes(2) + packet)
                encoder.kill()


class DigestSnapshot(Viewer):
    """Wants a SHA-256 digest login, and gives no Content-Length."""

    def handle(self):
        def digest(*parts):
            return hashlib.sha256(":".join(parts).encode()).hexdigest()

        given = dict(re.findall(r'(\w+)="?([^",\r]*)', self.read_request().decode()))
        secret, asked = digest("viewer", "camera", PASSWORD), digest("GET", given.get("uri", ""))
        if given.get("response") == digest(
            secret, "once", given.get("nc", ""), given.get("cnonce", ""), "auth", asked
        ):
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\n\r\n" + cv2.imencode(".jpg", self.server.picture)[1].tobytes()
            )
        else:
            challenge = b'Digest realm="camera", nonce="once", qop="auth", algorithm=SHA-256'
            self.wfile.write(b"HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: %b\r\n\r\n" % challenge)


@pytest.fixture(params=["http", "rtsp"])
def stream(request, program, scene):
    ffmpeg = program("ffmpeg") if request.param == "rtsp" else None
    with Camera(Rtsp if ffmpeg else Mjpeg, scene()[0], ffmpeg) as camera:
        yield camera, f"{request.param}://{camera.address}/live?token=hunter2"


def test_a_configured_camera_reconnects_and_shows_its_password_nowhere(
    running, daemon, stream, tmp_path, eventually
):
    camera, url = stream
    name = f"front-door {url[:4]}"
    (tmp_path / "camera-password").write_text(PASSWORD + "\n")
    (tmp_path / "textond.toml").write_text(
        f'sockets.frames = "{daemon.address("frames")}"\nsockets.requests = "{daemon.address("requests")}"\n'
        f'[cameras."{name}"]\nsource = "{url}"\nusername = "viewer"\nfps = 10'
    )
    results = daemon.subscriber(name)
    instance = name.replace("-", r"\x2d").replace(" ", r"\x20")
    env = os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    with running("send", "--config", tmp_path / "textond.toml", f"--camera={instance}", env=env) as process:
        first, *_, last = [results.receive(30) for _ in range(6)]
        assert (last.width, last.height) == (160, 120)
        assert (last.seq - first.seq - 1) / (last.ts - first.ts) <= 10
        camera.viewers[0].state = "cut"
        eventually(lambda: len(camera.viewers) == 2)
        reconnected = time.time()
        eventually(lambda: results.receive(30).ts > reconnected)
        shown = Path(f"/proc/{process.pid}/cmdline").read_bytes()
        process.terminate()
        shown += process.communicate()[0]
    assert f"127.0.0.1 (camera {name!r}) stalled or closed".encode() in shown
    assert b"hunter2" not in shown + daemon.get("metrics")[1] + daemon.get("state.json")[1]


def test_a_wrong_password_and_a_missing_device_are_reported_and_retried(running, daemon, stream):
    wrong_login = stream[1].replace("//", "//viewer:hunter2@")
    for source, cause in [
        (wrong_login, "127.0.0.1: it refused the login"),
        ("/dev/video99", "/dev/video99: No such"),
    ]:
        with running("send", source, "--frames", daemon.address("frames"), text=True) as process:
            line = process.stdout.readline() + process.stdout.readline()
            assert f"cannot open {cause}" in line
            assert "hunter2" not in line
            assert process.poll() is None


class GaveUp(Exception):
    pass


@pytest.fixture
def watching(monkeypatch):
    """A camera's frames. A failure to open it raises GaveUp with the logged cause."""

    def warning(message, *values, **_):
        if message.startswith("cannot open"):
            raise GaveUp(message % values)

    monkeypatch.setattr(live.log, "warning", warning)
    return lambda url, **options: contextlib.closing(
        live_frames(with_login(url, "viewer", PASSWORD), None, **options)
    )


def test_a_stalled_stream_is_opened_again_and_gives_no_stale_frame(stream, watching):
    camera, url = stream
    with watching(url, stall_seconds=3) as frames:
        next(frames)
        camera.viewers[-1].state, stalled = "stalled", len(camera.viewers)
        while len(camera.viewers) == stalled:
            asked, picture = time.monotonic(), next(frames)
            assert time.monotonic() - asked < 3 or len(camera.viewers) > stalled
    assert picture.shape == (120, 160, 3)


@pytest.mark.parametrize("handler", [Mjpeg, DigestSnapshot])
def test_a_snapshot_address_is_fetched_again_and_again(frame, handler, watching):
    with Camera(handler, frame) as camera, watching(f"http://{camera.address}/snapshot") as frames:
        assert next(frames).shape == next(frames).shape == frame.shape


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
@pytest.mark.parametrize(
    ("name", "trusted", "cause"),
    [
        ("127.0.0.1", "its authority", None),
        ("camera.invalid", "itself", None),
        ("127.0.0.1", None, "unable to get local issuer"),
        ("127.0.0.1", "another", "unable to get local issuer"),
        ("camera.invalid", "its authority", "IP address mismatch"),
    ],
)
def test_certificates(scheme, name, trusted, cause, scene, program, watching, tmp_path):
    authority = trustme.CA()
    own, another = authority.issue_cert(name), authority.issue_cert(name)
    pems = {
        "its authority": authority.cert_pem,
        "itself": own.cert_chain_pems[0],
        "another": another.cert_chain_pems[0],
    }
    if ca_file := trusted and tmp_path / "trusted.pem":
        pems[trusted].write_to_path(ca_file)
    with (
        Camera(Rtsp if scheme == "rtsps" else Mjpeg, scene()[0], program("ffmpeg"), own) as camera,
        watching(f"{scheme}://{camera.address}/live", ca_file=ca_file) as frames,
        pytest.raises(GaveUp, match=f"certificate was refused .{cause}")
        if cause
        else contextlib.nullcontext(),
    ):
        assert next(frames).shape == (120, 160, 3)


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_refused_connection_is_named(scheme, watching):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with (
            watching(f"{scheme}://127.0.0.1:{closed.getsockname()[1]}/a") as frames,
            pytest.raises(GaveUp, match="Connection refused"),
        ):
            next(frames)


def test_an_mjpeg_stream_need_not_give_its_frames_lengths(frame, watching):
    with Camera(Mjpeg, frame) as camera, watching(f"http://{camera.address}/unmeasured") as frames:
        assert [next(frames).shape for _ in range(3)] == [frame.shape] * 3
        assert len(camera.viewers) == 1


def test_other_video_over_http_goes_to_ffmpeg(program, watching, tmp_path):
    options = "-v error -f lavfi -i testsrc=s=160x120:d=2 -pix_fmt yuv420p -f hls live.m3u8"
    subprocess.run([program("ffmpeg"), *options.split()], cwd=tmp_path, check=True)
    with (
        Camera(functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)) as camera,
        watching(f"http://{camera.address}/live.m3u8") as frames,
    ):
        assert next(frames).shape == (120, 160, 3)
