"""Reading textond.toml, with errors that name the key and the likely fix."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from textond.daemon.config.schema import Config
from textond.pipeline.errors import InputError
from textond.pipeline.rules.schema import Section

_PLAINER = {
    "missing": "this key is required",
    "tuple_type": "should be a list, in [ ]",
    "model_type": "should be a table, under its own [heading]",
    "dict_type": "should be a table, under its own [heading]",
    "path_type": "should be a file name, in quotes",
    "string_type": "should be text, in quotes",
    "float_type": "should be a number, without quotes or a unit",
    "int_type": "should be a whole number, without quotes",
}


def load_config(path: Path | None, overrides: Mapping[str, Any] | None = None) -> Config:
    """The config in `path` (or the defaults), with `overrides` such as {"http.listen": ...} on top."""
    values = {} if path is None else _read(path)
    for dotted, value in (overrides or {}).items():
        section, _, key = dotted.rpartition(".")
        table = values.setdefault(section, {}) if section else values
        if isinstance(table, dict):  # otherwise validation reports the file's mistake
            table[key] = value
    try:
        return Config.model_validate(values, context={"folder": path.parent if path else Path()})
    except ValidationError as error:
        problems = error.errors(include_input=False)
        # A list whose only item is wrong is also reported as too short.
        causes = [problem for problem in problems if problem["type"] != "too_short"] or problems
        raise InputError((f"{path}: " if path else "") + "\n".join(map(_explain, causes))) from None


def key_path(*keys: str | int) -> str:
    """Keys as TOML writes them: cameras."front door".zones."""
    names = [key for key in keys if isinstance(key, str) and key != "[key]"]
    return ".".join(
        name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
        for name in names
    )


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """The end of an error message about a name that is not among `choices`."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(wrong.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[close[0]]!r}?"
    return "choose from " + ", ".join(map(repr, by_folded.values())) if by_folded else "there are none"


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _explain(problem: ErrorDetails) -> str:
    location = problem["loc"]
    if problem["type"] == "extra_forbidden":
        message = f"unknown key; {_likely_key(location)}"
    else:
        message = _PLAINER.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    return f"{key_path(*location)}: {message}" if location else message


def _likely_key(location: tuple[str | int, ...]) -> str:
    section: type[Section] = Config
    keys = iter(location[:-1])
    for key in keys:
        if key in ("cameras", "rules"):
            next(keys)  # the name that the user chose
        section = _subsections(section)[str(key)]
    wrong = str(location[-1])
    homes = {"at the top, before any [heading]": Config}
    homes |= {f"under [{name}]": home for name, home in _subsections(Config).items() if name != "cameras"}
    homes["under [cameras.NAME]"] = _subsections(Config)["cameras"]
    for place, home in homes.items():
        if wrong in home.model_fields and not difflib.get_close_matches(wrong, section.model_fields, 1, 0.8):
            return f"it belongs {place}"
    return suggestion(wrong, section.model_fields)


def _subsections(section: type[Section]) -> dict[str, Any]:
    return {
        name: kind
        for name, field in section.model_fields.items()
        for kind in (field.annotation, *get_args(field.annotation))
        if isinstance(kind, type) and issubclass(kind, Section)
    }
