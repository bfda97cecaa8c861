import numpy as np
import pytest
from PIL import Image

from textond.pipeline.errors import InputError
from textond.pipeline.media import footage
from textond.pipeline.media.footage import Moment, list_moments
from textond.pipeline.media.video import Video


def frame_numbers(moments):
    with Video(moments[0].path) as video:
        numbers = {bgr.tobytes(): number for number, bgr in enumerate(video)}
    return np.array([numbers[moment.read().tobytes()] for moment in moments]), max(numbers.values()) + 1


@pytest.mark.parametrize("name", ["plain.mp4", "12:00.mkv", "open-gop.mp4", "joined.ts", "raw.h264"])
def test_a_moment_is_the_frame_shown_at_its_time(videos, name):
    moments = list_moments([videos / name], 20)
    numbers, length = frame_numbers(moments)
    assert numbers.tolist() == [int(moment.seconds * 25 + 1e-6) for moment in moments]
    assert (numbers * 20 // length).tolist() == list(range(20))


@pytest.mark.parametrize("name", ["joined.ts", "recorder.264", "camera.mjpg", "copy.avi"])
def test_a_large_video_is_sampled_without_reading_it_through(videos, name, monkeypatch):
    monkeypatch.setattr(footage, "_SMALL_FILE_BYTES", 0)
    monkeypatch.delattr(footage, "read_contents")
    numbers, length = frame_numbers(list_moments([videos / name], 5))
    assert numbers / length == pytest.approx([0.1, 0.3, 0.5, 0.7, 0.9], abs=0.11)


def test_sparse_moments_are_key_frames_and_dense_ones_do_not_repeat(videos):
    assert (frame_numbers(list_moments([videos / "plain.mp4"], 5))[0] % 30 == 0).all()
    assert len(list_moments([videos / "plain.mp4"], 1000)) == 400
    assert Moment(videos / "plain.mp4", 99).read(48).shape == (32, 48, 3)


def test_pictures_and_videos_share_the_count_and_bad_files_are_reported(videos, tmp_path):
    for number in range(32):
        Image.new("RGB", (400, 300)).save(tmp_path / f"{number}.jpg")
    (tmp_path / "bad.mp4").touch()
    errors = []
    moments = list_moments([tmp_path, videos / "plain.mp4"], 6, errors.append)
    assert [moment.path.stem for moment in moments] == ["4", "12", "20", "28", "plain", "plain"]
    assert moments[0].read(90).shape == (68, 90, 3)
    assert errors == [f"{tmp_path / 'bad.mp4'}: not a readable video"]
    assert len(list_moments([tmp_path], 100, errors.append)) == 32
    with pytest.raises(InputError, match=r"bad\.mp4"):
        list_moments([tmp_path], 6)


@pytest.mark.parametrize("name", ["copy.ts", "plain.mp4", "recorder.264"])
def test_many_clips_are_listed_by_their_headers(videos, tmp_path, name, monkeypatch):
    for number in range(50):
        (tmp_path / f"{number}-{name}").symlink_to(videos / name)
    with monkeypatch.context() as patch:
        patch.delattr(footage, "read_contents")
        moments = list_moments([tmp_path], 25)
    assert [moment.path.name for moment in moments] == [f"{number}-{name}" for number in range(1, 50, 2)]
    assert frame_numbers(moments[:1])[0] == pytest.approx([200], abs=30)
