"""Each preset beside its peers: accuracy, time, memory, poor frames, stages, ablation, solvers and scaling.

    python benchmarks/presets.py DATASET CNN.onnx MODELS_FOLDER [--presets ...] [--seed N] [--plot FILE.png]

Trains the models that the folder lacks, then measures on the test split. Prints Markdown.
The tuned CNN needs `pip install --no-deps openvino`, which leaves its telemetry package out.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from peers import cnn_labellers, figures, forest_labeller, pin_to_one_core, race
from solvers import compare_solvers
from tables import heading, row

from textond.pipeline import Segmenter
from textond.pipeline.stopwatch import Stopwatch
from textond.trainer.datasets import load_dataset
from textond.trainer.evaluation.stages import stages_of
from textond.trainer.learning.options import PRESETS

TRAINER = Path(sys.executable).with_name("trainer")
PARTS = ["harm", "stages", "ablation", "solvers", "scaling", "forest"]
_SERVE = """
import re, sys, pathlib
from textond.pipeline import Segmenter
Segmenter.load(sys.argv[1]).warm_up()
print(int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) // 1024)
"""


def export(dataset, preset, model, *arguments):
    """Train, and keep the seconds, CPU time and peak memory that it took beside the model."""
    started = time.monotonic()
    child = subprocess.Popen(
        [TRAINER, "export", dataset, *arguments, "-o", model, "--preset", preset], stdout=sys.stderr
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"training {preset} failed")
    cost = {"seconds": time.monotonic() - started, "cpu": usage.ru_utime + usage.ru_stime}
    cost["megabytes"] = usage.ru_maxrss / 1024
    model.with_suffix(".json").write_text(json.dumps(cost))
    return cost


def labeller(segmenter):
    return lambda bgr: segmenter.segment(bgr).labels


def print_comparison(results, models):
    heading(
        "System",
        "Global",
        "Class average",
        "mIoU",
        "ms",
        "× CNN",
        "× tuned CNN",
        "Training CPU",
        "File",
        "Memory",
    )
    for name, (scores, seconds, ratios) in results.items():
        costs = ["", "", ""]
        if model := models.get(name):
            training = json.loads(model.with_suffix(".json").read_text())
            memory = subprocess.check_output([sys.executable, "-c", _SERVE, model], text=True).strip()
            costs = [
                f"{training['cpu']:.0f} s, {training['megabytes'] / 1024:.1f} GB",
                f"{model.stat().st_size / 1e6:.2f} MB",
                f"{memory} MB",
            ]
        title = f"`{name}`" if model else name
        row(title, *figures(scores), f"{1000 * seconds:.2f}", *(f"{ratio:.2f}" for ratio in ratios), *costs)


def print_harm(labellers, pairs, classes):
    """Global accuracy on frames that are worse than the training pictures."""
    rng = np.random.default_rng(0)

    def halved(bgr):
        return cv2.resize(
            cv2.resize(bgr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), bgr.shape[1::-1]
        )

    harms = {
        "As taken": lambda bgr: bgr,
        "Half the resolution": halved,
        "WebP, quality 25": lambda bgr: cv2.imdecode(
            cv2.imencode(".webp", bgr, [cv2.IMWRITE_WEBP_QUALITY, 25])[1], 1
        ),
        "Noise of σ 5": lambda bgr: (bgr + rng.normal(0, 5, bgr.shape)).clip(0, 255).astype(np.uint8),
    }
    results = [
        race(labellers, [(harm(bgr), truth) for bgr, truth in pairs], classes) for harm in harms.values()
    ]
    heading("Global accuracy", *harms)
    for name in labellers:
        row(name, *(f"{result[name][0].global_accuracy:.1f}" for result in results))


def print_stages(segmenters, pairs):
    timings = {name: [one.segment(bgr).timings for bgr, _ in pairs] for name, one in segmenters.items()}
    heading("Stage, mean ms", *(f"`{name}`" for name in timings))
    for stage in dict.fromkeys(stage for frames in timings.values() for frame in frames for stage in frame):
        means = [1000 * np.mean([frame.get(stage, 0) for frame in frames]) for frames in timings.values()]
        row(stage, *(f"{mean:.2f}" if mean else "" for mean in means))


def print_ablation(segmenters, pairs, classes):
    """Adds the terms one by one, as the papers do."""
    heading("Preset", "Terms", "Global", "Class average", "mIoU", "ms")
    for name, whole in segmenters.items():
        steps = stages_of(whole)
        unaries = next(iter(steps.values()))
        if len(terms := unaries.switches) > 1:
            steps = {f"{term} alone": unaries.without(*set(terms) - {term}) for term in terms} | steps
        results = race({step: labeller(one) for step, one in steps.items()}, pairs, classes)
        for step, (scores, seconds) in results.items():
            row(f"`{name}`", step, *figures(scores), f"{1000 * seconds:.2f}")


def print_scaling(segmenters, pairs):
    frames = [bgr for bgr, _ in pairs[:: max(1, len(pairs) // 20)]]

    def milliseconds(segmenter, pictures):
        results = [segmenter.segment(picture).timings for picture in pictures * 2][len(pictures) :]
        ends = [timings["scale"] + timings["output"] for timings in results]
        return 1000 * np.median([sum(timings.values()) for timings in results]), 1000 * np.median(ends)

    heading(
        "Preset",
        "Time for 10× the working pixels",
        "16:9 at working size, ms",
        "1080p, ms",
        "of which scaling",
    )
    for name, segmenter in segmenters.items():
        size = segmenter.model.working_size
        larger = Segmenter(segmenter.model.replace(working_size=round(size * 10**0.5)))
        # Mirrored tiles keep the scale of the textures, and so the number of borders to a pixel.
        extra = [[(0, round(side * (10**0.5 - 1))) for side in bgr.shape[:2]] + [(0, 0)] for bgr in frames]
        tiled = [np.pad(bgr, pad, "symmetric") for bgr, pad in zip(frames, extra, strict=True)]
        growth = milliseconds(larger, tiled)[0] / milliseconds(segmenter, frames)[0]
        wide = [cv2.resize(bgr, (1920, 1080), interpolation=cv2.INTER_CUBIC) for bgr in frames]
        small = [segmenter.stages.prepare(bgr, Stopwatch()).bgr[: size * 9 // 16].copy() for bgr in wide]
        times = milliseconds(segmenter, small)[0], *milliseconds(segmenter, wide)
        row(f"`{name}`", f"{growth:.1f}×", *(f"{value:.2f}" for value in times))


def plot(results, models, title, path):
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(8, 4.2), dpi=110, layout="constrained")
    axes = figure.subplots()
    for name, (scores, _, ratios) in results.items():
        marker = "o" if name in models else "X"
        axes.plot(ratios[-1], scores.global_accuracy, marker, markersize=9, label=name)
    figure.legend(loc="outside right center", frameon=False)
    axes.set(xscale="log", xlabel="Time against the tuned CNN", ylabel="Pixels right, %", title=title)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(LogLocator(subs=(2, 3, 5)))
    axes.xaxis.set_minor_formatter("{x:g}")
    axes.margins(0.1)
    axes.grid(alpha=0.3, which="both")
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("cnn", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--presets", nargs="+", default=list(PRESETS), choices=list(PRESETS))
    parser.add_argument("--skip", nargs="+", default=[], choices=PARTS)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    suffix = f"-{arguments.seed}" * (arguments.seed != "0")
    models = {preset: arguments.models / f"{preset}{suffix}.model" for preset in arguments.presets}
    for preset, model in models.items():
        if not (model.exists() and model.with_suffix(".json").exists()):
            export(arguments.dataset, preset, model, "--seed", arguments.seed)

    pin_to_one_core()
    dataset = load_dataset(arguments.dataset)
    pairs, classes = [sample.load() for sample in dataset.splits["test"]], len(dataset.classes)
    segmenters = {preset: Segmenter.load(model) for preset, model in models.items()}
    cnns, entrants = cnn_labellers(arguments.cnn, {bgr.shape for bgr, _ in pairs}), {}
    for preset, segmenter in segmenters.items():
        segmenter.warm_up()
        entrants[preset] = labeller(segmenter)
    if "forest" not in arguments.skip:
        entrants["scikit-image + forest"] = forest_labeller(dataset.splits["train"])
    # Each one races the CNNs alone, so that its ratios owe nothing to who else is in the table.
    results = {}
    for name, entrant in ({"CNN": cnns["CNN"], "tuned CNN": cnns["tuned CNN"]} | entrants).items():
        outcome = race(cnns | {name: entrant}, pairs, classes)
        results[name] = (*outcome[name], [outcome[name][1] / outcome[cnn][1] for cnn in cnns])
    print_comparison(results, models)
    if arguments.plot:
        plot(results, models, f"{arguments.dataset.name}, test split", arguments.plot)
    if "harm" not in arguments.skip:
        print_harm({"CNN": cnns["CNN"]} | {f"`{name}`": entrants[name] for name in models}, pairs, classes)
    if "stages" not in arguments.skip:
        print_stages(segmenters, pairs)
    if "ablation" not in arguments.skip:
        print_ablation(segmenters, pairs, classes)
    if "scaling" not in arguments.skip:
        print_scaling(segmenters, pairs)
    if "solvers" not in arguments.skip:
        compare_solvers(segmenters.get("default") or next(iter(segmenters.values())), pairs[::8], classes)


if __name__ == "__main__":
    main()
