"""The folder of each camera's doubtful frames."""

import os
from datetime import datetime

import cv2
import numpy as np
import pytest

from textond.daemon.cameras.file_names import camera_stem, time_taken
from textond.daemon.outputs.doubtful import Album, DoubtfulFrames
from textond.pipeline.media import capture_time as reading
from textond.pipeline.media.images import read_pixels

THREE = {"keep_doubtful": 3}


def grey(level):
    return np.full((48, 64, 3), level, np.uint8)


def levels_in(folder):
    return sorted(int(cv2.imread(str(path)).mean()) for path in folder.glob("2*.jpg"))


def test_a_daemon_keeps_unfamiliar_frames_only_where_asked(start, familiar, tmp_path, eventually):
    config = '[cameras."屋上"]\nkeep_doubtful = 5'
    daemon = start(config, env=os.environ | {"STATE_DIRECTORY": str(tmp_path / "state")})
    results, night, taken = daemon.subscriber(), familiar[0] // 30, datetime(2021, 2, 3, 4, 5, 6)
    for camera, picture in [("other", night), ("屋上", familiar[0]), ("屋上", night)]:
        daemon.sender(camera).send(picture, ts=taken.timestamp())
        results.receive(30)
    (kept,) = eventually(lambda: list((tmp_path / "state").rglob("*.jpg")))
    assert kept.parent == tmp_path / "state/doubtful/屋上"
    assert reading.capture_time(kept) == taken.isoformat()
    assert np.abs(cv2.imread(str(kept)) - night.astype(int)).mean() < 1
    assert kept.parents[1].stat().st_mode & 0o007 == 0


def test_the_set_is_bounded_varied_and_survives_restarts(labelled, tmp_path):
    (tmp_path / "mine.jpg").write_bytes(b"not the daemon's")
    for second, level in enumerate([100, 101, 100, 120, 140, 250, 110, 10, 251]):
        Album(tmp_path).consider(labelled(grey(level), config=THREE, taken=1.8e9 + second))
        assert len(levels_in(tmp_path)) == (1 if second < 3 else min(second - 1, 3))
    assert levels_in(tmp_path) == [10, 100, 250]
    assert (tmp_path / "mine.jpg").exists()


def test_an_earlier_models_frames_and_deleted_ones_make_room(labelled, tmp_path):
    album = Album(tmp_path)
    for second, (level, model) in enumerate([(10, "a"), (100, "a"), (250, "a"), (120, "b"), (140, "b")]):
        album.consider(labelled(grey(level), model=12 * model, config=THREE, taken=1.8e9 + second))
    assert levels_in(tmp_path) == [120, 140, 250]
    max(tmp_path.iterdir()).unlink()
    album.consider(labelled(grey(140), model=12 * "b", config=THREE, taken=1.9e9))
    assert levels_in(tmp_path) == [120, 140, 250]


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_deep_frames_keep_their_values(labelled, tmp_path, dtype):
    deep = np.random.default_rng(0).uniform(0, 65535, (48, 64, 3)).astype(dtype)
    Album(tmp_path).consider(labelled(deep, config=THREE))
    assert np.array_equal(read_pixels(*tmp_path.iterdir()), deep)


def test_too_many_folders_are_refused_in_the_log(labelled, tmp_path, monkeypatch, caplog, eventually):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path))
    (tmp_path / "doubtful/first").mkdir(parents=True)
    frames = DoubtfulFrames()
    frames.offer(labelled(grey(9), "second", config=THREE), most_cameras=1)
    eventually(lambda: "limits.cameras" in caplog.text)
    frames.close()
    assert [path.name for path in tmp_path.rglob("*")] == ["doubtful", "first"]


def test_any_camera_name_is_one_folder_of_its_own():
    names = ["..", ".", "a/b", "a_b", "a\\b", "../a", "é" * 127, "é" * 126, " ", "छत"]
    stems = [camera_stem(name) for name in names]
    assert (len(set(stems)), stems[-1]) == (len(names), "छत")
    assert all("/" not in stem and stem[0] != "." and len(stem.encode()) < 200 for stem in stems)


def test_a_timestamp_that_is_no_date_is_not_used():
    assert [time_taken(ts, 1.8e9) for ts in (1.7e9, 1234.5, 1.7e12, None)] == [1.7e9, 1.8e9, 1.8e9, 1.8e9]
