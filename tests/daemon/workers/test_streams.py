from types import SimpleNamespace

from textond.daemon.workers.streams import Streams
from textond.pipeline import Segmenter


def test_guided_streams_are_kept_however_many_until_a_long_pause_or_another_model(best_model, segmenter):
    best, time = Segmenter.load(best_model), SimpleNamespace(now=0)
    streams, cameras = Streams(lambda: time.now), [str(number) for number in range(100)]
    first = [streams.get(camera, 0, best) for camera in cameras]
    time.now = 9
    assert [streams.get(camera, 0, best) for camera in cameras] == first
    assert streams.get("0", 0, segmenter) is not first[0]
    time.now = 20
    assert streams.get("1", 0, best) is not first[1]


def test_a_frame_after_dropped_ones_does_not_wait_for_the_teacher(best_model, familiar):
    best, time = Segmenter.load(best_model), SimpleNamespace(now=0)
    streams = Streams(lambda: time.now)
    assert "teacher" in streams.get("yard", 0, best).segment(familiar[0]).timings
    time.now = 3
    assert "teacher" not in streams.get("yard", 0, best).segment(familiar[0]).timings
