"""The arguments and options that several subcommands take, and how they print."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click

EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)

datasets_argument = click.argument("datasets", metavar="DATASET...", nargs=-1, required=True, type=EXISTING)
json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on standard output.")
workers_option = click.option(
    "--workers", metavar="N", type=click.IntRange(1), help="Processes to use. [default: every core]"
)


def parse_settings(settings: Sequence[str]) -> dict[str, str]:
    """The training options that were given with --set."""
    if malformed := [setting for setting in settings if "=" not in setting]:
        raise click.BadParameter(f"{malformed[0]!r} is not KEY=VALUE", param_hint="--set")
    return dict(setting.split("=", 1) for setting in settings)


def _parse_renames(
    _context: click.Context, _option: click.Parameter, given: Iterable[str]
) -> tuple[tuple[str, str], ...]:
    renames: dict[str, str] = {}
    for text in given:
        old, _, new = map(str.strip, text.partition("="))
        if not old or not new:
            raise click.BadParameter(f"{text!r} is not OLD=NEW")
        if renames.setdefault(old, new) != new:
            raise click.BadParameter(f"{old!r} is given two new names")
    return tuple(renames.items())


# One for each field of `Reading`, under the field's name.
_READING_OPTIONS = (
    click.option(
        "--background",
        type=click.Choice(["class", "unknown"]),
        help="What unmarked pixels are. [default: unknown for shapes; a class where masks list 'background']",
    ),
    click.option("--ignore-strays", is_flag=True, help="Read mask values of no class as unlabelled."),
    click.option("--boxes", is_flag=True, help="Read COCO and YOLO boxes as filled rectangles."),
    click.option(
        "--rename",
        "renames",
        metavar="OLD=NEW",
        multiple=True,
        callback=_parse_renames,
        help="Rename a class, merge it into another, or make it unlabelled with OLD=void. Repeatable.",
    ),
    click.option("--images", metavar="WHERE", help="The pictures: a folder in the data set, or a pattern."),
    click.option("--masks", metavar="WHERE", help="The masks: a folder, or a pattern such as '*_gt.png'."),
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options on how to read data sets. It receives them as one argument, `reading`."""

    @wraps(command)
    def with_reading(**arguments: Any) -> None:
        from textond.trainer.datasets import Reading

        reading = Reading(**{field.name: arguments.pop(field.name) for field in fields(Reading)})
        command(reading=reading, **arguments)

    decorated: Callable[..., None] = with_reading
    for option in reversed(_READING_OPTIONS):
        decorated = option(decorated)
    return decorated


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines, which may hold file names that are not valid text."""
    for line in lines:
        click.echo(click.format_filename(line), err=err)
