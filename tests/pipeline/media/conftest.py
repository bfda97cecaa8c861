"""One short video, as many kinds of recorder would save it."""

import subprocess

import pytest


@pytest.fixture(scope="session")
def ffmpeg(program):
    path = program("ffmpeg")
    return lambda *arguments: subprocess.run([path, "-v", "error", *arguments], check=True)


@pytest.fixture(scope="session")
def videos(ffmpeg, tmp_path_factory):
    """A folder of videos, most of 400 frames in 16 seconds, with a key frame every 30."""
    folder = tmp_path_factory.mktemp("videos")
    plain = folder / "plain.mp4"
    source = ["-f", "lavfi", "-i", "testsrc=size=96x64:rate=25:duration=16"]
    h264 = ["-c:v", "libx264", "-g", "30", "-sc_threshold", "0", "-pix_fmt", "yuv420p"]
    ffmpeg(*source, *h264, "-bf", "3", "-movflags", "faststart", plain)
    outputs = [["-c", "copy", folder / name] for name in ("12:00.mkv", "copy.ts", "copy.avi", "raw.h264")]
    outputs += [
        ["-vf", "select='gt(n,150)+not(mod(n,9))'", "-vsync", "vfr", folder / "uneven.mp4"],
        [*h264, "-bf", "0", "-f", "h264", folder / "recorder.264"],
        [*h264, "-x264-params", "open-gop=1:b-adapt=0", folder / "open-gop.mp4"],
        [*h264, "-vf", "negate", folder / "negative.ts"],
        ["-f", "mjpeg", folder / "camera.mjpg"],
    ]
    ffmpeg("-i", plain, *(argument for output in outputs for argument in output))
    ffmpeg("-ss", "1.5", "-i", plain, "-c", "copy", folder / "trimmed.mp4")
    first, second = ((folder / name).read_bytes() for name in ("copy.ts", "negative.ts"))
    (folder / "joined.ts").write_bytes(first + second)
    (folder / "late.ts").write_bytes(first[188 * 20 :])
    return folder
