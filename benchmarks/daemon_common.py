"""What the daemon's benchmarks share: a daemon, frames and a timed load."""

import contextlib
import re
import tempfile
import time
import urllib.request
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import zmq
from prometheus_client.parser import text_string_to_metric_families

from textond.client import protocol
from textond.client.sending import frame_parts
from textond.daemon.cli.demo_scene import panning_view, photograph
from textond.daemon.launch import LocalDaemon

NO_REUSE = "[live]\nreuse = false"

cv2.setNumThreads(1)


@contextlib.contextmanager
def running(model, count=1, config="", *arguments, env=None):
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as file:
        Path(file.name).write_text(config)
        flags = ["--model", model, "--workers", str(count), "--config", file.name]
        with LocalDaemon(*flags, *arguments, env=env) as daemon:
            yield daemon.wait_until_ready()


def scrape(daemon):
    """A function that sums the series of one scrape which have a name and some labels."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(daemon.address("http") + "metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    samples = [sample for family in families for sample in family.samples]
    return lambda name, **labels: sum(
        each.value
        for each in samples
        if each.name == f"textond_{name}" and labels.items() <= each.labels.items()
    )


def panning(width, height, count=30):
    """Frames of a camera that moves over the demo's photograph."""
    picture = photograph()
    return [cv2.resize(panning_view(picture, step / 4), (width, height)) for step in range(count)]


@contextlib.contextmanager
def live_sockets(daemon, topic=protocol.LABELS_TOPIC):
    """Plain sockets for frames and results, which take less of the daemon's CPU than the client's thread."""
    with zmq.Context() as context, context.socket(zmq.PUSH) as frames, context.socket(zmq.SUB) as results:
        frames.connect(daemon.address("frames"))
        results.rcvhwm = 0
        results.subscribe(topic)
        results.connect(daemon.address("labels"))
        time.sleep(0.3)
        yield frames, results


def read_result(socket):
    return protocol.unpack(protocol.split_topic(socket.recv())[1])


def offer(daemon, frames, cameras, fps, seconds):
    """Send from several cameras on a fixed clock, whether or not the daemon keeps up.

    Returns how many frames were sent, and each camera's times from sending a frame to holding its result.
    """
    ages, total = defaultdict(list), round(cameras * fps * seconds)
    # Cameras are not synchronised with each other, so frames sometimes collide.
    phases = np.random.default_rng(0).random(cameras)
    drift = 1 + np.linspace(-0.01, 0.01, cameras) * (cameras > 1)
    schedule = sorted(
        ((step + phases[camera]) * drift[camera] / fps, camera, step)
        for camera in range(cameras)
        for step in range(total // cameras)
    )
    with live_sockets(daemon) as (sender, results):
        started = time.monotonic()

        def collect(until):
            while results.poll(max(0, round(1000 * (until - time.monotonic())))):
                result = read_result(results)
                ages[result["camera"]].append(time.monotonic() - result["ts"])

        for due, camera, step in schedule:
            collect(started + due)
            frame = frames[(step + camera * len(frames) // cameras) % len(frames)]
            sender.send_multipart(frame_parts(frame, None, camera=str(camera), ts=time.monotonic()))
        collect(time.monotonic() + 0.5)
    return len(schedule), ages


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # Linux's id for the CPU clock of a process


def pss_megabytes(pid):
    return int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) * 1024 / 1e6


def workers(daemon):
    """The process ids of a daemon's workers."""
    pid = daemon.process.pid
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def milliseconds(seconds, percentile=50):
    return f"{1000 * np.percentile(seconds, percentile):.2f} ms"
