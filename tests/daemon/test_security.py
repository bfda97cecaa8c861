"""Who may reach the sockets and the live page."""

import base64
import os
import shutil
import stat

import pytest
import zmq
from click.testing import CliRunner

from textond.client import Client, Keys
from textond.daemon.cli.main import main


def keygen(path):
    return CliRunner().invoke(main, ["keygen", str(path)])


def test_keygen_keeps_the_secret_private_and_overwrites_nothing(tmp_path):
    assert keygen(tmp_path / "host.one").exit_code == 0
    secret = tmp_path / "host.one.key_secret"
    before = secret.read_bytes()
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    assert "exists already" in keygen(tmp_path / "host.one").output
    assert secret.read_bytes() == before
    with pytest.raises(ValueError, match="no secret key"):
        Keys.load(tmp_path / "host.one.key", tmp_path / "host.one.key")


def test_curve_admits_only_the_allow_list(start, tmp_path, frame):
    for name in ("server", "friend", "stranger"):
        keygen(tmp_path / name)
    (tmp_path / "clients").mkdir()
    shutil.copy(tmp_path / "friend.key", tmp_path / "clients")
    friend, stranger = (
        Keys.load(tmp_path / f"{name}.key_secret", tmp_path / "server.key") for name in ("friend", "stranger")
    )
    flags = [word for name in ("--frames", "--labels", "--requests") for word in (name, "tcp://127.0.0.1:0")]
    local = f"ipc://@textond-test-{os.getpid()}"
    daemon = start(
        '[sockets]\nsecret_key = "server.key_secret"\nallowed_clients = "clients"',
        *flags,
        "--requests",
        local,
    )
    requests = daemon.addresses("requests")[1]

    results, spies = daemon.subscriber(keys=friend), [daemon.subscriber(keys=stranger), daemon.subscriber()]
    daemon.sender("remote", keys=friend).send(frame)
    assert results.receive(30).camera == "remote"
    for spy, keys in zip(spies, (stranger, None), strict=True):
        with pytest.raises(TimeoutError):
            spy.receive(0.1)
        with Client(requests, keys=keys, timeout=0.4) as client, pytest.raises(TimeoutError):
            client.segment(frame)
    assert stranger.public.decode() in daemon.log
    with Client(local) as client:  # ipc needs no keys
        assert client.segment(frame).width == 128

    shutil.copy(tmp_path / "stranger.key", tmp_path / "clients")
    assert daemon.reload()
    with Client(requests, keys=stranger) as client:
        assert client.segment(frame).width == 128


@pytest.mark.parametrize(
    "path",
    ["", "state.json", "stills.json?camera=private", "frame?camera=private", "history.json?camera=private"],
)
def test_the_page_answers_only_to_loopback_names(daemon, parts, eventually, path):
    daemon.socket(zmq.PUSH, "frames").send_multipart(parts(camera="private"))
    eventually(lambda: daemon.metric("frames_published_total", camera="private"))
    for host in ("localhost", "127.0.0.1:80", "[::1]:7450"):
        assert daemon.get(path, Host=host)[0] == 200
    for host in ("rebound.example", "127.0.0.1.example", "evil.example@localhost", "localhost:x", ""):
        assert daemon.get(path, Host=host)[0] == 403
    assert daemon.get(path, **{"X-Forwarded-For": "203.0.113.9"})[0] == 403
    assert daemon.get("metrics", Host="camera-host.example")[0] == 200


def test_a_password_opens_the_page_to_other_names_and_is_then_always_needed(start, tmp_path):
    (tmp_path / "page-password").write_text("sésame:1\n")
    daemon = start(env=os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}, ready=False)

    def login(password):
        return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()

    assert daemon.get("", Host="camera-host.example", Authorization=login("sésame:1"))[0] == 200
    for wrong in ({}, {"Authorization": login("sésame")}, {"Authorization": "Basic é"}):
        assert daemon.get("state.json", **wrong)[0] == 401
    assert daemon.get("metrics")[0] == 200
