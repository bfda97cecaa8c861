"""Parses label files and checks them against a format's schema."""

import base64
import json
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from textond.pipeline.errors import InputError
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import some

Schema = TypeVar("Schema", bound=BaseModel)
# Rasterisers walk along every edge, so a wild coordinate would cost them minutes and gigabytes.
Coordinate = Annotated[float, Field(ge=-100_000, le=100_000, allow_inf_nan=False)]
Name = Annotated[str, Field(pattern=r"\S")]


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
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
        raise InputError(some(faults, 4)) from None
