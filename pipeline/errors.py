"""Errors that a user can cause and mend. Commands print them without a traceback."""

from importlib.util import find_spec


class InputError(ValueError):
    """A file, frame or setting cannot be used; the message names the cause."""


class ModelError(InputError):
    """A model file is damaged, too new or not a model."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raise an error that says what to install unless every one of `modules` is there."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise InputError(
            f"{purpose} needs the '{extra}' extra ({', '.join(missing)} not found). "
            f"In textond's source folder, run: pip install '.[{extra}]'"
        )
