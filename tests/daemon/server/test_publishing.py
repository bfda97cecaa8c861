"""What subscribers get: every event, and a label map even if they come late."""

import os
import signal

import cv2
import msgpack
import numpy as np
import pytest
import zmq

from textond.daemon.server.publisher import Publisher
from textond.daemon.server.sockets import SUBSCRIBER_QUEUE


def unpack(message):
    return msgpack.unpackb(message.partition(b"\0")[2])


def test_no_event_of_a_burst_is_lost_even_beside_a_stalled_subscriber(start, familiar):
    rules = "".join(f'rules.r{n} = {{ classes = "sky", above = 0.1, hold = 0 }}\n' for n in range(300))
    daemon = start(f"[cameras.yard]\nmax_doubt = 1e-6\n{rules}")
    daemon.socket(zmq.SUB, "labels", subscribe=b"", rcvhwm=1)  # never reads
    plain, both = (daemon.socket(zmq.SUB, "labels", subscribe=topic) for topic in (b"events/", b""))
    ours, sender = daemon.subscriber(events=True), daemon.sender("yard")
    heard = []
    for picture in [familiar[0], familiar[0] // 30] * 2:
        sender.send(picture)
        heard += [unpack(plain.recv()) for _ in range(301)]
    assert [event["number"] for event in heard] == list(range(1, 1205))
    assert [event["state"] for event in heard if event.get("rule") == "r299"] == ["on", "unknown"] * 2
    assert [ours.receive(30).fields for _ in heard] == heard
    mixed = [both.recv() for _ in range(len(heard) + 4)]
    assert [unpack(message) for message in mixed if message.startswith(b"events/")] == heard
    assert daemon.log.count("is on") == 600


def test_a_subscriber_that_comes_while_a_frame_is_labelled_gets_its_map(start, segmenter, frame, eventually):
    daemon, bgr = start(), cv2.resize(frame, (640, 480))
    (worker,) = daemon.workers()
    os.kill(worker, signal.SIGSTOP)
    daemon.sender("late").send(bgr)
    eventually(lambda: daemon.metric("workers_busy") == 1)
    results = daemon.subscriber("late")
    os.kill(worker, signal.SIGCONT)
    assert np.array_equal(results.receive(30).labels, segmenter.segment(bgr).labels)
    assert daemon.settle("late", 1)["published"] == 1


@pytest.fixture
def wired():
    """A publisher, and a way to subscribe to it. In-process sockets make each step take effect at once."""
    context, kept = zmq.Context(), []
    socket = context.socket(zmq.XPUB)
    socket.sndhwm = SUBSCRIBER_QUEUE
    socket.bind("inproc://labels")
    publisher = Publisher(socket)

    def subscribe(prefix, room=10_000):
        kept.append(subscriber := context.socket(zmq.SUB))
        subscriber.rcvhwm, subscriber.rcvtimeo, subscriber.subscribe = room, 5000, prefix
        subscriber.connect("inproc://labels")
        publisher.read_subscriptions()
        return subscriber

    yield publisher, subscribe
    context.destroy(0)


def test_it_knows_whose_results_are_wanted(wired, eventually):
    publisher, subscribe = wired

    def wanted():
        publisher.read_subscriptions()
        return [camera for camera in ("cam1", "cam10", "door") if publisher.has_subscriber(camera)]

    subscribe(b"events/")
    assert wanted() == []
    subscribe(b"labels/cam1\0")
    assert wanted() == ["cam1"]
    everything = subscribe(b"")
    assert wanted() == ["cam1", "cam10", "door"]
    everything.close()
    eventually(lambda: wanted() == ["cam1"])


def test_a_stalled_subscriber_delays_events_once_and_without_events_delays_no_result(wired):
    publisher, subscribe = wired
    stalled, reading = subscribe(b"events/", room=1), subscribe(b"")
    subscribe(b"labels/", room=1)
    for _ in range(100):
        publisher.send_result({"camera": "a"}, now=0)
        assert not publisher.has_unsent
    for numbers, waits in [(range(100), True), (range(100, 200), False)]:
        publisher.send_events([{"camera": "a", "number": number} for number in numbers], now=10)
        publisher.flush(now=10)
        assert publisher.has_unsent == waits
        publisher.flush(now=13)
    assert [unpack(reading.recv()).get("number") for _ in range(300)] == [None] * 100 + list(range(200))
    assert unpack(stalled.recv())["number"] == 0
