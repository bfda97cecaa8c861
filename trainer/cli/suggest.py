"""`trainer suggest`: pick the frames to label next."""

import json
from pathlib import Path

import click

from textond.pipeline.errors import InputError
from textond.trainer.cli.shared import EXISTING, EXISTING_FILE, json_option, say, workers_option


@click.command()
@click.argument("model", type=EXISTING_FILE)
@click.argument("inputs", metavar="FOLDER...", nargs=-1, required=True, type=EXISTING)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="suggested",
    show_default=True,
    help="Where the frames and their LabelMe files go. Nothing in it is overwritten.",
)
@click.option("-n", "--count", metavar="N", type=click.IntRange(1), default=10, show_default=True)
@workers_option
@json_option
def suggest(
    model: Path, inputs: tuple[Path, ...], output: Path, count: int, workers: int | None, as_json: bool
) -> None:
    """Pick the frames to label next, from pictures and videos.

    Frames rank high if their margin is wide and they are unlike each other. Each is saved with the
    model's prediction as a LabelMe file. Correct those, then train on the old and the new folder together.
    """
    from dataclasses import asdict

    from textond.pipeline.batch.runner import Runner, prepare_process
    from textond.trainer.suggest import suggestions
    from textond.trainer.summaries.tables import table

    prepare_process()
    picked, errors = suggestions.suggest(Runner.for_file(model, workers), inputs, output, count)
    if as_json:
        click.echo(json.dumps({"suggestions": list(map(asdict, picked)), "errors": errors}, indent=2))
    elif picked:
        rows = [
            [s.file, str(rank), f"{100 * s.margin:.1f}", f"{s.novelty:.1f}"]
            for rank, s in enumerate(picked, 1)
        ]
        say(table(["file", "rank", "margin", "novelty"], rows))
        say(["\nThese are model-labelled. Correct them in LabelMe before you train on them."])
    else:
        say(["Nothing to suggest: every readable frame is labelled, or the same as one that is."])
    if errors:
        raise InputError("some files could not be read:" + "".join(f"\n  {error}" for error in errors))
