"""`trainer inspect`: show what a data set or a model holds."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.pipeline.errors import InputError
from textond.trainer.cli.outputs import Output
from textond.trainer.cli.shared import EXISTING, NEW_FILE, json_option, reading_options, say

if TYPE_CHECKING:
    from textond.trainer.datasets import Reading


@click.command()
@click.argument("paths", metavar="DATASET...|MODEL", nargs=-1, required=True, type=EXISTING)
@click.option(
    "--sheet",
    type=NEW_FILE,
    help="Where to write the contact sheet. [default: a temporary file; none with --json]",
)
@reading_options
@json_option
def inspect(paths: tuple[Path, ...], sheet: Path | None, reading: "Reading", as_json: bool) -> None:
    """Show what a data set or a model holds. The exit status is 1 if a data set has problems."""
    import tempfile
    import zipfile

    from textond.pipeline.batch.runner import Runner
    from textond.trainer.datasets import survey_dataset
    from textond.trainer.datasets.files import File
    from textond.trainer.datasets.loading import unusable
    from textond.trainer.evaluation.sheet import contact_sheet, encoded_sheet
    from textond.trainer.summaries.datasets import dataset_facts, dataset_lines
    from textond.trainer.summaries.models import model_facts, model_lines

    path = paths[0]
    if len(paths) == 1 and path.is_file() and path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
        if path.suffix.lower() in {".json", ".txt", ".csv", ".xml", ".yaml", ".yml"}:
            raise InputError(
                f"{path} is one file of a data set; give the folder that holds it and the pictures"
            )
        info, size = Runner.for_file(path).info, path.stat().st_size
        say([json.dumps(model_facts(info, size), indent=2)] if as_json else model_lines(info, size))
        return

    dataset = survey_dataset(*paths, reading=reading)
    facts = dataset_facts(dataset)
    say([json.dumps(facts, indent=2)] if as_json else dataset_lines(dataset, facts))
    if dataset.samples and (sheet or not as_json):
        sheet = sheet or Path(tempfile.mkdtemp(prefix="textond-"), "sheet.jpg")
        output = Output(sheet, "sheet")
        pictures = [sample.picture for sample in dataset.samples]
        output.prepare([*paths, *(picture.location for picture in pictures if isinstance(picture, File))])
        output.save(encoded_sheet(contact_sheet(dataset), sheet.suffix))
        say([f"Contact sheet: {sheet}"], err=as_json)
    if dataset.problems:
        raise unusable(dataset, paths)
