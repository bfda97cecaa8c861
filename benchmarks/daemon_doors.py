"""Round trips through each socket, in each encoding and for odd frames, with one worker and reuse off.

python benchmarks/daemon_doors.py MODEL [MORE_MODELS...]

The first table has a row for each model; the others use the first.
"""

import contextlib
import sys
import time
from pathlib import Path

import cv2
import imagezmq
import numpy as np
from daemon_common import NO_REUSE, milliseconds, panning, running
from tables import heading, row

from textond.client import Client, Sender, Subscriber
from textond.pipeline import Segmenter
from textond.pipeline.sources.pace import Pace


@contextlib.contextmanager
def doors(model):
    """Each way from a picture to its labels."""
    segmenter = Segmenter.load(model)
    segmenter.warm_up()
    with (
        running(model, 1, NO_REUSE, "--imagezmq", "tcp://127.0.0.1:0") as daemon,
        Subscriber(daemon.address("labels")) as results,
        Client(daemon.address("requests")) as client,
        Sender("timed", daemon.address("frames")) as sender,
        imagezmq.ImageSender(daemon.address("imagezmq")) as hub,
    ):
        time.sleep(0.3)
        yield {
            "`segment()`": lambda picture: segmenter.segment(picture).labels,
            "Request": lambda picture, *encoding, **more: client.segment(picture, *encoding, **more).labels,
            "Live": lambda picture: sender.send(picture) and results.receive(30).labels,
            "imagezmq": lambda picture: hub.send_image("timed", picture) and results.receive(30).labels,
        }


def times(door, pictures, count, *arguments, fps=None, **keywords):
    pace, found = Pace(fps), []
    for number in range(count):
        pace.wait()
        started = time.perf_counter()
        door(pictures[number % len(pictures)], *arguments, **keywords)
        found.append(time.perf_counter() - started)
    return found


def encode(bgr, encoding):
    if encoding in ("jpeg", "png"):
        return cv2.imencode(f".{encoding}", bgr)[1].tobytes()
    if encoding == "nv12":
        planar = cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420)
        return np.vstack([planar[: len(bgr)], planar[len(bgr) :].reshape(2, -1).T.reshape(-1, bgr.shape[1])])
    conversions = {"rgb8": cv2.COLOR_BGR2RGB, "gray8": cv2.COLOR_BGR2GRAY, "yuyv": cv2.COLOR_BGR2YUV_YUY2}
    return cv2.cvtColor(bgr, conversions[encoding]) if encoding in conversions else bgr


def at_video_rate(models):
    frames = panning(640, 480)
    for model in models:
        with doors(model) as ways:
            if model == models[0]:
                heading("640x480 at 30 frames a second: median / p99", *ways)
            # In turns, so that each way meets the same noise.
            found = np.hstack([[times(door, frames, 30, fps=30) for door in ways.values()] for _ in range(8)])
            row(
                Path(model).stem, *(f"{milliseconds(each)[:-3]} / {milliseconds(each, 99)}" for each in found)
            )


def encodings(request):
    sizes = [panning(640, 480, 10), panning(1920, 1080, 10)]
    heading("Encoding of a request: median", "640x480", "1920x1080")
    for encoding in ("bgr8", "rgb8", "gray8", "nv12", "yuyv", "jpeg", "png"):
        encoded = [[encode(frame, encoding) for frame in frames] for frames in sizes]
        row(f"`{encoding}`", *(milliseconds(times(request, each, 40, encoding)) for each in encoded))
    for key, value in [("labels_encoding", "png"), ("labels_size", "working"), ("confidence", True)]:
        found = [times(request, frames, 40, **{key: value}) for frames in sizes]
        row(f"`bgr8` with `{key}` {str(value).lower()}", *map(milliseconds, found))


def odd_frames(ways):
    frames = {f"{w}x{h}": panning(w, h, 5) for w, h in [(64, 48), (480, 640), (1920, 1080), (3840, 2160)]}
    frames["640x480, flat"] = [np.full((480, 640, 3), 128, np.uint8)]
    frames["640x480, noise"] = list(np.random.default_rng(0).integers(0, 256, (5, 480, 640, 3), np.uint8))
    heading("Frame: median", *ways)
    for name, pictures in frames.items():
        row(name, *(milliseconds(times(door, pictures, 30)) for door in ways.values()))


def main(models):
    at_video_rate(models)
    with doors(models[0]) as ways:
        encodings(ways["Request"])
        odd_frames(ways)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
