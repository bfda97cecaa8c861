"""The CPU time of a frame: with each model, through each socket, in each encoding. Also that of a start.

    python benchmarks/daemon_doors.py VIDEO MODEL [MORE_MODELS...]

VIDEO is from a fixed camera. The first table has a row for each model; the others use the first model.
Each figure is for the daemon and its one worker together, with frames sent one after another.
"""

import contextlib
import itertools
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import cv2
import imagezmq
import numpy as np
from daemon_common import cpu_seconds, megabytes, panning, workers
from tables import heading, row

from textond.client import Client, Sender, Subscriber
from textond.daemon.launch import LocalDaemon
from textond.pipeline import Segmenter
from textond.pipeline.media.video import Video

SIZES = [(64, 48), (640, 480), (1920, 1080), (3840, 2160)]
FRAMES, VIDEO_FRAMES = 30, 150


class Doors(contextlib.ExitStack):
    """A daemon, and each way from a picture to its labels."""

    def __init__(self, model, reuse):
        super().__init__()
        config = Path(self.enter_context(tempfile.TemporaryDirectory()), "textond.toml")
        config.write_text(f"workers = 1\n[live]\nreuse = {str(reuse).lower()}")
        flags = "--model", model, "--config", config, "--imagezmq", "tcp://127.0.0.1:0"
        self.daemon = daemon = self.enter_context(LocalDaemon(*flags)).wait_until_ready()
        self._results = self.enter_context(Subscriber(daemon.address("labels")))
        self._sender = self.enter_context(Sender("timed", daemon.address("frames")))
        self._hub = self.enter_context(imagezmq.ImageSender(daemon.address("imagezmq")))
        self.request = self.enter_context(Client(daemon.address("requests"))).segment
        time.sleep(1)  # for the subscription to arrive

    def live(self, picture):
        self._sender.send(picture)
        self._results.receive(60)

    def imagezmq(self, picture):
        self._hub.send_image("timed", picture)
        self._results.receive(60)

    def clock(self):
        return sum(map(cpu_seconds, [self.daemon.process.pid, *workers(self.daemon)]))


def cost(clock, door, pictures, *arguments, **keywords):
    count = max(FRAMES, len(pictures))
    door(pictures[-1], *arguments, **keywords)
    before = clock()
    for picture in itertools.islice(itertools.cycle(pictures), count):
        door(picture, *arguments, **keywords)
    return f"{1000 * (clock() - before) / count:.1f} ms"


def encode(bgr, encoding):
    if encoding in ("jpeg", "png"):
        return cv2.imencode(f".{encoding}", bgr)[1].tobytes()
    if encoding == "nv12":
        planar = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
        return np.vstack([planar[: len(bgr)], planar[len(bgr) :].reshape(2, -1).T.reshape(-1, bgr.shape[1])])
    conversions = {"rgb8": cv2.COLOR_BGR2RGB, "gray8": cv2.COLOR_BGR2GRAY, "yuyv": cv2.COLOR_BGR2YUV_YUY2}
    return cv2.cvtColor(bgr, conversions[encoding]) if encoding in conversions else bgr


def start_up(model, env=None):
    """From start to exit, so that the workers that only compile are counted."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with LocalDaemon("--model", model, "--workers", "2", env=env) as daemon:
        daemon.wait_until_ready()
    return f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.1f} s"


def each_model(video, models):
    with Video(video) as clip:
        fixed = [cv2.resize(frame, (640, 360)) for frame in itertools.islice(clip, VIDEO_FRAMES)]
    heading("Model", "Moving camera", "Fixed camera", "A worker's memory", "Start", "First start")
    for model in models:
        with Doors(model, reuse=True) as doors:
            costs = [cost(doors.clock, doors.live, frames) for frames in (panning(640, 360), fixed)]
            memory = f"{megabytes(*workers(doors.daemon), 'Rss'):.0f} MB"
        with tempfile.TemporaryDirectory() as cache:
            starts = start_up(model), start_up(model, os.environ | {"NUMBA_CACHE_DIR": cache})
        row(model.stem, *costs, memory, *starts)


def each_door(model):
    segmenter, sizes = Segmenter.load(model), [panning(*size, 10) for size in SIZES]
    segmenter.warm_up()
    heading("Way in", *(f"{width}x{height}" for width, height in SIZES))
    row("`segment()` in the library", *(cost(time.process_time, segmenter.segment, s) for s in sizes))
    with Doors(model, reuse=False) as doors:
        for title, door in {"Live frame": doors.live, "imagezmq": doors.imagezmq}.items():
            row(title, *(cost(doors.clock, door, frames) for frames in sizes))
        for encoding in ("bgr8", "rgb8", "gray8", "nv12", "yuyv", "jpeg", "png"):
            encoded = ([encode(frame, encoding) for frame in frames] for frames in sizes)
            row(f"Request, `{encoding}`", *(cost(doors.clock, doors.request, e, encoding) for e in encoded))
        for key, value in [("labels_encoding", "png"), ("labels_size", "working"), ("confidence", True)]:
            costs = (cost(doors.clock, doors.request, frames, **{key: value}) for frames in sizes)
            row(f"Request, `bgr8`, with `{key}` {str(value).lower()}", *costs)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    video, *models = map(Path, sys.argv[1:])
    each_model(video, models)
    each_door(models[0])
