"""Frames and requests through a real daemon."""

import io
import json

import cv2
import msgpack
import numpy as np
import pytest
import zmq
from PIL import Image

from textond.client import FrameError


def encoded(bgr, encoding):
    """A frame in an encoding, and the BGR frame that it stands for."""
    if encoding == "bgr8":
        return bgr, bgr
    if encoding == "rgb8":
        return bgr[..., ::-1], bgr
    if encoding == "gray8":
        return bgr[..., 1], np.dstack([bgr[..., 1]] * 3)
    if encoding == "yuyv":
        yuyv = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_YUY2)
        return yuyv, cv2.cvtColor(yuyv, cv2.COLOR_YUV2BGR_YUY2)
    if encoding == "nv12":
        planar = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
        chroma = planar[len(bgr) :].reshape(2, -1).T.reshape(-1, bgr.shape[1])
        return np.vstack([planar[: len(bgr)], chroma]), cv2.cvtColor(planar, cv2.COLOR_YUV2BGR_I420)
    data = cv2.imencode(f".{encoding}", bgr)[1]
    return data.tobytes(), cv2.imdecode(data, cv2.IMREAD_COLOR)


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "gray8", "nv12", "yuyv", "jpeg", "png"])
def test_each_encoding_gets_the_labels_of_segment(daemon, segmenter, frame, encoding):
    picture, bgr = encoded(frame, encoding)
    expected = segmenter.segment(bgr).labels
    assert np.array_equal(daemon.client().segment(picture, encoding).labels, expected)
    results = daemon.subscriber(encoding)
    daemon.sender(encoding).send(picture, encoding)
    assert np.array_equal(results.receive(30).labels, expected)


@pytest.mark.parametrize("size", [(1, 1), (3, 700), (701, 2), (37, 53), (1080, 1920)])
def test_labels_come_back_at_the_frames_size(daemon, segmenter, frame, size):
    bgr = cv2.resize(frame, size[::-1])
    assert np.array_equal(daemon.client().segment(bgr).labels, segmenter.segment(bgr).labels)


def test_a_published_result_is_one_part_that_stands_alone(daemon, segmenter, frame, parts):
    subscriber = daemon.socket(zmq.SUB, "labels", conflate=1, subscribe=b"labels/cam1\0")
    daemon.subscriber()
    sender = daemon.socket(zmq.PUSH, "frames")
    sender.send_multipart(parts(camera="cam1", seq=2**63, ts=12.5, unheard_of={1: [2]}))
    sender.send_multipart(parts(camera="cam10"))
    daemon.settle("cam10", 1)
    (message,) = subscriber.recv_multipart()
    result = msgpack.unpackb(message.removeprefix(b"labels/cam1\0"))
    labels = segmenter.segment(frame).labels
    expected = {"v": 1, "camera": "cam1", "seq": 2**63, "ts": 12.5, "width": 128, "height": 96}
    expected |= {"classes": segmenter.classes, "model": segmenter.info.id, "encoding": "raw"}
    assert result.items() >= (expected | {"labels": labels.tobytes()}).items()
    assert result["coverage"] == {name: np.mean(labels == i) for i, name in enumerate(segmenter.classes)}
    total = result["timings"].pop("total")
    assert 0 < sum(result["timings"].values()) <= total


@pytest.mark.parametrize("kind, envelope", [(zmq.REQ, []), (zmq.DEALER, []), (zmq.DEALER, [b""])])
def test_req_and_dealer_get_replies_in_their_own_framing(daemon, parts, kind, envelope):
    peer = daemon.socket(kind, "requests")
    for pixels, key in ((None, "labels"), (b"", "error")):
        peer.send_multipart(envelope + parts(pixels, seq=7))
        *returned, reply = peer.recv_multipart()
        assert returned == envelope
        assert key in msgpack.unpackb(reply)
        assert msgpack.unpackb(reply)["seq"] == 7


