"""Accuracy against the number of labelled pictures, on one CamVid drive.

    python benchmarks/labelled_images.py CAMVID_FOLDER

Trains on evenly spaced frames of the drive's training half and scores on its test half. Prints Markdown.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRAINER = Path(sys.executable).with_name("trainer")
DRIVE = "0001TP"  # the one drive that has frames in both the training and the test split


def copy_frames(camvid: Path, frames: list[Path], folder: Path) -> None:
    for frame in frames:
        mask = camvid / f"{frame.parent.name}annot/{frame.stem}.png"
        for file in (frame, mask):
            (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, folder / file.parent.name)
    shutil.copy(camvid / "classes.txt", folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--counts", type=int, nargs="+", help="default: 1 2 5 10 20 and all")
    arguments = parser.parse_args()
    train, test = (sorted((arguments.camvid / split).glob(f"{DRIVE}_*")) for split in ("train", "test"))

    print(
        "| Labelled pictures | Global | Class average | Mean IoU | `trainer export` |\n|---|---|---|---|---|"
    )
    for count in arguments.counts or [1, 2, 5, 10, 20, len(train)]:
        with tempfile.TemporaryDirectory() as scratch:
            data, model = Path(scratch, "data"), Path(scratch, "drive.model")
            chosen = [train[(2 * index + 1) * len(train) // (2 * count)] for index in range(count)]
            copy_frames(arguments.camvid, chosen + test, data)
            started = time.monotonic()
            subprocess.check_output([TRAINER, "export", data, "-o", model, "--preset", arguments.preset])
            seconds = time.monotonic() - started
            scores = json.loads(subprocess.check_output([TRAINER, "evaluate", model, data, "--json"]))
        figures = " | ".join(f"{scores[key]:.1f}" for key in ("global", "class_average", "miou"))
        print(f"| {count} | {figures} | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
