import numpy as np

from textond.daemon.cameras.latest import LatestFrames

PICTURE = np.zeros((10, 10, 3), np.uint8)


def test_fast_cameras_do_not_push_out_slow_stopped_or_watched_ones(labelled):
    latest = LatestFrames(most_bytes=4 * PICTURE.size)

    def send(cameras, time):
        for camera in cameras:
            latest.keep(labelled(PICTURE, camera, time=time, has_successor_soon=camera != "slow"))

    send(["stopped"], 0)
    send(["slow", *"abcdef"], 10)
    assert latest.get("a", 10) is None
    send("abcdef", 11)
    kept = {camera for camera in ["stopped", "slow", *"abcdef"] if latest.get(camera, 11)}
    assert (kept > {"stopped", "slow", "a"}, len(kept)) == (True, 4)
