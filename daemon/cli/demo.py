"""`textond demo`: the whole product on a built-in example."""

import contextlib
import itertools
import math
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from textond.pipeline.errors import InputError, require_extra

if TYPE_CHECKING:
    from textond.client import Result
    from textond.daemon.launch import LocalDaemon
    from textond.pipeline.arrays import U8

_FPS = 15
_ROWS = 5  # of the table
_DARKEST = 0.04  # of the photograph's light
_DAY = 30  # seconds, with --keep-running
_TRAINER = "from textond.trainer.cli import main; main()"  # the command itself may not be on the PATH


class _Labelled(NamedTuple):
    light: float
    result: "Result"
    seconds: float  # from the camera to the subscriber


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
    """Train on one photograph, start the daemon, and stream a virtual dusk through it."""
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
    click.echo(f"{demo_scene.CREDIT}.\n")
    click.echo("1. Training the default preset on a few rough, model-labelled regions of that one picture.")
    click.echo("The first run also compiles the kernels, which are then kept.")
    with tempfile.TemporaryDirectory() as dataset:
        demo_scene.write_dataset(Path(dataset), demo_scene.in_light(photograph, 1))
        export = [sys.executable, "-Pc", _TRAINER, "export", dataset, "-o", str(model)]
        if subprocess.run(export, check=False).returncode:
            raise InputError("training failed")
    config.write_text(demo_scene.CONFIG)

    click.echo("\n2. Starting the daemon, and sending it the same view as the light fades.")
    with LocalDaemon("--model", model, "--config", config, "--workers", "1") as daemon:
        daemon.wait_until_ready()
        click.echo(f"Live page: {daemon.address('http')}\n")
        count = max(_ROWS, round(seconds * _FPS))
        dusk = list(_stream(daemon, photograph, (_light(step / (count - 1)) for step in range(count))))
        click.echo("\n".join(_report(dusk)))
        first, colours = dusk[0].result, read_info(model.read_bytes()).colours
        picture.write_bytes(
            cv2.imencode(".png", overlay(photograph, first.labels, first.classes, colours))[1].data
        )
        click.echo(f"The first frame's labels: {picture}")
        if not keep_running:
            click.echo("To watch the live page, add --keep-running: make demo DEMO_FLAGS=--keep-running")
            click.echo("To start on your own camera: trainer paint PROJECT FOOTAGE")
            return
        click.echo(f"Still streaming: open {daemon.address('http')} and press Ctrl-C to stop.")
        days = (_light(1 + 2 * step / (_DAY * _FPS)) for step in itertools.count())
        with contextlib.suppress(KeyboardInterrupt):
            for _ in _stream(daemon, photograph, days):
                pass


def _light(phase: float) -> float:
    """The share of the photograph's light, from noon at phase 0 to night at 1 and noon again at 2."""
    return _DARKEST + (1 - _DARKEST) * (1 + math.cos(math.pi * phase)) / 2


def _stream(daemon: "LocalDaemon", photograph: "U8", lights: Iterable[float]) -> Iterator[_Labelled]:
    """Send a frame in each light, and wait for its result."""
    from textond.client import Sender, Subscriber
    from textond.daemon.cli.demo_scene import in_light
    from textond.pipeline.sources.pace import Pace

    pace = Pace(_FPS)
    with Subscriber(daemon.address("labels")) as results, Sender("demo", daemon.address("frames")) as camera:
        for light in lights:
            frame = in_light(photograph, light)
            pace.wait()
            sent = time.monotonic()
            camera.send(frame)
            try:
                result = results.receive(timeout=30)
            except TimeoutError:
                raise InputError(f"the daemon stopped answering. Its log:\n{daemon.log}") from None
            yield _Labelled(light, result, time.monotonic() - sent)


def _report(dusk: Sequence[_Labelled]) -> Iterator[str]:
    """A few frames' shares, margins and statuses as a table, and how quickly the frames came back."""
    first = dusk[0].result
    yield "".join(f"{heading:>9}" for heading in ["light", *first.classes, "margin"]) + "  status"
    for row in range(_ROWS):
        light, result, _ = dusk[round(row * (len(dusk) - 1) / (_ROWS - 1))]
        shares = "".join(f"{share:>9.0%}" for share in [light, *result.coverage.values()])
        status = ": ".join(filter(None, [result.status, result.reason]))
        yield f"{shares}{f'±{100 * (result.margin or 0):.0f}':>9}  {status}"
    yield "\nOnly the light changes, so a share that moves is an error. Rules ignore unfamiliar frames."
    yield "The model has seen this very picture: docs/benchmarks.md has its accuracy on real cameras."
    latencies = [1000 * each.seconds for each in dusk]
    yield (
        f"{len(dusk)} frames of {first.width}x{first.height}, from camera to subscriber: "
        f"median {statistics.median(latencies):.1f} ms, worst {max(latencies):.1f} ms."
    )
