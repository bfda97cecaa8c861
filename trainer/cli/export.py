"""`trainer export`: train a model."""

import logging
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.pipeline.errors import require_extra
from textond.trainer.cli.outputs import Output
from textond.trainer.cli.shared import (
    EXISTING,
    EXISTING_FILE,
    NEW_FILE,
    datasets_argument,
    parse_settings,
    reading_options,
    say,
)
from textond.trainer.learning.options import PRESETS, choose_options

if TYPE_CHECKING:
    from textond.trainer.datasets import Reading


@click.command()
@datasets_argument
@click.option(
    "-o", "--output", metavar="MODEL", required=True, type=NEW_FILE, help="The model file to write."
)
@click.option("--preset", type=click.Choice(list(PRESETS)), default="default", show_default=True)
@click.option(
    "--footage",
    metavar="PATH",
    multiple=True,
    type=EXISTING,
    help="Unlabelled videos, pictures or folders to learn from too, as the teacher labels them. Repeatable.",
)
@click.option(
    "--seed", metavar="N", type=click.IntRange(0), default=0, help="The same seed gives the same model."
)
@click.option(
    "--set", "settings", metavar="KEY=VALUE", multiple=True, help="Change one of the preset's options."
)
@click.option("--backbone", type=EXISTING_FILE, help="An ONNX network of your own, for the built-in one.")
@click.option(
    "--weights", type=EXISTING_FILE, help="The backbone's safetensors file, in place of a download."
)
@reading_options
def export(
    datasets: tuple[Path, ...],
    output: Path,
    preset: str,
    footage: tuple[Path, ...],
    seed: int,
    settings: tuple[str, ...],
    backbone: Path | None,
    weights: Path | None,
    reading: "Reading",
) -> None:
    """Train a model and write it to one file.

    An existing model is replaced only by a finished one. After an interruption, the same command resumes
    from MODEL.checkpoint.
    """
    started = time.monotonic()
    require_extra("train", "Training", "sklearn")
    options = choose_options(preset, seed, parse_settings(settings), backbone, weights)

    from textond.pipeline.model.model_file import read_info
    from textond.trainer.cli.progress_bars import ProgressBars
    from textond.trainer.datasets import load_dataset
    from textond.trainer.datasets.splits import with_validation
    from textond.trainer.summaries.datasets import dataset_heading
    from textond.trainer.summaries.models import quality_lines

    dataset = with_validation(load_dataset(*datasets, reading=reading), seed)
    say([dataset_heading(dataset), *(f"Note: {note}" for note in dataset.notes)])
    model_file = Output(output, "model")
    model_file.prepare([*datasets, *footage, *filter(None, [backbone, weights])])

    log = logging.getLogger("textond.trainer")  # tells when it resumes
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    try:
        from textond.trainer.learning.training import train  # slow, so only once the data has passed

        with closing(ProgressBars()) as progress:
            model = train(dataset, options, checkpoint, progress, footage)
    except KeyboardInterrupt:
        resume = " The same command resumes from its checkpoint." if checkpoint.exists() else ""
        say([f"\nStopped; {output} was not written.{resume}"], err=True)
        raise SystemExit(130) from None
    model_file.save(model)
    checkpoint.unlink(missing_ok=True)
    say(["", *quality_lines(read_info(model))])
    say([f"Wrote {output} ({len(model) / 1000:,.0f} kB) in {time.monotonic() - started:.0f} s."])
