"""What the daemon adds to a frame, how it scales, how it behaves overloaded, its start-up and its memory.

python benchmarks/daemon_load.py MODEL
"""

import contextlib
import multiprocessing
import os
import sys
import tempfile
import time

import numpy as np
import zmq
from daemon_common import NO_REUSE, live_sockets, milliseconds, offer, panning, read_result, running, scrape
from tables import heading, row

from textond.client import Client, Sender, Subscriber
from textond.client.sending import frame_parts
from textond.pipeline import Segmenter

CAMERAS = 4


def serve_barely(model, endpoint, shape):
    """The least that a server can do: one process, and no header, checks, coverage or metrics."""
    segmenter, socket = Segmenter.load(model), zmq.Context.instance().socket(zmq.REP)
    socket.bind(endpoint)
    while True:
        socket.send(segmenter.segment(np.frombuffer(socket.recv(copy=False), np.uint8).reshape(shape)).labels)


@contextlib.contextmanager
def bare_server(model, shape):
    with tempfile.TemporaryDirectory() as folder, zmq.Context() as context, context.socket(zmq.REQ) as socket:
        arguments = model, f"ipc://{folder}/bare", shape
        server = multiprocessing.get_context("spawn").Process(target=serve_barely, args=arguments)
        server.start()
        try:
            socket.connect(arguments[1])
            yield socket
        finally:
            server.kill()


def added_time(daemon, model, segmenter, frames):
    """Each round trip, less the time of segment() on the same frame in this process just before."""
    alone, requested, streamed, barely = [], [], [], []
    with (
        bare_server(model, frames[0].shape) as bare,
        Subscriber(daemon.address("labels")) as results,
        Client(daemon.address("requests")) as client,
        Sender("timed", daemon.address("frames")) as sender,
    ):
        ways = [
            (alone, lambda frame: segmenter.segment(frame).labels),
            (requested, lambda frame: client.segment(frame).labels),
            (streamed, lambda frame: sender.send(frame) and results.receive(30).labels),
            (barely, lambda frame: bare.send(frame) or bare.recv()),
        ]
        # In turns, so that all meet the same noise, but long enough for each to find its caches warm.
        for _ in range(15):
            for times, label in ways:
                for frame in frames:
                    started = time.perf_counter()
                    label(frame)
                    times.append(time.perf_counter() - started)
    row("`segment()` in-process, median", milliseconds(alone))
    row("Added to a request, median", milliseconds(np.subtract(requested, alone)))
    row("Added to a live frame, median", milliseconds(np.subtract(streamed, alone)))
    row("Added by a bare pyzmq server, median", milliseconds(np.subtract(barely, alone)))
    return np.median(alone)


def throughput(daemon, frames, seconds=2):
    """Frames a second when each camera sends again as soon as it has a result."""
    with live_sockets(daemon) as (sender, results):
        for camera in range(CAMERAS):
            sender.send_multipart(frame_parts(frames[camera], None, camera=str(camera)))
        count, started = 0, time.perf_counter()
        while time.perf_counter() - started < seconds:
            camera, count = read_result(results)["camera"], count + 1
            sender.send_multipart(frame_parts(frames[count % len(frames)], None, camera=camera))
        for _ in range(CAMERAS):
            read_result(results)
        return count / seconds


def start_up(model, env=None):
    started = time.perf_counter()
    with running(model, 2, env=env) as daemon:
        return time.perf_counter() - started, scrape(daemon)("memory_bytes", process="workers") / 2e6


def main(model):
    segmenter, frames = Segmenter.load(model), panning(320, 240)
    segmenter.warm_up()
    heading("Measure", "Result")
    with running(model, 1, NO_REUSE) as one, running(model, 2, NO_REUSE) as two:
        single = added_time(one, model, segmenter, frames)
        slow, fast = np.median([[throughput(one, frames), throughput(two, frames)] for _ in range(5)], axis=0)
        row(
            "Four cameras: one worker, two workers",
            f"{slow:.0f}, {fast:.0f} frames a second ({fast / slow:.2f}x)",
        )
        sent, ages = offer(two, frames, CAMERAS, fast, seconds=8)  # each camera offers the whole capacity
        pooled, counts = np.concatenate(list(ages.values())), sorted(map(len, ages.values()))
        row(
            "Four cameras offering four times the capacity: p99 from sending to result",
            f"{milliseconds(pooled, 99)}, {np.percentile(pooled, 99) / single:.1f} single-frame times",
        )
        row(
            "... results for the least and the most served camera",
            f"{counts[0]}, {counts[-1]} of {sent // CAMERAS}",
        )
        memory = scrape(two)
        each, main_process = (
            memory("memory_bytes", process="workers") / 2e6,
            memory("memory_bytes", process="main"),
        )
        row(
            "Resident memory after that: each worker, main process",
            f"{each:.0f} MB, {main_process / 1e6:.0f} MB",
        )
    row("Ready with two workers, warm cache", f"{np.median([start_up(model)[0] for _ in range(5)]):.1f} s")
    with tempfile.TemporaryDirectory() as cache:
        seconds, each = start_up(model, os.environ | {"NUMBA_CACHE_DIR": cache})
    row("Ready with two workers, empty cache", f"{seconds:.0f} s, and {each:.0f} MB for each worker")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
