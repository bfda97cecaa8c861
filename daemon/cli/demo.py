"""`textond demo`: the whole product on a built-in example."""

import contextlib
import itertools
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.pipeline.errors import InputError, require_extra

if TYPE_CHECKING:
    from textond.client import Result
    from textond.daemon.launch import LocalDaemon
    from textond.pipeline.arrays import U8

_FPS = 30
_TRAINER = "from textond.trainer.cli import main; main()"  # the command itself may not be on the PATH


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="demo-output",
    show_default=True,
    help="Where the model and the overlay go.",
)
@click.option(
    "--seconds", type=click.FloatRange(0.1), default=5, show_default=True, help="How long to stream."
)
@click.option("--keep-running", is_flag=True, help="Stream until Ctrl-C, so that the live page can be seen.")
def demo(output: Path, seconds: float, keep_running: bool) -> None:
    """Train on one photograph, start the daemon, and stream a virtual camera through it."""
    require_extra("train", "The demo", "sklearn")
    import cv2

    from textond.daemon.cli import demo_scene
    from textond.daemon.launch import LocalDaemon
    from textond.pipeline.media.overlay import overlay
    from textond.pipeline.model.model_file import read_info

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the daemon is stopped too
    output.mkdir(parents=True, exist_ok=True)
    model, config, picture = output / "demo.model", output / "demo.toml", output / "overlay.png"
    photograph = demo_scene.photograph()
    click.echo(f"Training on a few rough, model-labelled regions. {demo_scene.CREDIT}.")
    click.echo("The first run also compiles the kernels, which are then kept.")
    with tempfile.TemporaryDirectory() as dataset:
        demo_scene.write_dataset(Path(dataset), photograph)
        export = [sys.executable, "-Pc", _TRAINER, "export", dataset, "-o", str(model)]
        if subprocess.run(export, check=False).returncode:
            raise InputError("training failed")
    config.write_text(demo_scene.CONFIG)

    click.echo("Starting the daemon...")
    with LocalDaemon("--model", model, "--config", config, "--workers", "1") as daemon:
        daemon.wait_until_ready()
        lasting = "" if keep_running else f" (for {seconds:g} s)"
        click.echo(f"Live page: {daemon.address('http')}{lasting}")
        frame, result = _stream(daemon, photograph, seconds)
        colours = read_info(model.read_bytes()).colours
        picture.write_bytes(
            cv2.imencode(".png", overlay(frame, result.labels, result.classes, colours))[1].data
        )
        click.echo(
            "Last frame: " + ", ".join(f"{name} {share:.0%}" for name, share in result.coverage.items())
        )
        click.echo(f"Overlay: {picture}")
        if not keep_running:
            click.echo("To see the live page: make demo DEMO_FLAGS=--keep-running")
            return
        click.echo(f"Still streaming: open {daemon.address('http')} and press Ctrl-C to stop.")
        with contextlib.suppress(KeyboardInterrupt):
            _stream(daemon, photograph, None)


def _stream(daemon: "LocalDaemon", photograph: "U8", seconds: float | None) -> tuple["U8", "Result"]:
    """Pan over the photograph, print how the daemon kept up, and return the last frame and its result."""
    from textond.client import Sender, Subscriber
    from textond.daemon.cli.demo_scene import FRAME_HEIGHT, FRAME_WIDTH, panning_view
    from textond.pipeline.sources.pace import Pace

    latencies, pace = [], Pace(_FPS)
    with Subscriber(daemon.address("labels")) as results, Sender("demo", daemon.address("frames")) as camera:
        started = time.monotonic()
        for number in itertools.count():
            pace.wait()
            frame, sent = panning_view(photograph, number / _FPS), time.monotonic()
            camera.send(frame)
            try:
                result = results.receive(timeout=30)
            except TimeoutError:
                raise InputError(f"the daemon stopped answering. Its log:\n{daemon.log}") from None
            if seconds is not None:
                latencies.append(1000 * (time.monotonic() - sent))
                if sent - started >= seconds:
                    break
    rate, median = number / (sent - started), statistics.median(latencies)
    click.echo(
        f"{len(latencies)} frames of {FRAME_WIDTH}x{FRAME_HEIGHT}: {rate:.1f} a second, of {_FPS} offered."
    )
    click.echo(f"Latency from camera to subscriber: median {median:.1f} ms, worst {max(latencies):.1f} ms.")
    return frame, result
