"""What the `textond` and `trainer` commands share."""

import os
from typing import Any

import click

from textond.pipeline.errors import InputError


class PlainErrors(click.Group):
    """Prints the errors that a user can mend without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:  # click ends quietly on that
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None


def counted(count: int, noun: str) -> str:
    """Such as "1 frame" or "2 frames"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def silence_opencv() -> None:
    """Its complaints name no file; ours do."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
