"""`trainer evaluate`: score a model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.pipeline.errors import require_extra
from textond.trainer.cli.outputs import Output
from textond.trainer.cli.shared import (
    EXISTING_FILE,
    NEW_FILE,
    datasets_argument,
    json_option,
    reading_options,
    say,
    workers_option,
)

if TYPE_CHECKING:
    from textond.trainer.datasets import Reading


@click.command()
@click.argument("model", type=EXISTING_FILE)
@datasets_argument
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "test", "all"]),
    help="[default: test; without one, validation; without that, the pictures new to the model]",
)
@click.option(
    "--report",
    metavar="[FILE]",
    is_flag=False,
    flag_value="report.html",
    type=NEW_FILE,
    help="Also write a self-contained HTML page. [default FILE: report.html]",
)
@click.option(
    "--without", metavar="TERM", multiple=True, help="Switch off a term, such as location, colour or edges."
)
@workers_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@reading_options
@json_option
def evaluate(
    model: Path,
    datasets: tuple[Path, ...],
    split: str | None,
    report: Path | None,
    without: tuple[str, ...],
    workers: int | None,
    scheduler: str | None,
    reading: "Reading",
    as_json: bool,
) -> None:
    """Score a model's shares, flag and pixels on labelled pictures. Classes are matched by name."""
    from textond.pipeline.batch.runner import Runner, prepare_process
    from textond.trainer.evaluation import evaluate as evaluation
    from textond.trainer.evaluation.choice import load_for_scoring
    from textond.trainer.summaries.evaluations import evaluation_lines

    if report:
        if report.suffix.lower() not in {".html", ".htm"}:  # or a data set after the bare flag would be lost
            raise click.BadParameter(f"{report} does not end in .html", param_hint="--report")
        require_extra("train", "--report", "jinja2", "matplotlib")
        Output(report, "report").prepare([model, *datasets])
    prepare_process()
    runner = Runner.for_file(model, workers, scheduler)
    dataset = load_for_scoring(datasets, reading, split, runner.info)
    result = evaluation.evaluate(runner, dataset, split, without, for_report=report is not None)
    say((f"Note: {note}" for note in result.notes), err=as_json)
    if as_json:
        click.echo(json.dumps(result.summary(), indent=2))
    else:
        say(["", *evaluation_lines(result.summary())])
    if report:
        from textond.trainer.evaluation.report import render_report

        page = render_report(result, model.name, ", ".join(path.absolute().name for path in datasets))
        Output(report, "report").save(page.encode(errors="replace"))
        say([f"Wrote {report}"], err=as_json)
