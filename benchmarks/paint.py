"""How quickly `trainer paint` answers, as seen from a real browser.

    python benchmarks/paint.py VIDEO [--only strokes|video|pictures] [--painted FRAMES]

The footage is made from VIDEO's frames, enlarged to 1080p. It takes 2 GB in the temporary folder. Each figure
is wall time; beside it is the CPU time that the app used meanwhile, its work in the background included.
Prints Markdown.
"""

import argparse
import contextlib
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from daemon_common import cpu_seconds
from playwright.sync_api import sync_playwright
from tables import heading, row

from textond.pipeline.media.video import Video

SIZE, FPS, KEY_EVERY = (1920, 1080), 25, 50
STROKES = 21

# Resolves to the milliseconds from the next release of the pointer to the drawing of a newer prediction.
TIME_NEXT_STROKE = """() => {
  const stage = document.querySelector(".stage");
  window.timed = new Promise((resolve) => addEventListener("pointerup", ({ timeStamp }) => {
    const before = Number(stage.dataset.generation);
    const isNewer = () => Number(stage.dataset.generation) > before;
    new MutationObserver(() => isNewer() && resolve(performance.now() - timeStamp))
      .observe(stage, { attributes: true });
  }, { once: true, capture: true }));
}"""


def write_clip(frames, path):
    with av.open(path, "w") as container:
        options = {"g": str(KEY_EVERY), "preset": "superfast", "crf": "33"}
        stream = container.add_stream("libx264", FPS, options)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for bgr in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(bgr, SIZE), "bgr24")))
        container.mux(stream.encode())


def repeat_clip(clip, path, seconds):
    """One file of that length, from the clip's packets again and again."""
    with av.open(clip) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        unit = source.streams.video[0].time_base
        packets = [(bytes(p), p.pts, p.dts, p.is_keyframe) for p in source.demux(video=0) if p.size]
        length = int(Fraction(len(packets), FPS) / unit)
        for start in range(0, int(seconds / unit), length):
            for data, pts, dts, is_key in packets:
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, unit, is_key
                packet.pts, packet.dts = start + pts, start + dts
                target.mux(packet)


def write_pictures(frames, folder, count):
    """A folder for each thousand. All but the first few are hard links."""
    for index in range(count):
        (path := folder / f"{index // 1000}/{index}.jpg").parent.mkdir(parents=True, exist_ok=True)
        if index < len(frames):
            cv2.imwrite(str(path), cv2.resize(frames[index], SIZE))
        else:
            path.hardlink_to(folder / f"0/{index % len(frames)}.jpg")


class App:
    """The command, and its page with a first frame on it."""

    def __init__(self, browser, cleanup, *arguments):
        self.page = cleanup.enter_context(browser.new_page(viewport={"width": 1366, "height": 768}))
        self.page.set_default_timeout(600_000)
        self.started = time.monotonic()
        command = [Path(sys.executable).with_name("trainer"), "paint", *arguments, "--port=0", "--no-browser"]
        self.process = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        cleanup.callback(self.process.send_signal, signal.SIGINT)
        self.url = re.search(r"http://\S+", self.process.stdout.readline())[0]
        self.page.goto(self.url)
        self.page.wait_for_selector(".stage[aria-busy=false]")

    def cpu_seconds(self):
        return cpu_seconds(self.process.pid)

    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        kilobytes = re.search(r"VmHWM:\s*(\d+)", status)[1]
        return f"{int(kilobytes) / 1000:.0f} MB"

    def report(self, title):
        row(
            title,
            f"{time.monotonic() - self.started:.1f} s",
            f"{self.cpu_seconds():.1f} s",
            self.peak_memory(),
        )

    def until(self, condition):
        while not condition(state := self.page.request.get(f"{self.url}api/state").json()):
            self.page.wait_for_timeout(200)
        return state

    def post(self, path, body=None):
        headers = {"X-Project": self.until(bool)["key"]}
        response = self.page.request.post(f"{self.url}api/{path}", data=body, headers=headers)
        assert response.ok, response.text()
        return response.json()

    def add_classes(self):
        classes = [{"name": f"class {value}", "colour": "#2f8cff", "values": [value]} for value in range(3)]
        self.post("setup", {"setup": {"classes": classes}, "based_on": self.until(bool)["setup_tag"]})

    def paint_bands(self, frame):
        for value in range(3):
            points = [[0.1, 0.15 + 0.3 * value], [0.9, 0.25 + 0.3 * value]]
            self.post(
                f"frames/{frame}/paint", {"shape": "line", "points": points, "value": value, "width": 0.02}
            )

    def timed_stroke(self, rng):
        """Seconds of wall time and of CPU time."""
        box = self.page.locator(".stage").bounding_box()
        ends = np.array([box["x"], box["y"]]) + rng.uniform(0.2, 0.8, (2, 2)) * [box["width"], box["height"]]
        self.page.evaluate(TIME_NEXT_STROKE)
        self.page.mouse.move(*ends[0])
        self.page.mouse.down()
        self.page.mouse.move(*ends[1], steps=5)
        before = self.cpu_seconds()
        self.page.mouse.up()
        return self.page.evaluate("timed") / 1000, self.cpu_seconds() - before


