"""Frames travel and are decoded no larger than the model can use, and results keep the camera's size."""

import av
import cv2
import msgpack
import numpy as np
import pytest
import zmq

from textond.client import FrameError
from textond.client.sizing import SizeAdvice
from textond.pipeline.model import model_file

WIDTH, HEIGHT = 1280, 960


@pytest.fixture(scope="module")
def large(scene):
    picture, labels = scene(3)
    size = WIDTH, HEIGHT
    return cv2.resize(picture, size), cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT)


@pytest.fixture(scope="module")
def clip(large, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "yard.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 10, {"preset": "ultrafast"}, width=WIDTH, height=HEIGHT)
        for frame in [av.VideoFrame.from_ndarray(large[0], "bgr24")] * 3 + [None]:
            container.mux(stream.encode(frame))
    return path


def test_send_scales_video_and_its_results_have_the_cameras_size(daemon, running, clip, large):
    relay = daemon.peers.enter_context(zmq.Context.instance().socket(zmq.PULL))
    relay.rcvtimeo, port = 30_000, relay.bind_to_random_port("tcp://127.0.0.1")
    results = daemon.subscriber("yard")
    with running(
        "send",
        clip,
        "--frames",
        f"tcp://127.0.0.1:{port}",
        "--requests",
        daemon.address("requests"),
        "--loop",
    ):
        # The first may leave before the daemon's answer, on a busy machine.
        parts = next(parts for _ in range(100) if len((parts := relay.recv_multipart())[1]) < large[0].size)
    assert msgpack.unpackb(parts[0])["width"] == WIDTH // 2
    daemon.socket(zmq.PUSH, "frames").send_multipart(parts)
    result = results.receive(30)
    assert (result.fields["frame_width"], result.fields["frame_height"]) == (WIDTH, HEIGHT)
    assert (result.labels == large[1]).mean() > 0.95


def test_the_advice_follows_a_reload_and_lapses_without_a_daemon(start, tiny_model, tmp_path, eventually):
    daemon = start("[cameras.exact]\nreuse = false\n[cameras.kept]\nkeep_doubtful = 5")
    fast, slow, exact, kept = (
        daemon.peers.enter_context(SizeAdvice(camera, fps, daemon.address("requests")))
        for camera, fps in (("a", None), ("b", 1), ("exact", None), ("kept", None))
    )
    assert (eventually(fast.least_side), eventually(slow.least_side), exact.least_side()) == (448, 640, None)
    assert eventually(kept.least_side) == 640
    closer = model_file.decode(tiny_model.read_bytes()).replace(working_size=800)
    (tmp_path / "test.model").write_bytes(model_file.encode(closer))
    assert daemon.reload()
    eventually(lambda: fast.least_side() == 800)
    daemon.process.terminate()
    eventually(lambda: fast.least_side() is None)


def test_a_live_jpeg_is_reduced_but_a_request_is_exact(daemon, segmenter, large):
    jpeg = cv2.imencode(".jpg", large[0][:-3, :-5])[1]
    exact = segmenter.segment(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)).labels
    assert np.array_equal(daemon.client().segment(jpeg.tobytes()).labels, exact)
    results = daemon.subscriber("reduced")
    daemon.sender("reduced").send(jpeg.tobytes())
    live = results.receive(30).labels
    assert live.shape == exact.shape
    assert (live == exact).mean() > 0.98


@pytest.mark.parametrize(
    ("size", "code"),
    [({"frame_width": 10**6, "frame_height": 10**6}, "too_large"), ({"frame_width": 500}, "bad_header")],
)
def test_the_cameras_size_is_checked(daemon, frame, size, code):
    with pytest.raises(FrameError, match=code):
        daemon.client().segment(frame, **size)
