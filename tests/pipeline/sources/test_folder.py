"""A folder that a camera uploads to. Pictures are told apart by their width."""

import os
import time

import cv2
import pytest

from textond.pipeline.sources.folder import FolderWatch


@pytest.fixture
def upload(tmp_path, frame):
    def upload(name, width, age=0):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(tmp_path / name, frame[:, :width])
        os.utime(tmp_path / name, (time.time() - age,) * 2)

    return upload


def width(watch):
    return None if (picture := watch.newest()) is None else picture.shape[1]


def test_a_picture_that_is_rewritten_between_every_two_looks_is_sent_each_time(upload, tmp_path):
    upload("yesterday.png", 10, age=86_400)
    watch = FolderWatch(tmp_path, max_age=30)
    assert width(watch) is None
    for name, wide, age in [("latest.jpg", 20, 0), ("latest.jpg", 30, 0), ("slow-clock.png", 40, 3600)]:
        upload(name, wide, age)
        assert width(watch) == wide
    assert width(watch) is None


def test_old_pictures_that_are_moved_are_not_new(upload, tmp_path):
    upload("old.jpg", 10, age=7 * 86_400)
    watch = FolderWatch(tmp_path, max_age=30)
    (tmp_path / "done").mkdir()
    (tmp_path / "old.jpg").rename(tmp_path / "done/old.jpg")
    assert width(watch) is None
    upload("new.jpg", 20)
    assert width(watch) == 20
    (tmp_path / "new.jpg").rename(tmp_path / "done/new.jpg")
    upload("done/restored.jpg", 30, age=86_400)
    assert width(watch) is None


def test_thumbnails_and_half_written_pictures_are_not_sent(upload, tmp_path):
    watch = FolderWatch(tmp_path, max_age=30)
    upload("a.jpg", 100, age=1)
    upload("thumbnails/a.jpg", 10)
    upload("b.jpg", 120)
    whole = (tmp_path / "b.jpg").read_bytes()
    (tmp_path / "b.jpg").write_bytes(whole[: len(whole) // 2])
    assert [width(watch) for _ in range(3)] == [100, None, None]
    (tmp_path / "b.jpg").write_bytes(whole)
    assert width(watch) == 120