def measure_strokes(app, painted):
    app.report("Command to the first paintable frame")
    app.add_classes()
    frames = [app.post(f"files/0/keep?seconds={0.1 + 0.2 * index}")["frame"] for index in range(painted)]
    for frame in frames:
        app.paint_bands(frame)
    app.page.goto(f"{app.url}?#frame={frames[0]}")
    rng = np.random.default_rng(0)
    for title, labelled in (("while the footage is still being labelled", 40), ("afterwards", 160)):
        app.until(lambda state, least=labelled: state["teacher"]["labelled"] >= least)
        timings = [(app.timed_stroke(rng), app.page.wait_for_timeout(300))[0] for _ in range(STROKES)]
        wall, cpu = map(statistics.median, zip(*timings, strict=True))
        title = f"Stroke to new prediction, {painted} painted frames, median of {STROKES}, {title}"
        row(title, f"{wall:.2f} s", f"{cpu:.2f} s", app.peak_memory())


def measure_large(app, title):
    app.report(f"{title}: first paintable frame")
    app.add_classes()
    app.paint_bands(app.until(bool)["frames"][0]["id"])
    app.page.wait_for_selector(".stage:not([data-generation='0'])")
    app.until(lambda state: len(state["frames"]) > 1)
    app.report(f"{title}: varied frames on offer, and a prediction")
    app.until(
        lambda state: (
            not state["footage"]["reading"] and state["teacher"]["labelled"] >= state["footage"]["read"]
        )
    )
    app.report(f"{title}: the whole timeline")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--only", choices=["strokes", "video", "pictures"])
    parser.add_argument("--painted", type=int, default=20, help="the frames painted before strokes are timed")
    arguments = parser.parse_args()
    with Video(arguments.video) as video:
        frames = list(islice(video, 0, 8 * KEY_EVERY, 2))
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder, browser = Path(scratch), playwright.chromium.launch(executable_path=shutil.which("chromium"))
        write_clip(frames, clip := folder / "clip.mp4")
        heading("Measure", "Wall time", "The app's CPU time", "Its peak memory")
        for name in [arguments.only] if arguments.only else ["strokes", "video", "pictures"]:
            with contextlib.ExitStack() as cleanup:
                footage, project = folder / f"{name}.mp4", folder / f"{name}-project"
                if name == "pictures":
                    write_pictures(frames[::3], footage := folder / name, 50_000)
                else:
                    repeat_clip(clip, footage, 36_000 if name == "video" else 600)
                app = App(browser, cleanup, project, footage)
                if name == "strokes":
                    measure_strokes(app, arguments.painted)
                else:
                    measure_large(app, "Ten hours of video" if name == "video" else "50,000 pictures")


if __name__ == "__main__":
    main()
