"""Starting, worker faults, reloads and stopping, as systemd and clients see them."""

import os
import signal
import socket
import threading
import time
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

from textond.client import Client, FrameError, Sender, Subscriber
from textond.pipeline.errors import InputError


class Systemd:
    """The receiving end of sd_notify."""

    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0"))
        self.env = os.environ | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "400000"}
        self.messages = []
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        while True:
            self.messages.append(
                dict(line.split("=", 1) for line in self.socket.recv(4096).decode().split("\n"))
            )

    def states(self):
        return [
            key for message in self.messages for key in message if key in ("READY", "RELOADING", "STOPPING")
        ]

    def is_fed(self):
        before = len(self.messages)
        time.sleep(0.5)
        return {"WATCHDOG": "1"} in self.messages[before:]


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and ") Z" not in status.read_text()


def test_systemd_hears_of_each_state(start, tmp_path, frame, eventually):
    systemd = Systemd(f"@textond-test-{os.getpid()}")
    daemon = start(ready=False, env=systemd.env)
    (worker,) = eventually(daemon.workers)
    os.kill(worker, signal.SIGSTOP)
    assert (daemon.get("healthz")[0], daemon.get("readyz")[0]) == (200, 503)
    assert not systemd.is_fed()
    assert "EXTEND_TIMEOUT_USEC" in systemd.messages[0]
    assert systemd.states() == []
    os.kill(worker, signal.SIGCONT)
    eventually(systemd.states, 120)
    assert daemon.get("readyz")[0] == 200
    assert systemd.is_fed()  # with no camera at all

    assert daemon.reload()
    (tmp_path / "textond.toml").write_text("modle = 1")
    assert not daemon.reload()
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0
    eventually(lambda: "STOPPING" in systemd.states())
    assert systemd.states() == ["READY", "RELOADING", "READY", "RELOADING", "READY", "STOPPING"]
    assert all("MONOTONIC_USEC" in message for message in systemd.messages if "RELOADING" in message)
    assert any("did you mean 'model'" in message.get("STATUS", "") for message in systemd.messages)
    assert not is_running(worker)
    assert not Path(daemon.address("frames").removeprefix("ipc://")).exists()


def test_the_watchdog_starves_while_no_worker_can_work(start, tmp_path, frame, eventually):
    systemd = Systemd(str(tmp_path / "notify"))
    daemon = start("[limits]\nstuck_after = 0.5", env=systemd.env)
    (worker,) = daemon.workers()
    os.kill(worker, signal.SIGKILL)
    (replacement,) = eventually(lambda: set(daemon.workers()) - {worker})
    os.kill(replacement, signal.SIGSTOP)
    with pytest.raises(FrameError, match="unavailable"):
        daemon.client().segment(frame)
    assert (daemon.get("healthz")[0], daemon.get("readyz")[0], systemd.is_fed()) == (503, 503, False)
    os.kill(replacement, signal.SIGCONT)
    eventually(systemd.is_fed)
    assert daemon.get("readyz")[0] == 200


def test_killed_and_stuck_workers_are_replaced_and_their_work_accounted_for(
    start, tmp_path, segmenter, frame, parts, eventually
):
    daemon = start("[limits]\nstuck_after = 5", workers=2)
    (tmp_path / "test.model").write_bytes(b"replacements must not read this")
    dealer, first_workers = daemon.socket(zmq.DEALER, "requests"), daemon.workers()
    for worker in first_workers:
        os.kill(worker, signal.SIGSTOP)
    daemon.sender("live").send(np.zeros((1080, 1920, 3), np.uint8))  # more than a socket's buffer holds
    eventually(lambda: daemon.metric("workers_busy") == 1)
    dealer.send_multipart(parts())
    eventually(lambda: daemon.metric("workers_busy") == 2)
    os.kill(first_workers[0], signal.SIGKILL)
    assert msgpack.unpackb(dealer.recv())["labels"] == segmenter.segment(frame).labels.tobytes()
    daemon.settle("live", 1)
    assert daemon.metric("frames_dropped_total", reason="worker_lost") == 1
    eventually(lambda: daemon.metric("worker_restarts_total") == daemon.metric("workers") == 2)
    assert daemon.metric("worker_restarts_total", reason="stuck") == 1
    assert not any(map(is_running, first_workers))


