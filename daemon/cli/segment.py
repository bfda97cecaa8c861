"""`textond segment`: label pictures, folders and videos into files, without the service."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.pipeline.errors import InputError
from textond.pipeline.host.commands import counted

if TYPE_CHECKING:
    from textond.daemon.config.schema import CameraConfig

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
@click.option("--config", type=_FILE, help="The service's config, for a camera's zones and thresholds.")
@click.option("--camera", metavar="NAME", help="Which camera in --config, if it has several.")
@click.option(
    "--every", metavar="N", default=1, type=click.IntRange(1), help="Label every Nth frame of videos."
)
@click.option("--reuse", is_flag=True, help="Reuse work between video frames, as the live stream does.")
@click.option(
    "--workers", metavar="N", type=click.IntRange(1), help="Processes to use. [default: every core]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def segment(
    inputs: tuple[Path, ...],
    model: Path | None,
    output: Path,
    overlay: bool,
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
    from textond.pipeline.batch.runner import Runner, prepare_process
    from textond.pipeline.batch.work import Settings

    prepare_process()
    chosen = _camera(config, camera)
    model = model or (chosen.model if chosen else None)
    if model is None:
        raise click.UsageError("give --model, or a --config that names one")
    settings = Settings(output.resolve(), overlays=overlay, every=every, reuse=reuse)
    if chosen:
        settings = replace(
            settings,
            zones=dict(chosen.zones),
            min_confidence=chosen.min_confidence,
            max_novelty=chosen.max_novelty,
        )

    def report(message: str) -> None:
        with tqdm.external_write_mode():
            click.echo(f"Error: {message}", err=True)

    try:
        summary = label_archive(inputs, settings, Runner.for_file(model, workers, scheduler), report)
    except OSError as error:
        raise InputError(f"{error.filename or output}: {error.strerror or error}") from None

    for source in summary.renamed[:10]:
        shown = source.output(output, 0)
        _say(f"{source.shown} -> {shown.parent if source.is_video else shown}, as its plain name was taken")
    if len(summary.renamed) > 10:
        click.echo(f"... and {len(summary.renamed) - 10} more; coverage.csv names every label map")
    click.echo(
        f"Labelled {counted(summary.labelled, 'frame')} in {time.monotonic() - started:.1f} s; "
        f"{summary.skipped} already done. Results are in {output}"
    )
    if summary.unfamiliar:
        click.echo(
            f"Unlike the training pictures, so with zones unknown: {counted(summary.unfamiliar, 'frame')}."
        )
    if summary.errors:
        raise click.ClickException(f"{len(summary.errors)} of the inputs could not be read, or not in full")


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
