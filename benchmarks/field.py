"""Real cameras with few labelled pictures: accuracy, the flag and the margins, beside two simple peers.

    python benchmarks/field.py FIELD_FOLDER MODELS_FOLDER [--split more] [--systems ...] [--tasks ...]

Each task is a folder with labelled/, test/ and perhaps more/, whose pictures are the footage. Trains the
models that MODELS_FOLDER lacks, and prints Markdown. Compare designs on `--split more`.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from peers import forest_labeller, probe_labeller
from presets import export
from strokes import simulated_strokes
from tables import heading, row

from textond.pipeline import Segmenter
from textond.pipeline.media.images import palette_png
from textond.trainer.datasets import load_dataset
from textond.trainer.evaluation.scores import GOOD_UP_TO, WRONG_ABOVE, Scores, confusion, share_error

PEERS = {"forest": forest_labeller, "probe": probe_labeller}
# A preset, then what else it is given: footage, the labels of more/, or only strokes.
SYSTEMS = [*PEERS, "default", "default+footage", "best+footage", "best+footage+strokes"]


class Record(NamedTuple):
    """Of one system on one task. All but `matrix` have a value for each picture."""

    matrix: np.ndarray
    errors: np.ndarray
    margins: np.ndarray
    believed: np.ndarray
    confidence: np.ndarray  # (256, 2): pixels, and right pixels, at each confidence


def write_strokes(labelled, folder):
    dataset = load_dataset(labelled)
    for part in ("images", "masks"):
        (folder / part).mkdir()
    shutil.copy(labelled / "classes.txt", folder)
    for number, sample in enumerate(dataset.samples):
        bgr, labels = sample.load()
        cv2.imwrite(folder / f"images/{number}.png", bgr)
        strokes = simulated_strokes(labels, 0.02, np.random.default_rng(number))
        (folder / f"masks/{number}.png").write_bytes(palette_png(strokes, dataset.colours))
    return folder


def trained(system, task, models):
    preset, *given = system.split("+")
    if not (task / "more").is_dir() and "footage" in given:
        given.remove("footage")
    model = models / f"{task.name}-{'+'.join([preset, *given])}.model"
    if not model.with_suffix(".json").exists():
        more = ["--footage", task / "more/images"] * ("footage" in given) + [task / "more"] * (
            "more" in given
        )
        with tempfile.TemporaryDirectory() as folder:
            data = write_strokes(task / "labelled", Path(folder)) if "strokes" in given else task / "labelled"
            export(data, preset, model, *more)
    return model


def measure(labeller, samples, classes):
    matrices, margins, believed, counts = [], [], [], np.zeros((256, 2))
    for sample in samples:
        bgr, truth = sample.load()
        if isinstance(labeller, Segmenter):
            result = labeller.segment(bgr, confidence=True)
            labels, known = result.labels, truth != 255
            margins.append(100 * result.margin)
            believed.append(not result.unfamiliar)
            for column, where in enumerate((known, known & (labels == truth))):
                counts[:, column] += np.bincount(result.confidence[where], minlength=256)
        else:
            labels = labeller(bgr).astype(np.uint8)
        matrices.append(
            confusion(truth, np.minimum(labels, classes), classes + 1)
        )  # no label counts as wrong
    errors = np.array([share_error(matrix) for matrix in matrices])
    return Record(sum(matrices), errors, np.array(margins), np.array(believed), counts)


def percent(hits):
    return f"{hits.sum()} of {hits.size} ({hits.mean():.0%})" if hits.size else "none"


def print_trust(records):
    heading(
        "System",
        "Tasks",
        "Wrong among believed",
        "Good withheld",
        "Believed within their margin",
        "Their mean margin",
        "Pixels right at 99% confidence",
    )
    for system, by_task in records.items():
        others = [name for name in by_task if name != "allsky"]
        for names in [*([name] for name in by_task), *[others] * (len(others) > 1)] * (system not in PEERS):
            errors, margins, believed = (
                np.concatenate([by_task[name][field] for name in names]) for field in (1, 2, 3)
            )
            sure, right = sum(by_task[name].confidence[252:].sum(axis=0) for name in names)
            row(
                f"`{system}`",
                names[0] if len(names) == 1 else "all but allsky",
                percent(errors[believed] > WRONG_ABOVE),
                percent(~believed[errors <= GOOD_UP_TO]),
                percent((errors <= margins)[believed]),
                f"{margins[believed].mean():.1f}" if believed.any() else "",
                f"{right / sure:.1%}" if sure else "none so sure",
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("field", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--systems", nargs="+", default=SYSTEMS)
    parser.add_argument("--tasks", nargs="+")
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    names = arguments.tasks or sorted(
        path.parent.name for path in arguments.field.glob(f"*/{arguments.split}")
    )
    records, costs = {}, {}
    heading("mIoU / share error / pixels right", *names, "Mean")
    for system in arguments.systems:
        records[system] = {}
        for task in (arguments.field / name for name in names):
            if system in PEERS:
                labeller = PEERS[system](load_dataset(task / "labelled").samples)
            else:
                labeller = Segmenter.load(model := trained(system, task, arguments.models))
                cost = json.loads(model.with_suffix(".json").read_text())
                sizes = f"{cost['megabytes'] / 1024:.1f} GB, {model.stat().st_size / 1e6:.1f} MB"
                costs.setdefault(system, []).append(f"{cost['cpu']:.0f} s, {sizes}")
            scored = load_dataset(task / arguments.split, scoring="test")
            records[system][task.name] = measure(labeller, scored.samples, len(scored.classes))
        figures = [
            (Scores(each.matrix).miou, each.errors.mean(), Scores(each.matrix).global_accuracy)
            for each in records[system].values()
        ]
        row(
            f"`{system}`",
            *(" / ".join(f"{x:.1f}" for x in each) for each in [*figures, np.mean(figures, axis=0)]),
        )
    print_trust(records)
    heading("Training CPU time, its memory, the file", *names)
    for system, cells in costs.items():
        row(f"`{system}`", *cells)


if __name__ == "__main__":
    main()
