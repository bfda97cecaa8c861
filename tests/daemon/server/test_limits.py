"""Overload and oversize input."""

import io
import os
import signal

import cv2
import msgpack
import numpy as np
import zmq
from PIL import Image


def ask(peer, message):
    peer.send_multipart(message)
    return msgpack.unpackb(peer.recv())


def test_stated_limits_are_refused_clearly_under_a_memory_cap(start, program, parts, eventually):
    daemon = start(
        "[limits]\nmessage_mb = 8\nmegapixels = 4\ncameras = 3",
        prefix=[program("prlimit"), "--data=700000000"],
    )
    bomb, jpeg = io.BytesIO(), bytearray(cv2.imencode(".jpg", np.zeros((8, 8), np.uint8))[1])
    Image.new("1", (20_000, 20_000)).save(bomb, "PNG")
    size_at = jpeg.index(b"\xff\xc0") + 5
    jpeg[size_at : size_at + 4] = (9000).to_bytes(2) * 2
    requests = daemon.socket(zmq.REQ, "requests")
    for message, limit in [
        (parts(bytes(9_000_000), width=2000, height=1500), "8 MB"),
        (parts(bytes(5_000_000), encoding="gray8", width=2500, height=2000), "4 megapixels"),
        (parts(bomb.getvalue(), encoding="png"), "4,000,000 pixels"),
        (parts(bytes(jpeg), encoding="jpeg"), "4,000,000 pixels"),
        (parts(padding=[[]] * 100_000), "16384"),
    ]:
        error = ask(requests, message)["error"]
        assert (error["code"], limit in error["message"]) == ("too_large", True)

    frames, before = (
        daemon.socket(zmq.PUSH, "frames", sndhwm=2),
        daemon.metric("memory_bytes", process="main"),
    )
    for _ in range(100):
        frames.send_multipart(parts(bytes(9_000_000), camera="camera 0"))
    daemon.settle("camera 0", 100)
    assert daemon.metric("memory_bytes", process="main") - before < 150e6

    for number in range(50):
        frames.send_multipart(parts(camera=f"camera {number}"))
    assert daemon.settle("", 47)["rejected"] == 47
    assert daemon.metric("frames_rejected_total", reason="too_many_cameras") == 47
    assert len({sample.labels["camera"] for sample in daemon.samples() if "camera" in sample.labels}) == 4
    assert daemon.log.count("limits.cameras") == 10

    # Over the transport's cap, the connection is cut. It comes back by itself.
    frames.send_multipart(parts(bytes(17_000_000)))
    eventually(
        lambda: (
            frames.send_multipart(parts(camera="camera 0"))
            or daemon.metric("frames_published_total", camera="camera 0") > 1
        )
    )
    assert daemon.metric("worker_restarts_total") == 0


def test_every_request_is_answered_and_cameras_keep_their_turns(start, parts, eventually):
    daemon = start("[limits]\nwaiting_requests = 20")
    (worker,) = daemon.workers()
    os.kill(worker, signal.SIGSTOP)
    dealer = daemon.socket(zmq.DEALER, "requests", sndhwm=0, rcvhwm=1)
    for seq in range(3000):  # far more unread replies than ZeroMQ alone would keep
        dealer.send_multipart(parts(bytes(48), seq=seq, width=4, height=4))
    eventually(lambda: daemon.metric("requests_total", outcome="busy") == 2979)
    results = daemon.subscriber()
    daemon.socket(zmq.PUSH, "frames").send_multipart(parts())
    eventually(lambda: daemon.metric("frames_pending") == 1)
    os.kill(worker, signal.SIGCONT)
    replies = [msgpack.unpackb(dealer.recv()) for _ in range(3000)]
    assert sorted(reply["seq"] for reply in replies) == list(range(3000))
    # Which request gets the place that the first one frees depends on when the worker is handed that one.
    served = [reply["seq"] for reply in replies if "labels" in reply]
    assert served[:20] == list(range(20)) and len(served) == 21
    assert {reply["error"]["code"] for reply in replies if "error" in reply} == {"busy"}
    assert results.receive(30).timings["queue"] < min(reply["timings"]["queue"] for reply in replies[-10:])


def test_stalled_readers_cost_bounded_memory_and_hurt_nobody(start, parts, eventually):
    daemon = start("[limits]\nsubscriber_mb = 100")
    daemon.socket(zmq.SUB, "labels", rcvhwm=1, subscribe=b"")
    results, sender, client = daemon.subscriber(), daemon.sender("large"), daemon.client()
    picture = np.zeros((1080, 1920), np.uint8)
    before = daemon.metric("memory_bytes", process="main")
    for seq in range(150):  # 310 MB of results
        sender.send(picture)
        assert results.receive(30).seq == seq
    assert daemon.metric("memory_bytes", process="main") - before < 120e6

    # A map that would not fit the subscriber's room 32 times is compressed.
    sender.send(np.zeros((2000, 2000), np.uint8))
    result = results.receive(30)
    assert (result.fields["encoding"], result.labels.shape) == ("png", (2000, 2000))

    before = daemon.metric("memory_bytes", process="main")
    dealer, png = daemon.socket(zmq.DEALER, "requests", rcvhwm=1), cv2.imencode(".png", picture)[1].tobytes()
    for _ in range(100):
        dealer.send_multipart(parts(png, encoding="png"))
    eventually(lambda: daemon.metric("requests_total") == 100)
    assert daemon.metric("memory_bytes", process="main") - before < 120e6
    assert client.segment(picture).labels.shape == (1080, 1920)
    codes = [msgpack.unpackb(dealer.recv()).get("error", {}).get("code") for _ in range(100)]
    assert set(codes) == {None, "busy"}


def test_cameras_outside_the_config_are_forgotten(start, frame, eventually):
    daemon = start("[limits]\nforget_after = 1\ncameras = 2\n[cameras.listed]")
    assert daemon.metric("camera_up", camera="listed") == 0
    for name in ("passing", "next"):
        daemon.sender(name).send(frame)
        eventually(lambda name=name: daemon.metric("frames_published_total", camera=name))
        eventually(lambda name=name: name not in daemon.get("metrics")[1].decode())
    assert daemon.metric("camera_up", camera="listed") == 0
