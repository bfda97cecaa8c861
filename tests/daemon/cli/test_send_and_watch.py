"""`textond send` and `watch`, with the real daemon."""

import json
import socket

import cv2
import numpy as np
from click.testing import CliRunner

from textond.daemon.cli.main import main


def send(running, daemon, *arguments):
    with running("send", "--frames", daemon.address("frames"), *arguments, text=True) as process:
        return process.communicate(timeout=60)[0], process.wait()


def test_files_are_sent_in_order_and_a_bad_one_is_reported(running, daemon, segmenter, scene, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "1.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 50, (160, 120))
    for seed in range(20):
        video.write(scene(seed)[0])
    video.release()
    (tmp_path / "2.jpg").write_text("not a picture")
    cv2.imwrite(str(tmp_path / "10.PNG"), last := scene(3, 90, 70)[0])
    results = daemon.subscriber(tmp_path.name)
    output, status = send(running, daemon, tmp_path, "--fps", "10", "--encoding", "png")
    assert (status, "2.jpg" in output) == (1, True)
    count = int(output.partition("Sent ")[2].split()[0])
    assert 3 <= count < 15  # 0.4 s of video at 10 frames a second, and the picture
    daemon.settle(tmp_path.name, count)
    assert np.array_equal(results.receive(30).labels, segmenter.segment(last).labels)


def test_watch_prints_results_as_text_and_json(running, daemon, frame, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), frame)
    watch = ["watch", "--labels", daemon.address("labels"), "--camera", "seen\x1b", "--count", "2"]
    with running("send", tmp_path, "--loop", "--camera", "seen\x1b", "--frames", daemon.address("frames")):
        text, as_json = (CliRunner().invoke(main, watch + extra).stdout for extra in ([], ["--json"]))
    assert [line.startswith(r"seen\x1b #") and "sky" in line for line in text.splitlines()] == [True, True]
    assert json.loads(as_json.splitlines()[0])["coverage"].keys() == {"sky", "grass", "brick"}
    silent = CliRunner().invoke(
        main, ["watch", "--labels", daemon.address("labels"), "--events", "--timeout", "0.1"]
    )
    assert (silent.exit_code, "nothing came" in silent.output) == (1, True)


def test_one_command_reads_every_camera_though_one_hangs_and_one_fails(running, daemon, frame, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), frame)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        (tmp_path / "textond.toml").write_text(
            f'sockets.requests = "{daemon.address("requests")}"\n'
            f'sockets.frames = "{daemon.address("frames")}"\n[cameras]\nsourceless.fps = 1\n'
            f'hanging.source = "rtsp://127.0.0.1:{mute.getsockname()[1]}/a"\nmissing.source = "b.mp4"\n'
            'all-1 = {source = "a.png", loop = true}\nall-2 = {source = "a.png", loop = true}'
        )
        subscribers = {name: daemon.subscriber(name) for name in ("all-1", "all-2")}
        with running("send", "--config", tmp_path / "textond.toml", text=True) as process:
            assert any("camera 'missing'" in line and "could not be read" in line for line in process.stdout)
            for name, results in subscribers.items():
                assert [results.receive(30).camera for _ in range(3)] == [name] * 3
