"""The client classes against plain sockets that stand where the daemon would."""

import os
import socket
import subprocess
import sys
import threading
import time

import msgpack
import numpy as np
import pytest
import zmq

from textond.client import Client, EventSubscriber, Sender, Subscriber
from textond.client.connection import HEARTBEATS

GREY = np.zeros((2, 2), np.uint8)


@pytest.fixture
def bind():
    context, kept = zmq.Context(), []

    def bind(kind):
        kept.append(bound := context.socket(kind))
        bound.rcvtimeo = 30_000
        bound.bind("tcp://127.0.0.1:0")
        return bound, bound.last_endpoint.decode()

    yield bind
    context.destroy(linger=0)


def publish(publisher, kind, camera, **fields):
    publisher.send(f"{kind}/{camera}\0".encode() + msgpack.packb({"v": 1, "camera": camera, **fields}))


def test_a_slow_subscriber_gets_the_newest_result_of_every_camera(bind):
    publisher, endpoint = bind(zmq.XPUB)
    with Subscriber(endpoint) as results:
        publisher.recv()
        publish(publisher, "labels", "quiet", seq=0)
        publish(publisher, "events", "quiet")
        for seq in range(500):
            publish(publisher, "labels", "busy", seq=seq)
        deadline = time.monotonic() + 30
        while results.skipped < 499 and time.monotonic() < deadline:
            time.sleep(0.01)
        assert [(each.camera, each.seq) for each in (results.receive(), results.receive())] == [
            ("quiet", 0),
            ("busy", 499),
        ]
        with pytest.raises(TimeoutError):
            results.receive(0.05)


def test_no_event_is_overtaken_and_closing_ends_the_loop(bind):
    publisher, endpoint = bind(zmq.XPUB)
    events = EventSubscriber(endpoint, cameras="cam1")
    publisher.recv()
    for camera, state in [("cam10", "on"), ("cam1", "on"), ("cam1", "off")]:
        publish(publisher, "events", camera, state=state)
    heard = []
    for event in events:
        heard.append((event.camera, event.state))
        if event.state == "off":
            threading.Timer(0.05, events.close).start()
    assert heard == [("cam1", "on"), ("cam1", "off")]


def test_a_late_reply_is_not_taken_for_the_next_ones(bind):
    router, endpoint = bind(zmq.ROUTER)

    def answer_both_late():
        for *envelope, header, _ in [router.recv_multipart(), router.recv_multipart()]:
            router.send_multipart([*envelope, header])

    with Client(endpoint, timeout=0.5) as client:
        with pytest.raises(TimeoutError):
            client.segment(GREY, seq=1)
        (server := threading.Thread(target=answer_both_late)).start()
        client.timeout = 30
        assert client.segment(GREY, seq=2).seq == 2
        server.join()


def test_a_program_that_never_closes_still_delivers_its_frame_and_exits(bind):
    receiver, endpoint = bind(zmq.PULL)
    program = (
        "import numpy; from textond.client import *;"
        f"results = Subscriber({endpoint!r}); sender = Sender('a', {endpoint!r}, timeout=30);"
        "sender.send(numpy.ones((2000, 2000), 'u1'))"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=30)
    assert receiver.recv_multipart()[1] == b"\1" * 4_000_000


def test_the_caller_may_reuse_its_buffer(bind):
    receiver, endpoint = bind(zmq.PULL)
    picture = np.zeros((2000, 2000), np.uint8)
    with Sender("a", endpoint, timeout=30) as sender:
        sender.send(picture)
        picture[:] = 1
        assert receiver.recv_multipart()[1] == bytes(picture.size)


def test_a_malformed_endpoint_is_named():
    with pytest.raises(ValueError, match="localhost:7451"):
        Sender("a", "localhost:7451")


@pytest.mark.parametrize("kind, peer_type", [(Subscriber, b"PUB"), (Client, b"REP")])
def test_a_peer_that_falls_silent_is_dropped_and_called_again(monkeypatch, kind, peer_type):
    monkeypatch.setitem(HEARTBEATS, zmq.HEARTBEAT_IVL, 50)
    monkeypatch.setitem(HEARTBEATS, zmq.HEARTBEAT_TIMEOUT, 100)
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"NULL".ljust(52, b"\0")
    ready = b"\x05READY\x0bSocket-Type\0\0\0\x03" + peer_type
    with socket.create_server(("127.0.0.1", 0)) as server, kind(f"tcp://127.0.0.1:{server.getsockname()[1]}"):
        server.settimeout(30)
        with server.accept()[0] as peer:
            peer.settimeout(30)
            peer.sendall(greeting + bytes([4, len(ready)]) + ready)
            assert b"PING" in peer.makefile("rb").read()
        server.accept()[0].close()


@pytest.mark.parametrize("side, count, stall", [(100, 20, 0.3), (2000, 3, 2.2)])
def test_closing_loses_no_frame_to_a_daemon_whose_queue_is_full(side, count, stall):
    context, endpoint, received = zmq.Context(), f"ipc://@textond-test-{os.getpid()}-{side}", []

    def read_late():
        time.sleep(stall)
        while len(received) < count and receiver.poll(5000):
            received.append(receiver.recv_multipart())
            time.sleep(0.002)

    with context, context.socket(zmq.PULL) as receiver:
        receiver.rcvhwm = 1
        receiver.bind(endpoint)
        (reader := threading.Thread(target=read_late)).start()
        with Sender("a", endpoint, timeout=30) as sender:
            assert all(sender.send(np.zeros((side, side), np.uint8)) for _ in range(count))
        reader.join()
    assert len(received) == count


def test_closing_warns_of_frames_that_a_hung_daemon_never_read(bind, monkeypatch):
    monkeypatch.setattr("textond.client.sending.SILENCE_MS", 200)
    receiver, _ = bind(zmq.PULL)
    receiver.rcvhwm = 1
    receiver.bind("tcp://127.0.0.1:0")
    sender = Sender("a", receiver.last_endpoint.decode(), timeout=30)
    assert all(sender.send(GREY) for _ in range(3))
    with pytest.warns(RuntimeWarning, match="did not read"):
        sender.close()


def test_gaps_in_each_cameras_event_numbers_are_counted(bind):
    publisher, endpoint = bind(zmq.XPUB)
    with EventSubscriber(endpoint) as events:
        publisher.recv()
        missed = []
        for camera, number in [("a", 7), ("b", 1), ("a", 8), ("a", 11), ("b", 2), ("a", 1), ("b", 2)]:
            publish(publisher, "events", camera, number=number)
            assert events.receive(30).number == number
            missed.append(events.missed)
    assert missed == [0, 0, 0, 2, 2, 2, 3]