def test_a_request_chooses_the_form_of_its_reply(daemon, segmenter, frame):
    client, bgr = daemon.client(), cv2.resize(frame, (640, 480))
    expected = segmenter.segment(bgr, confidence=True, min_confidence=0.9)
    result = client.segment(bgr, labels_encoding="png", confidence=True, min_confidence=0.9)
    assert result.fields["labels"].startswith(b"\x89PNG")
    assert np.array_equal(result.labels, expected.labels)
    assert np.array_equal(result.confidence, expected.confidence)
    assert result.unknown == np.mean(expected.labels == 255)
    small = client.segment(bgr, labels_size="working")
    assert np.array_equal(small.labels, segmenter.segment(bgr).working_labels)
    assert (small.fields["frame_width"], small.fields["frame_height"]) == (640, 480)
    bare = client.segment(bgr, labels_size="none")
    assert (bare.fields["labels"], bare.coverage) == (b"", small.coverage)


def test_a_jpeg_is_turned_upright_as_segment_turns_it(daemon, frame):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(frame).save(file, "JPEG", exif=exif)
    assert daemon.client().segment(file.getvalue()).labels.shape == (128, 96)


def test_bad_frames_get_errors_or_are_counted_and_the_daemon_goes_on(daemon, frame, parts):
    cut_short = cv2.imencode(".png", frame)[1].tobytes()[:200]
    cases = [
        ("bad_version", parts(camera="bad", v=2)),
        ("bad_header", parts(camera="bad", width="128")),
        ("bad_header", parts(camera="bad", encoding="bmp")),
        ("bad_length", parts(b"short", camera="bad")),
        ("bad_parts", [*parts(camera="bad"), b"extra"]),
        ("bad_parts", parts(camera="bad")[:1]),
        ("bad_parts", parts(camera="bad") + [b"x"] * 1000),
        ("bad_image", parts(camera="bad", encoding="jpeg")),
        ("bad_image", parts(cut_short, camera="bad", encoding="png")),
    ]
    nameless = [("bad_header", [b"\xc1", b"x"]), ("bad_header", [b""]), ("bad_header", parts(camera="a\0b"))]
    unnamed_before = daemon.metric("frames_received_total", camera="")
    requests, frames = daemon.socket(zmq.REQ, "requests"), daemon.socket(zmq.PUSH, "frames")
    for code, message in cases + nameless:
        requests.send_multipart(message)
        error = msgpack.unpackb(requests.recv())["error"]
        assert (error["code"], bool(error["message"])) == (code, True)
        frames.send_multipart(message)
    assert daemon.settle("bad", len(cases))["rejected"] == len(cases)
    assert daemon.metric("frames_rejected_total", camera="bad", reason="bad_parts") == 3
    daemon.settle("", unnamed_before + len(nameless))
    assert daemon.client().segment(frame).labels.shape == (96, 128)
    assert daemon.metric("worker_restarts_total") == 0


def test_order_follows_arrival_through_a_sender_restart_and_clock_steps(daemon, frame):
    results = daemon.subscriber("stepping")
    for stamps in ([(500, 10_000.0), (501, 13_600.0)], [(0, 6_400.0), (0, 6_400.0), (1, 6_401.0)]):
        with daemon.sender("stepping") as sender:
            for seq, ts in stamps:
                sender.send(frame, seq=seq, ts=ts)
                result = results.receive(30)
                assert (result.seq, result.ts) == (seq, ts)


