"""The `trainer` command. Each subcommand imports what it needs, which keeps --help quick."""

import json
import logging
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, TypeVar

import click

from textond.pipeline.errors import InputError, require_extra
from textond.pipeline.host.atomic import replacing
from textond.pipeline.host.commands import PlainErrors, silence_opencv
from textond.trainer.learning.options import PRESETS, choose_options

Command = TypeVar("Command", bound=Callable[..., None])
Background = Literal["class", "unknown"] | None

_EXISTING = click.Path(exists=True, path_type=Path)
_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_datasets = click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=_EXISTING)
_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
_workers = click.option(
    "--workers", metavar="N", type=click.IntRange(1), help="Processes to use. [default: every core]"
)


def _reading_options(command: Command) -> Command:
    background = click.option(
        "--background",
        type=click.Choice(["class", "unknown"]),
        help="What unmarked pixels are. [default: unknown for shapes; a class where masks list 'background']",
    )
    strays = click.option("--ignore-strays", is_flag=True, help="Read mask values of no class as unlabelled.")
    return background(strays(command))


def _say(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(click.format_filename(line), err=err)  # a file's name need not be valid text


def _prepare_output(path: Path, inputs: Iterable[Path]) -> None:
    """Find out now, and not after the work, whether the result can be saved."""
    if path.exists() and any(path.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input; choose another name for the output")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent} is not writable")


def _save(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@click.group(cls=PlainErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="textond")
def main() -> None:
    """Train textond models from labelled pictures, and see how good they are.

    A DATASET is a folder or zip of LabelMe or COCO JSON, of masks from CVAT, Roboflow, Pascal VOC, MSRC or
    CamVid, or of images/, masks/ and classes.txt. Several are joined by class name.
    """
    silence_opencv()


@main.command()
@_datasets
@click.option(
    "-o", "--output", metavar="MODEL", required=True, type=_NEW_FILE, help="The model file to write."
)
@click.option("--preset", type=click.Choice(list(PRESETS)), default="default", show_default=True)
@click.option(
    "--seed", metavar="N", type=click.IntRange(0), default=0, help="The same seed gives the same model."
)
@click.option(
    "--set", "settings", metavar="KEY=VALUE", multiple=True, help="Change one of the preset's options."
)
@click.option("--backbone", type=_EXISTING_FILE, help="Pretrained presets: an ONNX network of your own.")
@click.option(
    "--weights", type=_EXISTING_FILE, help="Pretrained presets: a safetensors file, in place of a download."
)
@_reading_options
def export(
    datasets: tuple[Path, ...],
    output: Path,
    preset: str,
    seed: int,
    settings: tuple[str, ...],
    backbone: Path | None,
    weights: Path | None,
    background: Background,
    ignore_strays: bool,
) -> None:
    """Train a model and write it to one file.

    An existing model is replaced only by a finished one. After an interruption, the same command resumes
    from MODEL.checkpoint.
    """
    started = time.monotonic()
    require_extra("train", "Training", "sklearn")
    if malformed := [setting for setting in settings if "=" not in setting]:
        raise click.BadParameter(f"{malformed[0]!r} is not KEY=VALUE", param_hint="--set")
    options = choose_options(
        preset, seed, dict(setting.split("=", 1) for setting in settings), backbone, weights
    )

    from textond.pipeline.model.model_file import read_info
    from textond.trainer import summaries
    from textond.trainer.datasets import Reading, load_dataset
    from textond.trainer.datasets.splits import with_validation
    from textond.trainer.evaluation.seen import record_pictures

    dataset = with_validation(load_dataset(*datasets, reading=Reading(background, ignore_strays)), seed)
    _say([summaries.dataset_heading(dataset), *(f"Note: {note}" for note in dataset.notes)])
    _prepare_output(output, datasets)

    log = logging.getLogger("textond.trainer")  # tells when it resumes
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler()]
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    try:
        from textond.trainer.learning.training import train  # slow, so only once the data has passed

        model = record_pictures(train(dataset, options, checkpoint), dataset)
    except KeyboardInterrupt:
        resume = " The same command resumes from its checkpoint." if checkpoint.exists() else ""
        _say([f"\nStopped; {output} was not written.{resume}"], err=True)
        raise SystemExit(130) from None
    _save(output, model)
    checkpoint.unlink(missing_ok=True)
    _say(["", *summaries.quality_lines(read_info(model))])
    _say([f"Wrote {output} ({len(model) / 1000:,.0f} kB) in {time.monotonic() - started:.0f} s."])


@main.command()
@click.argument("model", type=_EXISTING_FILE)
@_datasets
@click.option(
    "--split",
    type=click.Choice(["train", "validation", "test", "all"]),
    help="[default: test; without one, validation; without that, all]",
)
@click.option(
    "--report",
    metavar="[FILE]",
    is_flag=False,
    flag_value="report.html",
    type=_NEW_FILE,
    help="Also write a self-contained HTML page. [default FILE: report.html]",
)
@click.option(
    "--without", metavar="TERM", multiple=True, help="Switch off a term, such as location, colour or edges."
)
@_workers
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@_reading_options
@_json
def evaluate(
    model: Path,
    datasets: tuple[Path, ...],
    split: str | None,
    report: Path | None,
    without: tuple[str, ...],
    workers: int | None,
    scheduler: str | None,
    background: Background,
    ignore_strays: bool,
    as_json: bool,
) -> None:
    """Score a model on labelled pictures. Classes are matched by name."""
    from textond.pipeline.batch.runner import Runner, prepare_process
    from textond.trainer import summaries
    from textond.trainer.datasets import Reading, load_dataset
    from textond.trainer.evaluation import evaluate as evaluation

    if report:
        if report.suffix.lower() not in {".html", ".htm"}:  # or a data set after the bare flag would be lost
            raise click.BadParameter(f"{report} does not end in .html", param_hint="--report")
        require_extra("train", "--report", "jinja2", "matplotlib")
        _prepare_output(report, [model, *datasets])
    prepare_process()
    runner = Runner.for_file(model, workers, scheduler)
    dataset = load_dataset(*datasets, reading=Reading(background, ignore_strays), scoring=split or "test")
    result = evaluation.evaluate(runner, dataset, split, without, for_report=report is not None)
    scores = result.scores.summary(result.classes)
    _say((f"Note: {note}" for note in (*dataset.notes, *result.notes)), err=as_json)
    if as_json:
        click.echo(json.dumps(scores | {"split": result.split, "images": len(result.pictures)}, indent=2))
    else:
        _say(["", *summaries.score_lines(scores, f"{len(result.pictures)} pictures (split: {result.split})")])
    if report:
        from textond.trainer.evaluation.report import render_report

        page = render_report(
            result, runner.info, model.name, ", ".join(path.absolute().name for path in datasets)
        )
        _save(report, page.encode(errors="replace"))
        _say([f"Wrote {report}"], err=as_json)


@main.command()
@click.argument("paths", metavar="DATASET...|MODEL", nargs=-1, required=True, type=_EXISTING)
@click.option(
    "--sheet",
    type=_NEW_FILE,
    help="Where to write the contact sheet. [default: a temporary file; none with --json]",
)
@_reading_options
@_json
def inspect(
    paths: tuple[Path, ...], sheet: Path | None, background: Background, ignore_strays: bool, as_json: bool
) -> None:
    """Show what a data set or a model holds. The exit status is 1 if a data set has problems."""
    import tempfile
    import zipfile

    from textond.pipeline.batch.runner import Runner
    from textond.trainer import summaries
    from textond.trainer.datasets import Reading, survey_dataset
    from textond.trainer.datasets.loading import unusable
    from textond.trainer.evaluation.sheet import contact_sheet, encoded_sheet

    path = paths[0]
    if len(paths) == 1 and path.is_file() and path.suffix.lower() != ".zip" and not zipfile.is_zipfile(path):
        if path.suffix.lower() in {".json", ".txt", ".csv"}:
            raise InputError(
                f"{path} is one file of a data set; give the folder that holds it and the pictures"
            )
        info, size = Runner.for_file(path).info, path.stat().st_size
        _say(
            [json.dumps(summaries.model_facts(info, size), indent=2)]
            if as_json
            else summaries.model_lines(info, size)
        )
        return

    dataset = survey_dataset(*paths, reading=Reading(background, ignore_strays))
    facts = summaries.dataset_facts(dataset)
    _say([json.dumps(facts, indent=2)] if as_json else summaries.dataset_lines(dataset, facts))
    if dataset.samples and (sheet or not as_json):
        sheet = sheet or Path(tempfile.mkdtemp(prefix="textond-"), "sheet.jpg")
        _prepare_output(sheet, paths)
        _save(sheet, encoded_sheet(contact_sheet(dataset), sheet.suffix))
        _say([f"Contact sheet: {sheet}"], err=as_json)
    if dataset.problems:
        raise unusable(dataset, paths)


@main.command()
@click.argument("model", type=_EXISTING_FILE)
@click.argument("inputs", metavar="FOLDER...", nargs=-1, required=True, type=_EXISTING)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="suggested",
    show_default=True,
    help="Where the frames and their LabelMe files go. Nothing in it is overwritten.",
)
@click.option("-n", "--count", metavar="N", type=click.IntRange(1), default=10, show_default=True)
@_workers
@_json
def suggest(
    model: Path, inputs: tuple[Path, ...], output: Path, count: int, workers: int | None, as_json: bool
) -> None:
    """Pick the frames to label next, from pictures and videos.

    Frames rank high if the model is unsure of them and they are unlike each other. Each is saved with the
    model's prediction as a LabelMe file. Correct those, then train on the old and the new folder together.
    """
    from dataclasses import asdict

    from textond.pipeline.batch.runner import Runner, prepare_process
    from textond.trainer import summaries
    from textond.trainer.suggest import suggestions

    prepare_process()
    picked, errors = suggestions.suggest(Runner.for_file(model, workers), inputs, output, count)
    if as_json:
        click.echo(json.dumps({"suggestions": list(map(asdict, picked)), "errors": errors}, indent=2))
    elif picked:
        rows = [
            [s.file, str(rank), f"{s.uncertainty:.0%}", f"{s.novelty:.1f}"]
            for rank, s in enumerate(picked, 1)
        ]
        _say(summaries.table(["file", "rank", "uncertainty", "novelty"], rows))
        _say(["\nThese are model-labelled. Correct them in LabelMe before you train on them."])
    else:
        _say(["Nothing to suggest: every readable frame is labelled, or the same as one that is."])
    if errors:
        raise InputError("some files could not be read:" + "".join(f"\n  {error}" for error in errors))


@main.command()
@click.argument("model", type=_EXISTING_FILE)
@click.argument("picture", type=_EXISTING_FILE)
@click.option("-o", "--output", metavar="FILE.jpg", required=True, type=_NEW_FILE, help="The sheet to write.")
def stages(model: Path, picture: Path, output: Path) -> None:
    """Draw a picture's labels after each stage of a model."""
    from textond.pipeline import Segmenter
    from textond.pipeline.media.images import read_image
    from textond.trainer.evaluation.sheet import encoded_sheet
    from textond.trainer.evaluation.stages import draw_stages

    _prepare_output(output, [model, picture])
    _save(output, encoded_sheet(draw_stages(Segmenter.load(model), read_image(picture)), output.suffix))
    _say([f"Wrote {output}"])
