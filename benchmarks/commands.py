"""Wall time of the commands that work through files, start-up included.

    python benchmarks/commands.py MODEL DATASET VIDEO

MODEL was trained on DATASET, which has a test split. Prints Markdown.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

from textond.pipeline.media.video import Video, read_contents
from textond.trainer.datasets import load_dataset

BIN = Path(sys.executable).parent


def measure(title: str, program: str, *arguments: object) -> None:
    started = time.monotonic()
    subprocess.run([BIN / program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    print(f"| {title} | {time.monotonic() - started:.2f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "dataset", "video"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    arguments = parser.parse_args()
    model, dataset, video = arguments.model, arguments.dataset, arguments.video
    data = load_dataset(dataset)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        photographs = [sample.load()[0] for sample in data.splits["test"][:50]]
        folders = {"64x64": 1000, "640x480": 1000, "1920x1080": 200, "3840x2160": 50}
        for size, count in folders.items():
            Path(size).mkdir()
            shape = tuple(map(int, size.split("x")))
            files = [cv2.imencode(".jpg", cv2.resize(bgr, shape))[1] for bgr in photographs]
            for index in range(count):
                files[index % len(files)].tofile(f"{size}/{index}.jpg")
        segment = ("textond", "segment", "--model", model, "-o")
        subprocess.check_output(
            [BIN / "textond", *segment[1:], "warm", "640x480/0.jpg"]
        )  # fills numba's cache

        print("| Command | Time |\n|---|---|")
        measure("`textond --help`", "textond", "--help")
        measure("`trainer --help`", "trainer", "--help")
        measure("`segment`, one 640x480 JPEG", *segment, "one", "640x480/0.jpg")
        for size, count in folders.items():
            measure(f"`segment`, {count:,} JPEGs of {size}", *segment, f"out{size}", size)
        measure("`segment`, the 640x480 ones again: nothing to do", *segment, "out640x480", "640x480")
        measure(
            "`segment`, the 640x480 ones with `--workers 1`", *segment, "serial", "640x480", "--workers=1"
        )
        measure("`segment`, the 640x480 ones with `--overlay`", *segment, "tinted", "640x480", "--overlay")
        with Video(video) as frames:
            height, width = next(iter(frames)).shape[:2]
        clip = f"a video of {len(read_contents(video)[0]):,} frames of {width}x{height}"
        measure(f"`segment`, {clip}", *segment, "video", video)
        measure("`segment`, that video with `--reuse`", *segment, "reused", video, "--reuse")
        measure("`suggest`, that video", "trainer", "suggest", model, video, "-o", "from-video")
        measure("`suggest`, the 640x480 JPEGs", "trainer", "suggest", model, "640x480")
        measure(
            f"`evaluate`, {len(data.splits['test'])} test pictures", "trainer", "evaluate", model, dataset
        )
        measure("`evaluate --report`", "trainer", "evaluate", model, dataset, "--report")
        measure(
            f"`inspect`, {len(data.samples)} pictures", "trainer", "inspect", dataset, "--sheet=sheet.jpg"
        )


if __name__ == "__main__":
    main()
