"""The model file: magic, version, SHA-256, then a compressed msgpack map. See docs/model-format.md."""

import hashlib
import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
from pydantic import ValidationError

from textond.pipeline.errors import ModelError
from textond.pipeline.model.migrations import VERSION, migrate
from textond.pipeline.model.schema import Model
from textond.pipeline.model.useful_size import useful_size

MAX_BYTES = 256 * 2**20  # of the file, and of its contents once unpacked

_MAGIC = b"TEXTOND\0"
_HEADER = struct.Struct("<8sI32s")
_DTYPES = ("|u1", "|i1", "<u2", "<i2", "<i4", "<f4")  # an array's msgpack extension type is its place here
_MAX_ITEMS = 65536


@dataclass(frozen=True)
class ModelInfo:
    """What a model says about itself."""

    classes: tuple[str, ...]
    colours: tuple[tuple[int, int, int], ...]
    working_size: int
    id: str
    options: dict[str, Any]
    report: dict[str, Any]
    terms: tuple[str, ...]
    levels: tuple[float, float] | None = None
    useful_size: int = 0  # the longest side that any term looks at
    version: int = VERSION


def describe(model: Model, model_id: str) -> ModelInfo:
    """The facts about a model that need none of its arrays."""
    terms = tuple(term.kind for term in model.terms)
    return ModelInfo(
        model.classes,
        model.colours,
        model.working_size,
        model_id,
        model.options,
        model.report,
        terms,
        model.levels,
        useful_size(model),
    )


def identify(data: bytes) -> str:
    """A model's id: the start of its file's SHA-256."""
    return hashlib.sha256(data).hexdigest()[:12]


def read_info(data: bytes) -> ModelInfo:
    """Check a model file, and describe it."""
    return replace(describe(decode(data), identify(data)), version=_HEADER.unpack_from(data)[1])


def read_model_bytes(path: str | Path) -> bytes:
    """A model file's bytes; no more are read than `decode` needs to refuse it."""
    try:
        with Path(path).open("rb") as file:
            return file.read(min(Path(path).stat().st_size, MAX_BYTES + 1))
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error


def _pack_array(array: np.ndarray) -> msgpack.ExtType:
    return msgpack.ExtType(_DTYPES.index(array.dtype.str), msgpack.packb([array.shape, array.tobytes()]))


def _unpack_array(code: int, data: bytes) -> np.ndarray:
    shape, values = msgpack.unpackb(data, max_array_len=8)
    return np.frombuffer(values, _DTYPES[code]).reshape(shape)


def seal(contents: object) -> bytes:
    """Plain values and arrays, as the bytes of a file."""
    body = zlib.compress(msgpack.packb(contents, default=_pack_array))
    return _HEADER.pack(_MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def unseal(data: bytes) -> Any:
    """The values in a file's bytes, in the present format. Raises ModelError."""
    if not data or not _MAGIC.startswith(data[: len(_MAGIC)]):
        raise ModelError("this is not a textond model; `trainer export` makes one")
    if len(data) > MAX_BYTES:
        raise ModelError(f"the model is larger than the limit of {MAX_BYTES // 2**20} MB")
    if len(data) < _HEADER.size:
        raise ModelError("the model is truncated; copy or export it again")
    _, version, checksum = _HEADER.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise ModelError(f"the model has format {version}, and this textond reads {VERSION}; upgrade textond")
    body = memoryview(data)[_HEADER.size :]
    if hashlib.sha256(body).digest() != checksum:
        raise ModelError("the model is truncated or altered (its checksum is wrong); copy or export it again")
    try:
        packed = zlib.decompressobj().decompress(body, MAX_BYTES + 1)
        if len(packed) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES // 2**20} MB")
        contents = msgpack.unpackb(packed, ext_hook=_unpack_array, max_array_len=_MAX_ITEMS, max_map_len=256)
        return migrate(contents, version)
    except (zlib.error, ValueError, TypeError, LookupError, AttributeError, msgpack.UnpackException) as error:
        raise ModelError(f"the model's contents cannot be unpacked: {error}") from error


def encode(model: Model) -> bytes:
    """A model as the bytes of its file."""
    return seal(model.model_dump())


def decode(data: bytes) -> Model:
    """The checked model in a file of any released format. Raises ModelError."""
    try:
        return Model.model_validate(unseal(data))
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) or "contents"
        raise ModelError(f"the model is not valid: {place}: {problem['msg']}") from error
