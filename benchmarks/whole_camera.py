"""What a 1080p H.264 camera costs its host: sender, daemon and workers together, with one subscriber.

    python benchmarks/whole_camera.py MODEL [--video CLIP] [--seconds 10] [--only rtsp-25 memory]

CPU time is compared with PyAV only decoding every frame on one thread, as fast as it can, just before and
after each run. All settings are the defaults, apart from the addresses and two workers; the run "working"
has labels at working size.
"""

import argparse
import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import av
from daemon_common import cpu_seconds, panning, shared_megabytes, workers
from rtsp_camera import FPS, SIZE, serving, write_clip
from tables import heading, row

from textond.client import Subscriber
from textond.daemon.launch import LocalDaemon
from textond.pipeline.media.video import Video

RUNS = ("rtsp-1", "file-1", "rtsp-25", "file-25", "rtsp-25-working", "memory")
CLIP_FRAMES = 8 * FPS


def decoding_cost(clip):
    """The share of a core that decoding the clip takes at its own rate."""
    with av.open(clip) as container:
        container.streams.video[0].codec_context.thread_count = 1
        started = time.thread_time()
        count = sum(1 for _ in container.decode(video=0))
        return (time.thread_time() - started) / count * FPS


@contextlib.contextmanager
def host(model, folder, source, fps, cameras, labels_size="frame"):
    """A daemon and one sender, once every camera gives results: their processes by role, and a subscriber."""
    config, sockets = folder / "textond.toml", ("frames", "labels", "requests")
    text = f'model = "{model.resolve()}"\nworkers = 2\nlive.labels_size = "{labels_size}"\n'
    for camera in range(cameras):
        text += f'[cameras.{camera}]\nsource = "{source}"\nloop = true\n' + f"fps = {fps}\n" * (fps < FPS)
    config.write_text(text)
    # TCP, as by default, but on free ports.
    flags = [word for name in sockets for word in (f"--{name}", "tcp://127.0.0.1:0")]
    with LocalDaemon("--config", config, *flags) as daemon, Subscriber(daemon.address("labels")) as results:
        daemon.wait_until_ready()
        config.write_text(text + "[sockets]\n" + "".join(f'{n} = "{daemon.address(n)}"\n' for n in sockets))
        command = [sys.executable, "-Pm", "textond.daemon.cli.main", "send", "--config", config]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as sender:
            try:
                seen = Counter()
                while len(seen) < cameras or min(seen.values()) < 3 * fps:
                    seen[results.receive(60).camera] += 1
                yield (
                    {"sender": [sender.pid], "daemon": [daemon.process.pid], "workers": workers(daemon)},
                    results,
                )
            finally:
                sender.kill()


def watch(processes, results, seconds):
    """Each role's share of a core, and the results a second, from one result to one `seconds` later."""

    def clocks():
        return {role: sum(map(cpu_seconds, pids)) for role, pids in processes.items()}

    results.receive(10)
    before, started, count = clocks(), time.monotonic(), -results.skipped
    while (elapsed := time.monotonic() - started) < seconds:
        result, count = results.receive(10), count + 1
        assert (result.fields["frame_width"], result.fields["frame_height"]) == SIZE
    shares = {role: (now - before[role]) / elapsed for role, now in clocks().items()}
    return shares, (count + results.skipped) / elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--video", type=Path, help="what the camera shows; by default, a panning photograph")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, clip = Path(name), Path(name, "camera.mp4")
        scenes = Video(arguments.video) if arguments.video else panning(640, 360, CLIP_FRAMES)
        write_clip(clip, itertools.islice(itertools.cycle(scenes), CLIP_FRAMES))
        print(f"The clip has {8e-6 * clip.stat().st_size * FPS / CLIP_FRAMES:.1f} Mbit/s.")
        with serving(clip) as address:
            if arguments.only != ["memory"]:
                heading("Source", "Labelled a second", "Sender", "Daemon", "Workers", "Decoding", "Ratio")
            for run in (run for run in arguments.only if run != "memory"):
                kind, fps, *size = run.split("-")
                source, decoding = address if kind == "rtsp" else clip, decoding_cost(clip)
                with host(arguments.model, folder, source, int(fps), 1, *size) as (processes, results):
                    shares, rate = watch(processes, results, arguments.seconds)
                decoding = (decoding + decoding_cost(clip)) / 2
                costs = [f"{share:.1%}" for share in (*shares.values(), decoding)]
                row(
                    ", ".join([kind, *size]), f"{rate:.1f}", *costs, f"{sum(shares.values()) / decoding:.2f}x"
                )
            if "memory" in arguments.only:
                heading("Eight cameras, labelled a second", "Memory")
                for fps in (1, FPS):
                    with host(arguments.model, folder, address, fps, 8) as (processes, results):
                        rate = watch(processes, results, arguments.seconds / 2)[1]
                        size = shared_megabytes(list(itertools.chain(*processes.values())))
                    row(f"{rate / 8:.1f}", f"{size:.0f} MB")


if __name__ == "__main__":
    main()
