import av
import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.pipeline.media import video as video_module
from textond.pipeline.media.video import Video, read_contents


def plainly_decoded(path):
    with av.open(f"file:{path}") as container:
        frames = container.decode(video=0)
        return [frame.to_ndarray(format="bgr24", interpolation="AREA") for frame in frames]


@pytest.mark.parametrize(
    ("name", "seekable"),
    [
        ("plain.mp4", True),
        ("12:00.mkv", True),
        ("copy.ts", True),
        ("joined.ts", True),
        ("late.ts", True),
        ("uneven.mp4", True),
        ("trimmed.mp4", True),
        ("open-gop.mp4", True),
        ("recorder.264", True),
        ("camera.mjpg", True),
        ("copy.avi", False),
        ("raw.h264", False),
    ],
)
def test_any_stretch_has_the_frames_of_a_reading_from_the_start(videos, name, seekable):
    expected = plainly_decoded(videos / name)
    whole, fault = read_contents(videos / name)
    assert (fault, whole.seekable) == (None, seekable)
    assert len(whole) == len(expected) > 250
    with Video(videos / name) as video:
        parts = [whole[201:210], whole[210:240:7], whole[:3], whole[-40:], whole[120:123], whole[5::110]]
        for stretch in [*parts, *whole[::2].cut(7), whole[::30], whole[29::30], whole[250:]]:
            found = {number: bgr for number, _, bgr in video.frames(stretch)}
            assert list(found) == list(stretch.numbers)
            np.testing.assert_array_equal(list(found.values()), [expected[number] for number in found])
        if name != "uneven.mp4":
            assert whole.places["seconds"] == pytest.approx(np.arange(len(whole)) / 25)
        np.testing.assert_array_equal(list(video), expected)


def test_only_the_packets_that_are_needed_are_decoded(videos, monkeypatch):
    keys = read_contents(videos / "plain.mp4")[0][::30]
    decode, fed = video_module.decode, []
    monkeypatch.setattr(video_module, "decode", lambda *both: fed.append(both[1]) or decode(*both))
    with Video(videos / "plain.mp4", threads=1, longest_side=48) as video:
        assert [bgr.shape for _, _, bgr in video.frames(keys)] == [(32, 48, 3)] * 14
    assert sum(packet is not None for packet in fed) <= 14 + 3  # the last frame waits in the decoder


@pytest.mark.parametrize("name", ["plain.mp4", "12:00.mkv", "copy.avi"])
def test_a_truncated_video_is_noticed(videos, tmp_path, name):
    data = (videos / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 2 // 3])
    assert "cut short" in read_contents(tmp_path / name)[1]


@pytest.mark.parametrize("options", [["a.mkv"], ["-movflags", "frag_keyframe+empty_moov", "a.mp4"]])
def test_sound_may_outlast_the_picture(ffmpeg, videos, tmp_path, options):
    path = tmp_path / options[-1]
    sound = ["-f", "lavfi", "-i", "sine=duration=18:sample_rate=8000"]
    ffmpeg("-i", videos / "plain.mp4", *sound, "-c:v", "copy", "-c:a", "aac", *options[:-1], path)
    whole, fault = read_contents(path)
    assert (len(whole), fault) == (400, None)


def test_a_phones_video_is_turned_upright(videos, tmp_path):
    data = bytearray((videos / "plain.mp4").read_bytes())
    matrix = data.index(b"tkhd") + 44
    data[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()  # clockwise
    (tmp_path / "turned.mp4").write_bytes(data)
    with Video(tmp_path / "turned.mp4") as turned, Video(videos / "plain.mp4") as plain:
        np.testing.assert_array_equal(next(iter(turned)), np.rot90(next(iter(plain)), -1))


def test_a_file_that_is_no_video(tmp_path):
    (tmp_path / "a.mp4").write_text("no")
    with pytest.raises(InputError, match=r"a\.mp4: not a readable video"):
        read_contents(tmp_path / "a.mp4")
