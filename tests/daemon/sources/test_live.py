"""`textond send` and `watch`, with real RTSP and HTTP streams that are cut and stalled."""

import base64
import contextlib
import json
import os
import socket
import socketserver
import subprocess
import sys
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from textond.daemon.cli.main import main
from textond.daemon.sources import frames as sources

PASSWORD = "hunter2 @/#%"
LOGIN = base64.b64encode(f"viewer:{PASSWORD}".encode())
CHALLENGE = b'WWW-Authenticate: Basic realm="camera"\r\n'
SDP = b"v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"


class Camera(socketserver.ThreadingTCPServer):
    """A network camera on loopback that wants a password. Each viewer can be cut off or stalled."""

    daemon_threads = True

    def __init__(self, handler, picture=None, ffmpeg=None):
        super().__init__(("127.0.0.1", 0), handler)
        self.picture, self.ffmpeg = picture, ffmpeg
        self.viewers = []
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


@pytest.fixture(params=["http", "rtsp"])
def stream(request, program, scene):
    ffmpeg = program("ffmpeg") if request.param == "rtsp" else None
    with Camera(Rtsp if ffmpeg else Mjpeg, scene()[0], ffmpeg) as camera:
        yield camera, f"{request.param}://{camera.address}/live?token=hunter2"


@contextlib.contextmanager
def running(*arguments, **keywords):
    command = [sys.executable, "-m", "textond.daemon.cli.main", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **keywords) as process:
        try:
            yield process
        finally:
            process.kill()


def send(daemon, *arguments):
    with running("send", "--frames", daemon.address("frames"), *arguments, text=True) as process:
        return process.communicate(timeout=60)[0], process.wait()


def test_a_configured_camera_reconnects_and_shows_its_password_nowhere(daemon, stream, tmp_path, eventually):
    camera, url = stream
    name = f"front-door {url[:4]}"
    (tmp_path / "camera-password").write_text(PASSWORD + "\n")
    (tmp_path / "textond.toml").write_text(
        f'sockets.frames = "{daemon.address("frames")}"\n'
        f'[cameras."{name}"]\nsource = "{url}"\nusername = "viewer"\nfps = 10'
    )
    results = daemon.subscriber(name)
    instance = name.replace("-", r"\x2d").replace(" ", r"\x20")
    env = os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path), "OPENCV_FFMPEG_LOGLEVEL": "56"}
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
    assert b"127.0.0.1 stalled or closed" in shown
    assert b"hunter2" not in shown + daemon.get("metrics")[1] + daemon.get("state.json")[1]


def test_a_stalled_stream_is_opened_again(stream):
    camera, url = stream
    with contextlib.closing(
        sources.live_frames(sources.with_login(url, "viewer", PASSWORD), None, 1.5)
    ) as frames:
        next(frames)
        camera.viewers[-1].state, stalled = "stalled", len(camera.viewers)
        while len(camera.viewers) == stalled:
            picture = next(frames)
    assert picture.shape == (120, 160, 3)


def test_a_snapshot_address_is_fetched_again_and_again(frame):
    with Camera(Mjpeg, frame) as camera:
        url = sources.with_login(f"http://{camera.address}/snapshot", "viewer", PASSWORD)
        with contextlib.closing(sources.live_frames(url, None)) as frames:
            assert next(frames).shape == next(frames).shape == frame.shape


def test_a_wrong_password_and_a_missing_device_are_reported_and_retried(daemon, stream):
    for source, name in [(stream[1].replace("//", "//viewer:hunter2@"), "127.0.0.1"), ("/dev/video99",) * 2]:
        with running("send", source, "--frames", daemon.address("frames"), text=True) as process:
            line = process.stdout.readline() + process.stdout.readline()
            assert f"cannot open {name}:" in line
            assert "hunter2" not in line
            assert process.poll() is None


@pytest.mark.parametrize(
    "url",
    ["rtsp://u:s3cret@host/x", "rtsp://u:s3cret/x@host", "rtsp://s3cret:12/3@host", "http://host?p=s3cret"],
)
def test_no_part_of_a_login_is_taken_for_the_host(url):
    assert "s3cret" not in sources.public_name(url)


def test_logins_go_where_the_camera_wants_them():
    assert sources.with_login("rtsp://me@host/a@b", None, "p@") == "rtsp://me:p%40@host/a@b"
    assert (
        sources.with_login("http://host/?u={username}&p={password}", "me", "&") == "http://host/?u=me&p=%26"
    )


def test_files_are_sent_in_order_and_a_bad_one_is_reported(daemon, segmenter, scene, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "1.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 50, (160, 120))
    for seed in range(20):
        video.write(scene(seed)[0])
    video.release()
    (tmp_path / "2.jpg").write_text("not a picture")
    cv2.imwrite(str(tmp_path / "10.PNG"), last := scene(3, 90, 70)[0])
    results = daemon.subscriber(tmp_path.name)
    output, status = send(daemon, tmp_path, "--fps", "10", "--encoding", "png")
    assert (status, "2.jpg" in output) == (1, True)
    count = int(output.partition("Sent ")[2].split()[0])
    assert 3 <= count < 15  # 0.4 s of video at 10 frames a second, and the picture
    daemon.settle(tmp_path.name, count)
    assert np.array_equal(results.receive(30).labels, segmenter.segment(last).labels)


def test_a_followed_folder_gives_only_new_pictures(tmp_path, frame, monkeypatch):
    monkeypatch.setattr(sources, "_FOLDER_POLL", 0.02)

    def upload(name, width, age=0):
        cv2.imwrite(str(tmp_path / ".part.png"), frame[:, :width])
        os.utime(tmp_path / ".part.png", (time.time() - age,) * 2)
        (tmp_path / ".part.png").replace(tmp_path / name)

    upload("yesterday.png", 10, age=86_400)
    frames = sources.arriving_frames(tmp_path, None, max_age=30)
    for name, width, age in [("latest.png", 20, 0), ("latest.png", 30, 0), ("slow-clock.png", 40, 3600)]:
        threading.Timer(0.2, upload, (name, width, age)).start()
        assert next(frames).shape[1] == width


def test_watch_prints_results_as_text_and_json(daemon, frame, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), frame)
    watch = ["watch", "--labels", daemon.address("labels"), "--camera", "seen\x1b", "--count", "2"]
    with running("send", tmp_path, "--loop", "--camera", "seen\x1b", "--frames", daemon.address("frames")):
        text, as_json = (CliRunner().invoke(main, watch + extra).stdout for extra in ([], ["--json"]))
    assert [line.startswith(r"seen\x1b #") and "sky" in line for line in text.splitlines()] == [True, True]
    assert json.loads(as_json.splitlines()[0])["coverage"].keys() == {"sky", "grass", "brick"}
    silent = CliRunner().invoke(
        main, ["watch", "--labels", daemon.address("labels"), "--events", "--timeout", "0.1"]
    )
    assert (silent.exit_code, "nothing came" in silent.output) == (1, True)
