"""Models with a teacher, through a real daemon."""

import signal
import time

import numpy as np

from textond.pipeline import Segmenter
from textond.pipeline.model import model_file
from textond.pipeline.rules.cadence import SLOW_INTERVAL


def test_only_requests_slow_cameras_and_first_frames_wait_for_the_teacher(start, best_model, familiar):
    best = Segmenter.load(best_model)
    best.warm_up()
    daemon = start("", "--model", best_model, workers=2)
    results, client = daemon.subscriber("fast"), daemon.client()
    slow_results, fast, slow = daemon.subscriber("slow"), daemon.sender("fast"), daemon.sender("slow")
    slow.send(familiar[0])
    slow_results.receive(30)

    seen, until = [], time.monotonic() + SLOW_INTERVAL
    while time.monotonic() < until:
        fast.send(familiar[len(seen) % 2])
        reply = client.segment(familiar[1])
        seen.append(results.receive(30))
        time.sleep(0.01)
    assert ["teacher" in result.timings for result in seen] == [True] + [False] * (len(seen) - 1)
    ages = [result.teacher_age for result in seen]
    assert np.any(np.diff(ages) < 0)  # a key frame was checked in the background
    assert daemon.metric("camera_teacher_age_seconds", camera="fast") > ages[-1]
    assert daemon.metric("teacher_seconds_count") > len(seen) + 2

    slow.send(familiar[1])
    for result in (reply, slow_results.receive(30)):
        assert result.teacher_age == 0
        assert np.array_equal(result.labels, best.segment(familiar[1]).labels)


def test_a_reload_amid_key_frames_loses_no_frame_and_no_worker(start, best_model, familiar, tmp_path):
    (model := tmp_path / "best.model").write_bytes(best_model.read_bytes())
    daemon = start("", "--model", model)
    results, sender, seen = daemon.subscriber(), daemon.sender("fast"), []
    model.write_bytes(model_file.seal(model_file.unseal(model.read_bytes()) | {"classes": ["a", "b", "c"]}))
    deadline = time.monotonic() + 120
    while sum(result.classes[0] == "a" for result in seen) < 5:
        assert time.monotonic() < deadline
        sender.send(familiar[len(seen) % 2])
        seen.append(results.receive(30))
        if len(seen) == 2:  # whose change has just started a key frame
            daemon.process.send_signal(signal.SIGHUP)
        time.sleep(0.02)
    assert daemon.settle("fast", len(seen))["published"] == len(seen)
    assert daemon.metric("worker_restarts_total") == 0
    assert sum("teacher" in result.timings for result in seen) <= 3  # for the start, the worker, the model
