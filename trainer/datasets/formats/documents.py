"""Parses label files and checks them against a format's schema."""

import base64
import json
import re
import reprlib
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from textond.pipeline.errors import InputError
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import some

Schema = TypeVar("Schema", bound=BaseModel)
# Rasterisers walk along every edge, so a wild coordinate would cost them minutes and gigabytes.
Coordinate = Annotated[float, Field(ge=-100_000, le=100_000, allow_inf_nan=False)]
Name = Annotated[str, Field(pattern=r"\S")]
# Within a fault's place, pydantic's name for one of the forms that a field may take: a type or a schema.
_FORM = re.compile(r"[\w-]+\[.*\]|constrained-\w+|int|str|(?:[A-Z][a-z]+){2,}")
_SCALAR = str | float | int | None
_PLAINER = {"string_pattern_mismatch": "is empty or malformed", "missing": "is missing"}


class Record(BaseModel):
    """A part of a label file. A class may be named by a number."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


def from_base64(text: str, key: str) -> bytes:
    """The bytes in the field `key`."""
    try:
        return base64.b64decode(text)
    except (ValueError, TypeError):
        raise InputError(f"{key} is not base64") from None


def parse_json(file: File) -> Any:
    """The file's JSON value."""
    try:
        return json.loads(file.read())
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it again with the encoding UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None


def validate(schema: type[Schema], document: object) -> Schema:
    """The document as `schema`, or an InputError that names the first few fields at fault."""
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        raise InputError(some(list(_faults(error)), 4)) from None


def _faults(error: ValidationError) -> Iterator[str]:
    """Each fault with its place, as the file spells that."""
    faults = error.errors()
    places = [tuple(key for key in fault["loc"] if not _FORM.fullmatch(str(key))) for fault in faults]
    # Each form of a field reports a fault. The deepest is about the form that was meant.
    outer = {place[:depth] for place in places for depth in range(len(place))}
    for place, fault in zip(places, faults, strict=True):
        if place not in outer:
            outer.add(place)
            message = _PLAINER.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            value = f" (found {reprlib.repr(fault['input'])})" if isinstance(fault["input"], _SCALAR) else ""
            yield f"{'.'.join(map(str, place))}: {message}{value}".removeprefix(": ")
