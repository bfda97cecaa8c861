"""Trains the default preset on made-up tiles of 2 and of 150 classes.

python benchmarks/class_counts.py FOLDER

A class is a colour with some amount of grain. Writes FOLDER/2-classes.model and FOLDER/150-classes.model.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from presets import export
from tables import heading, row

from textond.pipeline import Segmenter


def tiles(classes, count):
    rng = np.random.default_rng(0)
    colours, grain = rng.integers(20, 235, (classes, 3)), rng.uniform(2, 25, (classes, 1))
    for _ in range(count):
        labels = rng.integers(classes, size=(4, 5), dtype=np.uint8).repeat(60, axis=0).repeat(64, axis=1)
        picture = colours[labels] + grain[labels] * rng.normal(size=(240, 320, 1))
        yield picture.clip(0, 255).astype(np.uint8), labels


def main(folder):
    heading("Classes", "Training", "File", "Pixels right")
    for classes in (2, 150):
        pairs, model = list(tiles(classes, 70)), folder / f"{classes}-classes.model"
        with tempfile.TemporaryDirectory() as dataset:
            Path(dataset, "classes.txt").write_text("".join(f"class {n}\n" for n in range(classes)))
            for part, name in enumerate(("images", "masks")):
                Path(dataset, name).mkdir()
                for number, pair in enumerate(pairs[:60]):
                    cv2.imwrite(Path(dataset, name, f"{number}.png"), pair[part])
            seconds = export(dataset, "default", model)["seconds"]
        segmenter = Segmenter.load(model)
        right = np.mean([segmenter.segment(picture).labels == labels for picture, labels in pairs[60:]])
        row(classes, f"{seconds:.0f} s", f"{model.stat().st_size / 1e6:.2f} MB", f"{right:.0%}")


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
