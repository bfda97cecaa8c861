import pytest
from PIL import Image

from textond.pipeline.media.capture_time import capture_time


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("image-20270104123005.jpg", "2027-01-04T12:30:05"),
        ("cam1_2027-01-04_12-30.jpg", "2027-01-04T12:30:00"),
        ("PXL_20270104_123005123.jpg", "2027-01-04T12:30:05"),
        ("Shot 2027-01-04 at 12.30.05.png", "2027-01-04T12:30:05"),
        ("2027.01.04_9999.jpg", "2027-01-04"),
        ("20271304.jpg", ""),
        ("03-04-2027.jpg", ""),
        ("IMG_120270104.jpg", ""),
    ],
)
def test_a_date_in_the_name(tmp_path, name, time):
    Image.new("RGB", (8, 8)).save(tmp_path / name)
    assert capture_time(tmp_path / name) == time


@pytest.mark.parametrize(
    ("tags", "time"),
    [
        ({0x9003: "2026:12:31 23:59:58"}, "2026-12-31T23:59:58"),
        ({0x9003: "2026:12:31 23:59:58", 0x9011: "+01:00"}, "2026-12-31T23:59:58+01:00"),
        ({0x9003: "0000:00:00 00:00:00"}, "2020-02-02"),
    ],
)
def test_exif_comes_first_if_the_clock_was_set(tmp_path, tags, time):
    exif = Image.Exif()
    exif[0x8769] = tags
    Image.new("RGB", (8, 8)).save(tmp_path / "20200202.jpg", exif=exif)
    assert capture_time(tmp_path / "20200202.jpg") == time
