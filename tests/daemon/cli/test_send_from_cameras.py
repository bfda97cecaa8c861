"""`textond send` between a network camera and the real daemon."""

import os
import time
from pathlib import Path

from network_cameras import PASSWORD


def test_a_configured_camera_reconnects_and_shows_its_password_nowhere(
    running, daemon, network_camera, tmp_path, eventually
):
    camera, url = network_camera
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


def test_a_wrong_password_and_a_missing_device_are_reported_and_retried(running, daemon, network_camera):
    wrong_login = network_camera[1].replace("//", "//viewer:hunter2@")
    for source, cause in [
        (wrong_login, "127.0.0.1: it refused the login"),
        ("/dev/video99", "/dev/video99: No such"),
    ]:
        with running("send", source, "--frames", daemon.address("frames"), text=True) as process:
            line = process.stdout.readline() + process.stdout.readline()
            assert f"cannot open {cause}" in line
            assert "hunter2" not in line
            assert process.poll() is None
