"""Check that a data set's test images get the same labels from a running daemon as from Segmenter.segment.

python benchmarks/daemon_labels.py MODEL DATASET
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from daemon_common import running
from tables import heading, row

from textond.client import Client, Sender, Subscriber
from textond.pipeline import Segmenter
from textond.trainer.datasets import load_dataset


def main(model, dataset):
    segmenter, samples, same = Segmenter.load(model), load_dataset(Path(dataset)).splits["test"], Counter()
    with (
        running(
            model, 2, f"[limits]\ncameras = {len(samples) + 1}\n[cameras.exact]\nreuse = false"
        ) as daemon,
        Subscriber(daemon.address("labels")) as results,
        Client(daemon.address("requests")) as client,
        Sender("exact", daemon.address("frames")) as sender,
    ):
        for number, sample in enumerate(samples):
            bgr = sample.load()[0]
            expected = segmenter.segment(bgr).labels
            same["Requests"] += np.array_equal(client.segment(bgr).labels, expected)
            for way, camera in [("Live, reuse off", "exact"), ("Live, one camera each", str(number))]:
                sender.camera = camera
                sender.send(bgr)
                same[way] += np.array_equal(results.receive(30).labels, expected)
    heading("Way in", "Images with identical labels")
    for way, count in same.items():
        row(way, f"{count} of {len(samples)}")
    return any(count != len(samples) for count in same.values())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 3 else __doc__)
