"""Models with a teacher, through a real daemon."""

import time

import numpy as np

from textond.pipeline import Segmenter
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
