import shutil
import subprocess

import numpy as np
import pytest

from textond.pipeline.errors import InputError
from textond.pipeline.media.video import Video, read_contents

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg to make the videos")


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *arguments], check=True)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    plain = folder / "plain.mp4"
    source = ["-f", "lavfi", "-i", "testsrc=size=96x64:rate=25:duration=16"]
    ffmpeg(*source, "-g", "30", "-bf", "3", "-pix_fmt", "yuv420p", "-movflags", "faststart", plain)
    for name in ("12:00.mkv", "copy.ts", "copy.avi", "raw.h264"):
        ffmpeg("-i", plain, "-c", "copy", folder / name)
    ffmpeg("-ss", "1.5", "-i", plain, "-c", "copy", folder / "trimmed.mp4")
    ffmpeg("-i", plain, "-vf", "select='gt(n,150)+not(mod(n,9))'", "-vsync", "vfr", folder / "uneven.mp4")
    return folder


@pytest.mark.parametrize(
    ("name", "seekable"),
    [
        ("plain.mp4", True),
        ("12:00.mkv", True),
        ("copy.ts", True),
        ("uneven.mp4", True),
        ("copy.avi", False),
        ("raw.h264", False),
        ("trimmed.mp4", False),
    ],
)
def test_any_stretch_has_the_frames_of_a_reading_from_the_start(videos, name, seekable):
    with Video(videos / name) as video:
        expected = list(video)
    whole, fault = read_contents(videos / name)
    assert fault is None
    assert len(whole) >= len(expected) > 250
    assert whole.seekable == seekable
    with Video(videos / name) as video:
        for stretch in (
            whole[201:210],
            whole[210:240:7],
            whole[:3],
            whole[120:123],
            whole[5:250:110],
            whole[250:],
        ):
            found = {number: bgr for number, _, bgr in video.frames(stretch)}
            assert list(found) == [number for number in stretch.numbers if number < len(expected)]
            np.testing.assert_array_equal(list(found.values()), [expected[number] for number in found])
        if name != "uneven.mp4":
            assert next(video.frames(whole[50:]))[1] == 2


@pytest.mark.parametrize("name", ["plain.mp4", "12:00.mkv"])
def test_a_truncated_video_is_noticed(videos, tmp_path, name):
    data = (videos / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 2 // 3])
    assert "cut short" in read_contents(tmp_path / name)[1]


def test_a_file_that_is_no_video(tmp_path):
    (tmp_path / "a.mp4").write_text("no")
    with pytest.raises(InputError, match=r"a\.mp4: not a readable video"):
        read_contents(tmp_path / "a.mp4")
