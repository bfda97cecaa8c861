"""Streams on two fixed-camera clips: what reuse and key frames save, what they cost, and false alarms.

    python benchmarks/streams.py VIDEO_FOLDER MODELS_FOLDER

Each model is trained for its clip on a few model-labelled strokes, and `best` on the clip as footage too.
A `best` stream is played at the clip's own rate; its CPU time includes the teacher's thread.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from presets import export
from tables import heading, row

from textond.pipeline import Segmenter

# By frame number: the strokes on the background, then those on the moving class, on a 500x300 canvas.
STROKES = {
    "car-detection": {
        205: (
            "5,30 30,15 20,280 190,270 185,20 400,10 330,100 335,280 495,290 480,40|45,60 50,240 140,260",
            "120,45 90,130 80,220 135,225 145,60|225,120 285,120 300,285 230,285 255,130",
        ),
        80: ("20,20 150,60 170,250 300,255 300,40 400,5 480,280", "195,65 245,60 270,215 205,215 225,80"),
    },
    "bottle-detection": {
        0: (
            "4,20 4,180|40,30 470,40 480,280 20,280|130,80 115,250 190,240 200,100|300,100 290,245 370,240",
            "76,96 70,160 68,250|246,98 247,170 248,250|418,96 421,170 423,250",
        ),
        480: (
            "10,10 30,70 55,85|225,10 230,55 270,20 278,70|120,100 130,240",
            "82,100 78,250|246,98 247,250",
        ),
    },
}
FAULTS = {
    "moved": lambda bgr: cv2.warpAffine(
        bgr, np.float32([[1, 0, 40], [0, 1, 25]]), bgr.shape[1::-1], borderMode=2
    ),
    "swapped": lambda bgr: cv2.resize(np.ascontiguousarray(np.rot90(bgr)), bgr.shape[1::-1]),
    "covered": lambda bgr: (cv2.GaussianBlur(bgr, (0, 0), 25) * 0.2 + 30).astype(np.uint8),
    "squeezed": lambda bgr: cv2.resize(bgr, (704, 576)),
}


def read(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames, capture.get(cv2.CAP_PROP_FPS)


def trained(model, preset, frames, strokes, *arguments):
    if not model.exists():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "classes.txt").write_text("background\nmoving\n")
            for number, classes in strokes.items():
                mask = np.full((300, 500), 255, np.uint8)
                for label, lines in enumerate(classes):
                    lines = [np.int32([at.split(",") for at in line.split()]) for line in lines.split("|")]
                    cv2.polylines(mask, lines, False, label, 7)
                mask = cv2.resize(mask, frames[number].shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
                for part, picture in (("images", frames[number]), ("masks", mask)):
                    Path(folder, part).mkdir(exist_ok=True)
                    cv2.imwrite(Path(folder, part, f"{number}.png"), picture)
            export(folder, preset, model, *arguments)
    segmenter = Segmenter.load(model)
    segmenter.warm_up()
    return segmenter


def play(segment, frames, rate=None):
    """Each frame's labels and latency, and the CPU time a frame."""
    labels, latencies, cpu, start = [], [], time.process_time(), time.monotonic()
    for number, frame in enumerate(frames):
        time.sleep(max(0, start + number / rate - time.monotonic()) if rate else 0)
        began = time.perf_counter()
        labels.append(segment(frame).labels)
        latencies.append(time.perf_counter() - began)
    return np.array(labels), latencies, (time.process_time() - cpu) / len(frames)


def compare(clip, preset, segmenter, frames, rate):
    every = 5 if preset == "best" else 1
    fresh, _, fresh_cpu = play(segmenter.segment, frames[::every])
    reused, latencies, cpu = play(segmenter.stream().segment, frames, rate if preset == "best" else None)
    if preset != "best":  # latency is compared at the clip's own rate, at which the caches go cold
        latencies = play(segmenter.stream().segment, frames, rate)[1]
    ours, theirs = reused[::every] == 1, fresh == 1
    row(
        clip,
        f"`{preset}`",
        f"{1000 * fresh_cpu:.1f}",
        f"{1000 * cpu:.1f}",
        f"{fresh_cpu / cpu:.1f}×",
        f"{100 * (ours & theirs).sum() / (ours | theirs).sum():.1f}",
        f"{1000 * np.quantile(latencies[1:], 0.99):.1f}",
    )


def withheld(segmenter, frames):
    return f"{np.mean([segmenter.segment(frame).unfamiliar for frame in frames]):.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path)
    parser.add_argument("models", type=Path)
    arguments = parser.parse_args()
    arguments.models.mkdir(parents=True, exist_ok=True)
    clips = {clip: read(arguments.videos / f"{clip}.mp4") for clip in STROKES}
    heading("Clip", "Preset", "`segment()`, CPU ms", "Stream", "Saving", "IoU of the moving class", "p99, ms")
    for clip, (frames, rate) in clips.items():
        for preset, more in (("default", []), ("best", ["--footage", arguments.videos / f"{clip}.mp4"])):
            segmenter = trained(
                arguments.models / f"{clip}-{preset}.model", preset, frames, STROKES[clip], *more
            )
            compare(clip, preset, segmenter, frames, rate)
    heading("Withheld, after training on one frame", "Preset", "As taken", *FAULTS)
    for clip, (frames, _) in clips.items():
        for preset in ("default", "best"):
            first = dict([next(iter(STROKES[clip].items()))])
            segmenter = trained(arguments.models / f"{clip}-{preset}-one.model", preset, frames, first)
            some = frames[:: len(frames) // 20]
            spoilt = [withheld(segmenter, map(fault, some)) for fault in FAULTS.values()]
            row(clip, f"`{preset}`", withheld(segmenter, frames[:: len(frames) // 100]), *spoilt)


if __name__ == "__main__":
    main()
