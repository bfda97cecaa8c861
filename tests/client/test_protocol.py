import subprocess
import sys

import msgpack
import numpy as np
import pytest

from textond.client import FrameError, protocol
from textond.client.sending import frame_parts

GOOD = {"v": 1, "camera": "a", "encoding": "bgr8", "width": 4, "height": 2}


def check(pixels=bytes(24), **changes):
    parts = [msgpack.packb(GOOD | changes), pixels]
    return protocol.check_frame(protocol.unpack_header(parts), parts)


@pytest.mark.parametrize(
    "changes, code",
    [({"v": value}, "bad_version") for value in (None, 0, 2, True, 1.0, "1")]
    + [({"camera": value}, "bad_header") for value in (None, "", "a\0", b"a", 1, "é" * 128)]
    + [({"width": value}, "bad_header") for value in (None, 0, -4, 4.0, True, [4])]
    + [({"seq": value}, "bad_header") for value in ("1", True, float("nan"), {})]
    + [({"encoding": value}, "bad_header") for value in (None, "BGR8", ["bgr8"])]
    + [
        ({"encoding": "nv12", "height": 3}, "bad_header"),
        ({"encoding": "yuyv", "width": 3, "height": 4}, "bad_header"),
        ({"min_confidence": 2}, "bad_header"),
        ({"width": 2**63, "height": 2**63}, "bad_length"),
        ({"encoding": "png"}, "bad_image"),
    ],
)
def test_wrong_headers(changes, code):
    with pytest.raises(FrameError) as refusal:
        check(**changes)
    assert refusal.value.code == code


def test_optional_and_unknown_keys():
    assert check(seq=None, ts=5, later={3: 4}) == protocol.Header("a", "bgr8", 4, 2, None, 5)


def test_a_deeply_nested_header_is_an_ordinary_error():
    for depth in (1000, 10_000):
        parts = [b"\x81\xa1v" + b"\x91" * depth + b"\x01", b""]
        with pytest.raises(FrameError):
            protocol.check_frame(protocol.unpack_header(parts), parts)


def test_strided_arrays_and_numpy_scalars_are_sent_plainly():
    picture = np.arange(48, dtype=np.uint8).reshape(2, 8, 3)[:, ::2]
    header, pixels = frame_parts(picture, None, camera="a", seq=np.int64(3), ts=np.float32(0.5))
    assert msgpack.unpackb(header) == GOOD | {"seq": 3, "ts": 0.5}
    assert bytes(pixels) == picture.tobytes()


@pytest.mark.parametrize(
    "picture", [None, np.zeros((2, 2, 3)), np.zeros((2, 2, 4), np.uint8), np.zeros((0, 2), np.uint8), b"text"]
)
def test_a_wrong_picture_is_refused_before_it_is_sent(picture):
    with pytest.raises(FrameError, match="bad_image"):
        frame_parts(picture, None, camera="a")


def test_the_client_imports_nothing_heavy_and_nothing_else_of_ours():
    program = "import sys; from textond.client import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "textond.client.subscribing" in loaded
    assert not {"numba", "cv2", "textond.pipeline", "textond.daemon"} & set(loaded)