def test_a_flood_is_served_fairly_in_order_and_the_newest_frame_wins(daemon, scene, parts):
    subscriber = daemon.socket(zmq.SUB, "labels", subscribe=b"labels/flood")
    daemon.subscriber()
    sender, pictures = daemon.socket(zmq.PUSH, "frames"), [scene(n, 96, 128)[0].tobytes() for n in range(7)]
    sent = {"flood-loud": 0, "flood-a": 0, "flood-b": 0, "flood-c": 0}
    for turn in range(400):
        for camera in [*sent, *["flood-loud"] * 4]:
            sender.send_multipart(parts(pictures[turn % 7], camera=camera, seq=sent[camera]))
            sent[camera] += 1
    published = {camera: daemon.settle(camera, count)["published"] for camera, count in sent.items()}
    seen = {camera: [] for camera in sent}
    for _ in range(int(sum(published.values()))):
        result = msgpack.unpackb(subscriber.recv().partition(b"\0")[2])
        seen[result["camera"]].append(result["seq"])
    for camera, numbers in seen.items():
        assert numbers == sorted(set(numbers))
        assert numbers[-1] == sent[camera] - 1
    assert published["flood-loud"] < sent["flood-loud"]
    assert min(published.values()) > 0.5 * max(published.values())


def test_live_frames_reuse_work_unless_told_not_to_and_requests_never_do(start, segmenter, frame):
    daemon = start("[cameras.exact]\nreuse = false", workers=2)
    results, client = daemon.subscriber(), daemon.client()
    for camera, reuses in (("usual", True), ("exact", False)):
        sender, shares = daemon.sender(camera), []
        for _ in range(4):
            sender.send(frame)
            shares.append(results.receive(30).fields["recomputed"])
            assert client.segment(frame, camera=camera).fields["recomputed"] == 1
        assert shares[0] == 1
        assert (max(shares[1:]) < 1) == reuses


def test_each_camera_has_its_own_model_and_form_of_result(start, tmp_path, renamed_model, segmenter, frame):
    (tmp_path / "other.model").write_bytes(renamed_model("up", "down", "wall"))
    daemon = start("""
        [live]
        labels_size = "working"
        [cameras.own]
        model = "other.model"
        labels_encoding = "png"
        confidence = true
        [cameras.bare]
        labels_size = "none"
    """)
    results, bgr = daemon.subscriber(), cv2.resize(frame, (640, 480))
    expected = segmenter.segment(bgr, full_size=False, confidence=True)
    daemon.sender("own").send(bgr)
    own = results.receive(30)
    assert (own.classes, own.fields["encoding"]) == (["up", "down", "wall"], "png")
    assert np.array_equal(own.labels, expected.labels)
    assert np.array_equal(own.confidence, expected.confidence)
    daemon.sender("bare").send(bgr)
    bare = results.receive(30)
    assert (bare.classes, bare.fields["labels"]) == (segmenter.classes, b"")
    assert daemon.client().segment(bgr, camera="own").model == own.model != bare.model


def test_names_stay_text_in_topics_metrics_and_logs(daemon, frame, parts):
    name = 'x"} 1\nforged_metric{a="\\ <b>\x1b[2J é'
    results = daemon.subscriber(name)
    daemon.sender(name).send(frame)
    assert results.receive(30).camera == name
    daemon.socket(zmq.PUSH, "frames").send_multipart(parts(camera=name, v=9))
    assert daemon.settle(name, 2) == {"published": 1, "dropped": 0, "rejected": 1}
    assert all(sample.name.startswith("textond_") for sample in daemon.samples())
    assert "\x1b" not in daemon.log
    assert "\nforged" not in daemon.log
    assert name in [camera["name"] for camera in json.loads(daemon.get("state.json")[1])["cameras"]]


def test_each_stage_has_a_histogram_from_100_microseconds(daemon, frame):
    stages = daemon.client().segment(frame).timings.keys() - {"queue", "total"}
    assert len(stages) >= 5
    for stage in stages:
        assert daemon.metric("stage_seconds_count", stage=stage) >= 1
        assert daemon.metric("stage_seconds_bucket", stage=stage, le="0.0001") is not None
    assert daemon.metric("memory_bytes", process="workers") > 50e6


def test_the_client_raises_the_daemons_refusal(daemon, frame):
    with pytest.raises(FrameError) as refusal:
        daemon.client().segment(cv2.imencode(".jpg", frame)[1].tobytes()[:100])
    assert refusal.value.code == "bad_image"
