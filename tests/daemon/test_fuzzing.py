"""Whatever arrives, the readers give a frame or a FrameError. FUZZ_EXAMPLES=100000 makes a long run."""

import contextlib
import json
import os

import cv2
import msgpack
import numpy as np
import zmq
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from textond.client import protocol
from textond.client.encodings import ENCODINGS, RAW, SIGNATURES
from textond.client.protocol import FrameError
from textond.daemon.server import imagezmq
from textond.daemon.workers.decoding import decode

seeded = settings(
    derandomize=True,
    deadline=None,
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)),
    suppress_health_check=list(HealthCheck),
)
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


def read(fields, parts):
    bgr = decode(protocol.check_frame(fields, parts), parts[1], 10_000)
    assert (bgr.dtype, bgr.shape[2], 0 < bgr.size <= 30_000) == (np.uint8, 3, True)


@seeded
@given(messages() | st.lists(st.binary(), min_size=1, max_size=3))
def test_frames(parts):
    fields = {}
    try:
        fields = protocol.unpack_header(parts)
        read(fields, parts)
    except FrameError as error:
        assert msgpack.unpackb(protocol.pack_error(error, fields))["error"]["code"] == error.code


@seeded
@given(st.dictionaries(st.sampled_from(["msg", "dtype", "shape"]), values, max_size=2), st.data())
def test_imagezmq_frames(changes, data):
    header = json.dumps({"msg": "pi", "dtype": "uint8", "shape": [4, 6, 3]} | changes).encode()
    parts, fields = [data.draw(damaged(header)), PAYLOADS["bgr8"]], {}
    with contextlib.suppress(FrameError):
        imagezmq.translate(parts, "", fields)
        read(fields, parts)


def test_a_daemon_answers_whatever_it_is_asked(daemon):
    peer = daemon.socket(zmq.REQ, "requests")

    @seeded
    @given(messages())
    def ask(parts):
        peer.send_multipart(parts)
        reply = msgpack.unpackb(peer.recv())
        assert "labels" in reply or reply["error"]["code"] not in ("internal", "worker_lost")

    ask()
