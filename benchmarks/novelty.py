"""Misses and false alarms of the score for unfamiliar frames.

    python benchmarks/novelty.py DATASET... [--video FILE...]

The score is calibrated on a data set's training split, or on ten frames of a video's first half, and
tried on the test split or the second half: as they are, and with simulated faults.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from reuse import read
from tables import heading, row

from textond.pipeline.frame import Frame
from textond.pipeline.novelty import novelty, statistics
from textond.trainer.datasets import load_dataset
from textond.trainer.learning.familiar import learn_familiar
from textond.trainer.learning.pictures import Picture

FAULTS = {
    "night": lambda bgr, rng: bgr * rng.uniform(0.04, 0.2) + rng.normal(4, 3, bgr.shape),
    "infrared": lambda bgr, rng: np.dstack([bgr @ (0.1, 0.4, 0.5)] * 3),
    "fog": lambda bgr, rng: 200 + (bgr - 200.0) * rng.uniform(0.15, 0.4),
    "covered lens": lambda bgr, rng: cv2.GaussianBlur(bgr, (0, 0), 25) * 0.2 + rng.uniform(0, 160, 3),
    "other aspect": lambda bgr, rng: cv2.resize(bgr, (bgr.shape[0] * 9 // 16, bgr.shape[0])),
}
HARMLESS = {
    "as taken": lambda bgr, rng: bgr,
    "exposure ±25%": lambda bgr, rng: bgr * rng.uniform(0.75, 1.25),
}


def measure(name, training, trial):
    familiar = learn_familiar([Picture(bgr, None) for bgr in training], 4)
    rng = np.random.default_rng(0)

    def flagged(change):
        frames = (Frame(np.clip(change(bgr, rng), 0, 255).astype(np.uint8), 4) for bgr in trial)
        return 100 * np.mean([novelty(statistics(frame), familiar) > 1 for frame in frames])

    alarms = [f"{flagged(change):.1f}%" for change in HARMLESS.values()]
    row(name, len(trial), *alarms, *(f"{100 - flagged(fault):.1f}%" for fault in FAULTS.values()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path, nargs="*")
    parser.add_argument("--video", type=Path, nargs="+", default=[])
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    heading(
        "Data",
        "Frames",
        *(f"False alarms: {name}" for name in HARMLESS),
        *(f"Missed: {name}" for name in FAULTS),
    )
    for path in arguments.datasets:
        splits = load_dataset(path).splits
        measure(
            path.name, *([sample.load()[0] for sample in splits[name]] for name in ("train", arguments.split))
        )
    for path in arguments.video:
        frames = list(read(path))
        half = len(frames) // 2
        measure(path.stem, frames[: half : -(-half // 10)], frames[half::3])


if __name__ == "__main__":
    main()
