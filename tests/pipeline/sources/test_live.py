"""Reading RTSP and HTTP cameras that want logins, and that are cut off and stalled."""

import contextlib
import functools
import http.server
import socket
import subprocess
import time

import pytest
import trustme
from network_cameras import PASSWORD, Camera, DigestSnapshot, Mjpeg, Rtsp

from textond.pipeline.sources import live
from textond.pipeline.sources.addresses import with_login
from textond.pipeline.sources.live import live_frames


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


def test_a_stalled_stream_is_opened_again_and_gives_no_stale_frame(network_camera, watching):
    camera, url = network_camera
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
