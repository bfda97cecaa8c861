"""A worker's side of the channel, in this process."""

import os
import threading
import tracemalloc

import cv2
import numpy as np
import pytest

from textond.client.protocol import Header
from textond.daemon.workers import worker
from textond.daemon.workers.channel import Channel
from textond.daemon.workers.tasks import Task
from textond.pipeline import Segmenter
from textond.pipeline.errors import ModelError
from textond.pipeline.zones.coverage import measure

ZONES = {"wedge": ((0.1, 0.2), (0.9, 0.33), (0.47, 0.95))}


def task(bgr, **changes):
    header = Header("yard", "bgr8", bgr.shape[1], bgr.shape[0])
    return Task(header, "tiny", 10**8, ZONES, "frame", "png", True, 0.9)._replace(**changes)


@pytest.fixture(scope="module")
def labeller(tiny_model):
    return worker.Labeller({"tiny": tiny_model.read_bytes()})


@pytest.mark.parametrize("size", [(1920, 1080), (701, 533), (50, 37)])
def test_an_unwanted_map_is_neither_enlarged_nor_encoded_and_its_shares_are_the_same(
    labeller, segmenter, frame, size
):
    bgr = cv2.resize(frame, size)
    wanted, payload = labeller.label(task(bgr), bgr.tobytes())
    unwanted, (working,) = labeller.label(task(bgr, maps_wanted=False), bgr.tobytes())
    assert (unwanted.whole, unwanted.zones) == (wanted.whole, wanted.zones)
    published = cv2.imdecode(np.frombuffer(payload[1], np.uint8), cv2.IMREAD_GRAYSCALE)
    assert published.shape == size[::-1]
    assert (wanted.whole, wanted.zones) == measure(published, 3, ZONES)
    assert bytes(working) == segmenter.segment(bgr, full_size=False, min_confidence=0.9).labels.tobytes()


@pytest.mark.parametrize("size", [(1920, 1080), (701, 533), (513, 3000), (3000, 5), (50, 37)])
def test_raw_maps_are_those_at_working_size_as_opencv_scales_them(labeller, segmenter, frame, size):
    bgr = cv2.resize(frame, size)
    outcome, payload = labeller.label(task(bgr, labels_encoding="raw"), bgr.tobytes())
    small = segmenter.segment(bgr, full_size=False, confidence=True, min_confidence=0.9)
    maps = outcome.maps(memoryview(b"".join(payload)))
    for pieces, plane in zip(maps, (small.labels, small.confidence), strict=True):
        assert b"".join(pieces) == cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST_EXACT).tobytes()


def test_frames_of_ever_changing_size_leave_nothing_behind(labeller):
    def label(heights):
        for height in heights:
            bgr = np.zeros((height, 4, 3), np.uint8)
            labeller.label(task(bgr, stream=0), bgr.tobytes())

    label([20_000, 20_000])
    tracemalloc.start()
    label(range(20_001, 20_041))
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 1e6


def test_a_model_that_fails_is_not_taken_for_a_bad_picture(tiny_model, segmenter, frame, monkeypatch):
    def fail(*_, **__):
        raise ModelError("the network gives values that are not finite")

    def serve():
        with pytest.raises(EOFError):
            worker.serve(theirs)

    monkeypatch.setattr("gc.freeze", lambda: None)
    ours, connection = Channel.create()
    theirs = Channel(connection, os.dup(ours.memory))
    (thread := threading.Thread(target=serve, daemon=True)).start()
    ours.send({"tiny": tiny_model.read_bytes()})
    ours.receive()
    monkeypatch.setattr(Segmenter, "segment", fail)
    ours.send(task(frame).flatten(), frame.tobytes())
    error, _ = ours.receive()
    ours.close()
    thread.join()
    theirs.close()
    assert (error.code, "not finite" in error.message) == ("model_fault", True)
