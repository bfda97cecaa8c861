"""What a stream saves, and what it costs in agreement, beside frame-by-frame work.

    python benchmarks/reuse.py MODEL VIDEO...

Frames are scaled to 320x180. The last row pans over a photograph, as a moving camera would.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
from peers import pin_to_one_core
from tables import heading, row

from textond.pipeline import Segmenter


def read(path):
    capture = cv2.VideoCapture(str(path))
    while (frame := capture.read()[1]) is not None:
        yield cv2.resize(frame, (320, 180), interpolation=cv2.INTER_AREA)


def panning(count=300):
    from sklearn.datasets import load_sample_image

    photograph = load_sample_image("china.jpg")[..., ::-1]
    for step in range(count):
        x, y = round(160 + 150 * np.sin(step / 25)), round(120 + 110 * np.cos(step / 25))
        yield np.ascontiguousarray(photograph[y : y + 180, x : x + 320])


def compare(name, segmenter, frames):
    ways, seconds, labels = (segmenter, segmenter.stream()), [0, 0], ([], [])
    for index, frame in enumerate(frames):
        for way in (index % 2, 1 - index % 2):
            started = time.perf_counter()
            result = ways[way].segment(frame)
            seconds[way] += time.perf_counter() - started
            labels[way].append(result.labels)
    fresh, reused = map(np.array, labels)
    flips = [f"{100 * np.mean(maps[1:] != maps[:-1]):.2f}%" for maps in (fresh, reused)]
    times = [f"{1000 * total / len(fresh):.2f}" for total in seconds]
    row(
        name,
        len(fresh),
        *times,
        f"{seconds[1] / seconds[0]:.2f}",
        f"{100 * np.mean(fresh == reused):.1f}%",
        *flips,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("videos", type=Path, nargs="+")
    arguments = parser.parse_args()
    pin_to_one_core()
    segmenter = Segmenter.load(arguments.model)
    segmenter.warm_up()
    heading(
        "Clip", "Frames", "Fresh, mean ms", "Stream", "Ratio", "Pixels agreeing", "Flips: fresh", "stream"
    )
    for video in arguments.videos:
        compare(video.stem, segmenter, list(read(video)))
    compare("moving camera", segmenter, list(panning()))


if __name__ == "__main__":
    main()