def test_a_request_that_kills_two_workers_gets_an_error(start, parts, eventually):
    daemon = start(workers=2)
    dealer, workers = daemon.socket(zmq.DEALER, "requests"), daemon.workers()
    for worker in workers:
        os.kill(worker, signal.SIGSTOP)
    dealer.send_multipart(parts())
    eventually(lambda: daemon.metric("workers_busy") == 1)
    os.kill(workers[0], signal.SIGKILL)  # the one that has rested longest has the request
    eventually(lambda: daemon.metric("worker_restarts_total") == 1)
    os.kill(workers[1], signal.SIGKILL)
    assert msgpack.unpackb(dealer.recv())["error"]["code"] == "worker_lost"


def test_a_camera_whose_frames_keep_ending_workers_is_barred(start, frame, eventually):
    daemon = start("[limits]\nstuck_after = 100")  # or a slow restart would drop the innocent frame too
    sender = daemon.sender("poison")
    for deaths in range(1, 5):
        eventually(lambda: daemon.metric("workers") == 1)
        os.kill(worker := daemon.workers()[-1], signal.SIGSTOP)
        sender.send(frame)
        eventually(lambda: daemon.metric("workers_busy") == 1)
        os.kill(worker, signal.SIGKILL)
        daemon.settle("poison", deaths)
    sender.send(frame)
    daemon.sender("innocent").send(frame)
    assert daemon.settle("poison", 5)["dropped"] == 5
    assert daemon.settle("innocent", 1)["published"] == 1


def test_a_new_model_takes_over_while_frames_keep_flowing(start, tmp_path, renamed_model, frame, eventually):
    daemon = start()
    results, sender, (old_worker,) = daemon.subscriber(), daemon.sender("steady"), daemon.workers()
    (tmp_path / "test.model").write_bytes(renamed_model("up", "down", "wall"))
    daemon.process.send_signal(signal.SIGHUP)
    # Held up while it warms, the new worker shows that the old one goes on serving.
    (new_worker,) = eventually(lambda: set(daemon.workers()) - {old_worker})
    os.kill(new_worker, signal.SIGSTOP)
    seen = []
    while not seen or seen[-1].classes[0] == "sky":
        sender.send(frame)
        seen.append(results.receive(30))
        if len(seen) == 20:
            os.kill(new_worker, signal.SIGCONT)
        time.sleep(0.01)
    assert [result.seq for result in seen] == list(range(len(seen)))
    assert len(seen) > 20
    assert seen[-1].fields["recomputed"] == 1
    assert daemon.metric("model_info", hash=seen[-1].model) == daemon.metric("model_info") == 1
    eventually(lambda: daemon.workers() == [new_worker])


def test_bad_reloads_leave_the_old_settings_running(start, tmp_path, renamed_model, segmenter, frame):
    daemon = start('[cameras.yard.rules.green]\nclasses = "grass"\nabove = 0.5')
    config, model = tmp_path / "textond.toml", tmp_path / "test.model"
    for file, contents, cause in [
        (model, model.read_bytes()[:-5], "truncated"),
        (model, renamed_model("sky", "grasses", "brick"), "no class 'grass'; did you mean 'grasses'"),
        (config, b"workers = [", "not valid TOML"),
    ]:
        good = file.read_bytes()
        file.write_bytes(contents)
        assert not daemon.reload()
        assert cause in daemon.log
        assert daemon.client().segment(frame).model == segmenter.info.id
        file.write_bytes(good)
    workers, hashes = daemon.workers(), [each for each in daemon.samples() if "config_info" in each.name]
    config.write_text(
        'model = "test.model"\nworkers = 1\n[live]\nlabels_size = "none"\n[limits]\nmessage_mb = 1'
    )
    assert daemon.reload()
    assert (daemon.workers(), daemon.metric("restart_needed")) == (workers, 1)
    assert daemon.metric("config_info", **hashes[0].labels) is None
    results = daemon.subscriber()
    daemon.sender("yard").send(np.zeros((1000, 1000, 3), np.uint8))
    result = results.receive(30)
    assert (result.fields["encoding"], result.rules) == ("none", {})


