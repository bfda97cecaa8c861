"""How many 640x360 cameras at 10 frames a second this host carries, with one worker for each core.

python benchmarks/daemon_capacity.py VIDEO MODEL...

VIDEO is from a fixed camera. A load is carried if 99% of its frames are labelled, with a p99 under 100 ms.
The program that plays the cameras shares the cores with the daemon.
"""

import itertools
import sys
from pathlib import Path

import cv2
import numpy as np
from daemon_common import milliseconds, offer, panning, running
from tables import heading, row

from textond.pipeline.host.cores import usable_cores
from textond.pipeline.media.video import Video

FPS, SIZE, SECONDS = 10, (640, 360), 4


def most_cameras(daemon, frames):
    """Double the count until it is too many, then halve the gap to within a tenth."""
    carried, too_many, latency = 0, None, "-"
    while too_many is None or too_many - carried > max(1, carried / 10):
        cameras = max(8, 2 * carried) if too_many is None else (carried + too_many) // 2
        offer(daemon, frames, cameras, FPS, 0.3)  # each camera's first frame reuses nothing
        sent, ages = offer(daemon, frames, cameras, FPS, SECONDS)
        pooled = np.concatenate(list(ages.values()))
        if len(pooled) >= 0.99 * sent and np.percentile(pooled, 99) < 0.1:
            carried, latency = cameras, f"{milliseconds(pooled)[:-3]} / {milliseconds(pooled, 99)}"
        else:
            too_many = cameras
    return carried, latency


def main(video, *models):
    with Video(Path(video)) as clip:
        thinned = itertools.islice(clip, 0, None, max(1, round(clip.fps / FPS)))
        fixed = [cv2.resize(frame, SIZE) for frame in itertools.islice(thinned, 300)]
    heading("Model", "Moving cameras", "Median / p99", "Fixed cameras", "Median / p99")
    for model in models:
        with running(model, usable_cores()) as daemon:
            row(Path(model).stem, *most_cameras(daemon, panning(*SIZE)), *most_cameras(daemon, fixed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
