"""Senders that use the imagezmq library."""

import json
import signal

import cv2
import imagezmq
import numpy as np
import zmq


def test_an_unmodified_imagezmq_sender_works(daemon, segmenter, frame):
    results, jpeg = daemon.subscriber(), cv2.imencode(".jpg", frame)[1]
    with imagezmq.ImageSender(daemon.address("imagezmq")) as sender:
        for send, msg, picture, camera, bgr in [
            (sender.send_image, "pi", frame, "pi", frame),
            (sender.send_image, 7, frame[..., 0], "7", np.dstack([frame[..., 0]] * 3)),
            (sender.send_jpg, {"name": "porch"}, jpeg, "porch", cv2.imdecode(jpeg, cv2.IMREAD_COLOR)),
            (sender.send_image, [1, None], frame, "imagezmq 127.0.0.1", frame),
        ]:
            assert send(msg, picture) == b"OK"
            result = results.receive(30)
            assert result.camera == camera
            assert np.array_equal(result.labels, segmenter.segment(bgr).labels)
        assert sender.send_image("floats", frame.astype(np.float32)) == b"OK"
        assert sender.send_jpg("floats", b"no picture") == b"OK"
    assert daemon.settle("floats", 2)["rejected"] == 2


def test_a_shape_too_large_to_print_is_rejected(daemon):
    peer = daemon.socket(zmq.REQ, "imagezmq")
    header = {"msg": "huge", "dtype": "uint8", "shape": [10**4000, 10**4000, 3]}
    peer.send_multipart([json.dumps(header).encode(), b"x"])
    assert peer.recv() == b"OK"
    daemon.settle("huge", 1)
    assert daemon.metric("frames_rejected_total", camera="huge", reason="bad_header") == 1


def test_senders_go_on_after_a_restart_whether_or_not_a_frame_was_on_its_way(start, free_port, frame):
    endpoint = f"tcp://127.0.0.1:{free_port()}"
    first = start("", "--imagezmq", endpoint, ready=False)
    first.address("imagezmq")
    with imagezmq.ImageSender(endpoint) as waiting, imagezmq.ImageSender(endpoint) as resting:
        for sender in (waiting, resting):
            sender.zmq_socket.rcvtimeo, sender.zmq_socket.linger = 30_000, 0  # so that a failure ends
            sender.send_image("before", frame)
        first.process.send_signal(signal.SIGSTOP)
        waiting.zmq_socket.send_array(frame, "lost")  # the first half of send_image
        first.process.kill()
        first.process.wait()
        second = start("", "--imagezmq", endpoint)
        assert waiting.zmq_socket.recv() == b"OK"
        for name, sender in (("waiting", waiting), ("resting", resting)):
            assert [sender.send_image(name, frame) for _ in range(3)] == [b"OK"] * 3
            assert second.settle(name, 3)["rejected"] == 0
        assert second.metric("frames_received_total") == 6
