"""Videos are played by their own times, and thinned with little decoding."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from textond.pipeline.media.ffmpeg import Converter
from textond.pipeline.media.video import Video
from textond.pipeline.sources import files, thinning


def encode(path, times, keys):
    """An H.264 video with frames at those 25ths of a second. Each frame's grey is its number."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"sc_threshold": "0", "forced-idr": "1", "qp": "1"})
        stream.codec_context.width = stream.codec_context.height = 32
        for number, tick in enumerate(times):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), number, np.uint8), "bgr24")
            frame.pts, frame.time_base, frame.pict_type = tick, Fraction(1, 25), int(number in keys)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def sent(path, fps):
    """The times of the frames that are sent, after checking that each is the frame of its time."""
    frames = list(files.timed_frames(path, fps))[:-1]
    with Video(path) as video:
        expected = list(video)
    np.testing.assert_array_equal(
        [Converter()(frame) for _, frame in frames], [expected[round(25 * t)] for t, _ in frames]
    )
    return [seconds for seconds, _ in frames]


def test_only_key_frames_are_decoded_where_they_come_often_enough(tmp_path, monkeypatch):
    decode, fed = thinning.decode, []
    monkeypatch.setattr(thinning, "decode", lambda *both: fed.append(both[1]) or decode(*both))
    path = encode(tmp_path / "a.mp4", range(200), range(0, 200, 25))
    assert sent(path, 1) == pytest.approx(range(8), abs=0.11)
    assert sum(packet is not None for packet in fed) == 8
    assert len(sent(path, 5)) in (40, 41)
    assert len(sent(path, None)) == 200


def test_the_rate_holds_when_key_frames_stop_coming(tmp_path):
    times = sent(encode(tmp_path / "a.mp4", range(200), [0, 25, 50]), 1)
    assert len(times) in (8, 9)
    assert max(np.diff(times)) < 1.7


def test_a_video_of_varying_rate_is_played_by_its_own_times(tmp_path, monkeypatch):
    ticks = [0, 25, 50, 75, *range(100, 110)]
    path, clock = encode(tmp_path / "a.mkv", ticks, [0]), [0.0]
    fake = SimpleNamespace(
        monotonic=lambda: clock[-1], sleep=lambda seconds: clock.append(clock[-1] + seconds)
    )
    monkeypatch.setattr(files, "time", fake)
    shown = [clock[-1] for _ in files.recorded_frames([path], None, set(), loop=False)]
    assert shown == pytest.approx(np.array(ticks) / 25)
