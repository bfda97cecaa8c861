"""`textond segment`: label pictures, folders and videos into files, without the service."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.pipeline.errors import InputError
from textond.pipeline.host.commands import counted

if TYPE_CHECKING:
    from textond.daemon.config.schema import CameraConfig
    from textond.pipeline.batch.archive import Summary
    from textond.pipeline.batch.series import Rules

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument(
    "inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
@click.option("--model", type=_FILE, help="The model file. [default: the one in --config]")
@click.option(
    "-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="Output folder."
)
@click.option("--overlay", is_flag=True, help="Also write each frame tinted with its labels, with a legend.")
@click.option("--plot", is_flag=True, help="Also draw the shares and margins over time, as coverage.png.")
@click.option(
    "--config", type=_FILE, help="The service's config, for a camera's zones, thresholds and rules."
)
@click.option("--camera", metavar="NAME", help="Which camera in --config, if it has several.")
@click.option(
    "--every", metavar="N", default=1, type=click.IntRange(1), help="Label every Nth frame of videos."
)
@click.option("--reuse", is_flag=True, help="As the daemon does: reuse work, and decode at reduced size.")
@click.option(
    "--workers", metavar="N", type=click.IntRange(1), help="Processes to use. [default: every core]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def segment(
    inputs: tuple[Path, ...],
    model: Path | None,
    output: Path,
    overlay: bool,
    plot: bool,
    config: Path | None,
    camera: str | None,
    every: int,
    reuse: bool,
    workers: int | None,
    scheduler: str | None,
) -> None:
    """Label pictures, folders and videos.

    Writes a palette PNG for each frame, whose pixel values are class ids, and coverage.csv. Run again,
    it does only what is new. Unreadable files are reported, the rest is done, and the exit status is 1.
    """
    started = time.monotonic()
    from tqdm import tqdm

    from textond.pipeline.batch.archive import label_archive
    from textond.pipeline.batch.records import ArchiveOptions
    from textond.pipeline.batch.runner import Runner, prepare_process

    prepare_process()
    chosen = _camera(config, camera)
    model = model or (chosen.model if chosen else None)
    if model is None:
        raise click.UsageError("give --model, or a --config that names one")
    options = ArchiveOptions(output.resolve(), overlays=overlay, plot=plot, every=every, reuse=reuse)
    if chosen:
        options = replace(
            options,
            zones=dict(chosen.zones),
            min_confidence=chosen.min_confidence,
            max_novelty=chosen.max_novelty,
        )

    def tell(kind: str, message: str) -> None:
        with tqdm.external_write_mode():
            click.echo(f"{kind}: {message}", err=True)

    try:
        runner = Runner.for_file(model, workers, scheduler)
        rules = _rules(chosen, runner.info.classes)
        summary = label_archive(inputs, options, runner, partial(tell, "Error"), rules, partial(tell, "Note"))
    except OSError as error:
        raise InputError(f"{error.filename or output}: {error.strerror or error}") from None
    _print_summary(summary, output, time.monotonic() - started)
    if summary.errors:
        raise click.ClickException(f"{len(summary.errors)} of the inputs could not be read, or not in full")


def _rules(camera: "CameraConfig | None", classes: Sequence[str]) -> "Rules | None":
    if camera is None or not camera.rules:
        return None
    from textond.pipeline.rules.replay import RuleReplay

    rules = RuleReplay(camera.rules, classes, camera.max_doubt, camera.min_confidence)
    for name in sorted(camera.rules.keys() - rules.names):
        click.echo(f"Rule {name!r} is left out: it names a class that this model lacks.", err=True)
    return rules


def _print_summary(summary: "Summary", output: Path, seconds: float) -> None:
    from textond.pipeline.batch.archive import describe_kinds

    notes = [
        f"{output / wanted} is not as textond wrote it, and is kept; the new one is {output / name}"
        for wanted, name in reversed(summary.beside.items())  # the table first
    ]
    for source in summary.renamed:
        name = source.name if source.is_video else source.output(0)
        notes.append(f"{source.shown} -> {output / name}, as its plain name was taken")
    for note in notes[:10]:
        _say(note)
    if len(notes) > 10:
        click.echo(f"... and {len(notes) - 10} more; the coverage table names every label map")
    _say(
        f"Labelled {counted(summary.labelled, 'frame')} in {seconds:.1f} s; "
        f"{summary.skipped} already done. Results are in {output}"
    )
    if summary.unfamiliar:
        click.echo(
            f"Unfamiliar, so with zones unknown: {counted(summary.unfamiliar, 'frame')}. The table says why."
        )
    if summary.outdated:
        maps = counted(summary.outdated, "label map")
        click.echo(f"Left from other settings, and not in the coverage table: {maps} of these videos.")
    if summary.passed_over:
        _say(f"Passed over {describe_kinds(summary.passed_over)}.")


def _say(text: str) -> None:
    click.echo(click.format_filename(text))  # a file's name need not be valid text


def _camera(config_path: Path | None, name: str | None) -> "CameraConfig | None":
    if config_path is None:
        if name is not None:
            raise click.UsageError("--camera needs --config")
        return None
    from textond.daemon.config.reading import load_config

    config = load_config(config_path)
    if name is None and len(config.cameras) <= 1:
        return config.camera(next(iter(config.cameras), ""))
    if name not in config.cameras:
        raise InputError(
            f"give --camera one of the cameras in {config_path}: {', '.join(config.cameras) or 'none'}"
        )
    return config.camera(name)