def test_a_model_that_ends_each_worker_that_loads_it_is_refused(
    start, tmp_path, renamed_model, segmenter, frame, eventually
):
    daemon = start()
    seen = set(serving := daemon.workers())
    (tmp_path / "test.model").write_bytes(renamed_model("up", "down", "wall"))
    daemon.process.send_signal(signal.SIGHUP)
    for _ in range(3):
        (newcomer,) = eventually(lambda: set(daemon.workers()) - seen)
        os.kill(newcomer, signal.SIGKILL)
        seen.add(newcomer)
    eventually(lambda: daemon.metric("last_reload_successful") == 0)
    assert daemon.client().segment(frame).model == segmenter.info.id
    eventually(lambda: daemon.workers() == serving)


def test_stopping_answers_every_request(start, parts, eventually):
    daemon = start()
    dealer, (worker,) = daemon.socket(zmq.DEALER, "requests"), daemon.workers()
    os.kill(worker, signal.SIGSTOP)
    for _ in range(3):
        dealer.send_multipart(parts())
    eventually(lambda: daemon.metric("requests_waiting") == 2)
    daemon.process.terminate()
    assert [msgpack.unpackb(dealer.recv())["error"]["code"] for _ in range(2)] == ["stopping"] * 2
    os.kill(worker, signal.SIGCONT)
    assert "labels" in msgpack.unpackb(dealer.recv())
    assert daemon.process.wait(30) == 0


def test_clients_may_start_first_and_outlive_a_crash(start, tmp_path_factory, frame, eventually):
    folder = tmp_path_factory.mktemp("ipc")
    endpoints = {name: f"ipc://{folder}/{name}" for name in ("frames", "labels", "requests")}
    flags = [word for name, endpoint in endpoints.items() for word in (f"--{name}", endpoint)]
    with (
        Sender("early", endpoints["frames"], timeout=0.1) as sender,
        Subscriber(endpoints["labels"]) as results,
        Client(endpoints["requests"]) as client,
    ):
        for _ in range(2):
            assert not sender.send(frame)
            client.timeout = 0.1
            with pytest.raises(TimeoutError):
                client.segment(frame)
            daemon, client.timeout = start("", *flags), 30
            assert sender.send(frame, seq=99)
            assert results.receive(30).seq == client.segment(frame, seq=99).seq == 99
            (worker,) = daemon.workers()
            daemon.process.kill()  # leaves its ipc files behind
            eventually(lambda worker=worker: not is_running(worker))
            time.sleep(0.2)


def test_a_live_ipc_path_a_regular_file_and_a_busy_port_are_refused(start, daemon, tmp_path, frame):
    (tmp_path / "notes").write_text("precious")
    for flag, address, cause in [
        ("--requests", daemon.address("requests"), "in use"),
        ("--frames", f"ipc://{tmp_path}/notes", "not a socket"),
        ("--labels", daemon.address("imagezmq"), "in use"),
        ("--http", daemon.address("http").split("/")[2], "in use"),
    ]:
        with pytest.raises(InputError, match=f"Error: .*cannot listen on .*{cause}"):
            start("", flag, address)
    assert (tmp_path / "notes").read_text() == "precious"
    assert daemon.client().segment(frame).width == 128


def test_the_kernel_checks_on_idle_tcp_peers(daemon, eventually):
    daemon.socket(zmq.REQ, "imagezmq")
    port = f":{int(daemon.address('imagezmq').rpartition(':')[2]):04X}"
    keepalive_timer = "02:"

    def connections():
        return [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]

    eventually(
        lambda: any(row[1].endswith(port) and row[5].startswith(keepalive_timer) for row in connections())
    )
