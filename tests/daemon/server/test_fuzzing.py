"""Whatever arrives on any socket, the daemon accounts for it. FUZZ_EXAMPLES=100000 makes a long run."""

import json
import os
import socket
from collections import Counter
from functools import partial
from urllib.parse import urlsplit

import cv2
import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from textond.client import protocol
from textond.client.encodings import ENCODINGS, RAW, SIGNATURES
from textond.client.protocol import FrameError
from textond.daemon.server import imagezmq
from textond.daemon.workers.decoding import decode
from textond.pipeline.errors import InputError
from textond.pipeline.media.depth import to_8_bits

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 150))
PICTURE = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
PAYLOADS = {name: bytes(layout.bits_per_pixel * 3) for name, layout in RAW.items()}
PAYLOADS |= {name: cv2.imencode(f".{name}", PICTURE)[1].tobytes() for name in SIGNATURES}

scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.integers(-1, 8) | st.floats()
values = st.recursive(
    scalars | st.text(max_size=5) | st.sampled_from(ENCODINGS + protocol.LABEL_SIZES),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=5,
)


@st.composite
def damaged(draw, data):
    data = bytearray(data)
    for _ in range(draw(st.sampled_from([0, 0, 1, 3]))):
        start = draw(st.integers(0, len(data)))
        data[start : start + draw(st.integers(0, 4))] = draw(st.binary(max_size=4))
    return bytes(data)


@st.composite
def messages(draw):
    encoding = draw(st.sampled_from(ENCODINGS))
    header = {"v": 1, "camera": "fuzz", "encoding": encoding, "width": 6, "height": 4}
    keys = st.sampled_from(["v", *protocol.Header._fields])
    header |= draw(st.dictionaries(keys, values | st.binary(max_size=3), max_size=1))
    parts = [draw(damaged(msgpack.packb(header))), draw(damaged(PAYLOADS[encoding])), b"extra"]
    return parts[: draw(st.sampled_from([2, 2, 2, 2, 1, 3]))]


@st.composite
def imagezmq_messages(draw):
    sides = st.sampled_from([0, 1, 3, 4, 6, -4, 2**64, 10**4000])
    changes = st.dictionaries(
        st.sampled_from(["msg", "dtype", "shape"]), values | st.lists(sides), max_size=1
    )
    header = json.dumps({"msg": "pi", "dtype": "uint8", "shape": [4, 6, 3]} | draw(changes)).encode()
    return [draw(damaged(header)), draw(damaged(PAYLOADS["bgr8"]))][: draw(st.sampled_from([2, 2, 2, 1]))]


noise = st.lists(st.binary(), min_size=1, max_size=3)


def fuzz(strategy, outcome_of, examples=EXAMPLES):
    """Count each message's outcome. Some must be taken and some refused, or the run has shown nothing."""
    outcomes = Counter()

    @settings(derandomize=True, deadline=None, max_examples=examples, suppress_health_check=list(HealthCheck))
    @given(strategy)
    def run(parts):
        outcomes[outcome_of(parts)] += 1

    run()
    assert 0 < outcomes["ok"] < outcomes.total()
    assert not outcomes.keys() & {"internal", "worker_lost"}
    return outcomes


def read(parts, read_header):
    fields = {}
    try:
        read_header(parts, fields)
        bgr = to_8_bits(decode(protocol.check_frame(fields, parts), parts[1], 10_000), None)
    except InputError:  # too deep for the model
        return "bad_image"
    except FrameError as error:
        assert msgpack.unpackb(protocol.pack_error(error, fields))["error"]["code"] == error.code
        return error.code
    assert (bgr.dtype, bgr.shape[2], 0 < bgr.size <= 30_000) == (np.uint8, 3, True)
    return "ok"


def read_ours(parts):
    return read(parts, lambda parts, fields: fields.update(protocol.unpack_header(parts)))


def read_imagezmq(parts):
    return read(parts, partial(imagezmq.translate, peer=""))


def test_the_requests_socket_answers_as_the_reader_judges(daemon):
    peer = daemon.socket(zmq.REQ, "requests")

    def ask(parts):
        peer.send_multipart(parts)
        outcome = msgpack.unpackb(peer.recv()).get("error", {"code": "ok"})["code"]
        assert (outcome == "ok") == (read_ours(parts) == "ok")
        return outcome

    assert len(fuzz(messages() | noise, ask)) >= 5


@pytest.mark.parametrize(
    "name, kind, strategy, reader",
    [
        ("frames", zmq.PUSH, messages(), read_ours),
        ("imagezmq", zmq.DEALER, imagezmq_messages(), read_imagezmq),
    ],
    ids=["frames", "imagezmq"],
)
def test_live_sockets_account_for_every_message(daemon, eventually, name, kind, strategy, reader):
    def counts():
        samples = daemon.samples()
        fates = "received_total", "rejected_total", "dropped_total", "pending"
        return Counter({fate: daemon.metric(f"frames_{fate}", samples) for fate in fates})

    def send(parts):
        peer.send_multipart([b"", *parts] if kind == zmq.DEALER else parts)
        return reader(parts)

    peer, before = daemon.socket(kind, name, rcvhwm=0), counts()
    outcomes = fuzz(strategy | noise, send)
    eventually(lambda: (counts() - before)["received_total"] == outcomes.total() and not counts()["pending"])
    # A damaged JPEG may be superseded before a worker finds out.
    grown, refused = counts() - before, outcomes.total() - outcomes["ok"]
    assert refused - grown["dropped_total"] <= grown["rejected_total"] <= refused
    assert daemon.metric("frames_rejected_total", reason="internal") is None


def test_the_labels_socket_takes_any_subscription_and_ignores_the_rest(daemon, frame):
    peer, sender = daemon.socket(zmq.XSUB, "labels"), daemon.sender("subscribed")

    def send(parts):
        peer.send_multipart(parts)
        return "ok" if parts[0].startswith(b"\1") else "no subscription"

    starts = st.sampled_from([b"", b"\0", b"\1x", b"\1labels/x", b"\0labels/subscribed\0"])
    fuzz(st.lists(st.builds(bytes.__add__, starts, st.binary(max_size=9)), min_size=1, max_size=2), send, 50)
    results = daemon.subscriber("subscribed")
    sender.send(frame)
    assert results.receive(30).labels.shape == frame.shape[:2]


def test_http_answers_whatever_it_is_sent(daemon):
    url = urlsplit(daemon.address("http"))

    def ask(request):
        with socket.create_connection((url.hostname, url.port), 30) as connection:
            connection.sendall(request + b"\r\nConnection: close\r\n\r\n")
            status = connection.makefile("rb").readline().split()[1]
        assert status < b"500"
        return "ok" if status == b"200" else status

    paths = st.sampled_from([b"healthz", b"page.css", b"stills.json?camera=%ff%00", b"frame?camera", b"%"])
    fuzz(paths.flatmap(lambda path: damaged(b"GET /%b HTTP/1.1\r\nHost: localhost" % path)), ask, 50)
