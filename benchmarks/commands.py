"""CPU time and memory of the commands that work through files, on usual inputs and on ten times as many.

    python benchmarks/commands.py MODEL DATASET VIDEO [--only REGEX]

MODEL was trained on DATASET, which has a test split. Times are from start to exit, for all of a command's
processes together, with a warm numba cache. Memory is the peak of the largest process. Prints Markdown.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from tables import heading, row

from textond.trainer.datasets import load_dataset

BIN = Path(sys.executable).parent
FEW_STUMPS = ["--preset=fast", "--set=stumps=64", "--set=pools=1"]  # so that reading and loading show


class Inputs:
    """Folders that are made, when first asked for, from a data set's pictures."""

    def __init__(self, dataset):
        self._data, self._random = load_dataset(dataset), np.random.default_rng(0)
        self._pairs = [sample.load()[:2] for sample in self._data.samples]
        self.archive, self.labelled = cache(self._archive), cache(self._labelled)

    def _archive(self, count, width, height):
        (folder := Path(f"{count}-{width}")).mkdir()
        files = [cv2.imencode(".jpg", cv2.resize(bgr, (width, height)))[1] for bgr, _ in self._pairs[::20]]
        for index in range(count):
            files[index % len(files)].tofile(folder / f"{index}.jpg")
        return folder

    def _labelled(self, count):
        """Random crops, so that few are copies of each other."""
        for part in ("images", "masks"):
            Path(f"labelled-{count}", part).mkdir(parents=True)
        (folder := Path(f"labelled-{count}")).joinpath("classes.txt").write_text(
            "\n".join(self._data.classes)
        )
        for index in range(count):
            bgr, labels = self._pairs[index % len(self._pairs)]
            top, left, bottom, right = self._random.integers(1, min(labels.shape) // 4, 4)
            cv2.imwrite(folder / f"images/{index}.jpg", bgr[top:-bottom, left:-right])
            cv2.imwrite(folder / f"masks/{index}.png", labels[top:-bottom, left:-right])
        return folder


def commands(model, dataset, video, inputs):
    """Each title, and its command. A word that is a function stands for the input that it makes."""
    segment = ["textond", "segment", "--model", model, "-o"]
    usual = partial(inputs.archive, 300, 640, 480)
    yield "`textond --help`", ["textond", "--help"]
    yield "`trainer --help`", ["trainer", "--help"]
    yield "`segment`, one JPEG of 640x480", [*segment, "one", partial(inputs.archive, 1, 640, 480)]
    for count, width, height in [(300, 640, 480), (100, 1920, 1080), (30, 3840, 2160)]:
        folder = partial(inputs.archive, count, width, height)
        yield f"`segment`, {count} JPEGs of {width}x{height}", [*segment, f"out-{width}", folder]
    yield "`segment --overlay`, 300 JPEGs of 640x480", [*segment, "tinted", usual, "--overlay"]
    for count in (1000, 10_000):
        command = [*segment, f"out-{count}", partial(inputs.archive, count, 64, 48)]
        yield f"`segment`, {count:,} JPEGs of 64x48", command
        yield f"`segment`, {count:,} JPEGs that are done already", command
    for flags in ("", " --reuse", " --every 10"):
        yield f"`segment{flags}`, the video", [*segment, f"video{flags}", video, *flags.split()]
    yield "`suggest`, the video", ["trainer", "suggest", model, video, "-o", "from-video"]
    yield "`suggest`, 300 JPEGs of 640x480", ["trainer", "suggest", model, usual, "-o", "from-pictures"]
    yield "`stages`", ["trainer", "stages", model, lambda: usual() / "0.jpg", "-o", "stages.png"]
    yield "`evaluate`, the test split", ["trainer", "evaluate", model, dataset]
    yield "`evaluate --report`", ["trainer", "evaluate", model, dataset, "--report"]
    for count in (500, 5000):
        folder = partial(inputs.labelled, count)
        yield f"`inspect`, {count:,} pictures", ["trainer", "inspect", folder, f"--sheet={count}.jpg"]
        export = ["trainer", "export", folder, "-o", f"{count}.model", *FEW_STUMPS]
        yield f"`export` of 64 stumps, {count:,} pictures", export


def measure(program, *words):
    arguments = [str(word() if callable(word) else word) for word in words]
    # Through GNU time, as a child of this process would start with this one's peak of memory.
    command = ["time", "-f", "%U %S %M", "-o", "usage", BIN / program, *arguments]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    user, system, kilobytes = map(float, Path("usage").read_text().split())
    return f"{user + system:.1f} s", f"{kilobytes * 1.024 / 1000:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "dataset", "video"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--only", default="", help="only the rows whose titles match")
    arguments = parser.parse_args()
    inputs = Inputs(arguments.dataset)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        measure("textond", "segment", "--model", arguments.model, "-o", "warm", inputs.archive(1, 640, 480))
        heading("Command", "CPU time", "Peak memory")
        for title, command in commands(arguments.model, arguments.dataset, arguments.video, inputs):
            if re.search(arguments.only, title):
                row(title, *measure(*command))


if __name__ == "__main__":
    main()
