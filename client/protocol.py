"""Version 1 of the wire protocol, for both ends. docs/protocol.md gives the exact types."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgpack

from textond.client.encodings import ENCODINGS, RAW, SIGNATURES

VERSION = 1
MAX_HEADER_BYTES = 16_384  # msgpack can unpack to 72 times its size, so this is checked first
MAX_CAMERA_BYTES = 255
WORTH_NOT_COPYING = 500_000  # bytes; below this, waking pyzmq's clean-up thread costs more than a copy

MAP_KEYS = ("labels", "confidence")
LABEL_ENCODINGS = ("raw", "png")
LABEL_SIZES = ("frame", "working", "none")

LEAST_SIDE = "least_side"  # a question for the requests socket, and the key of its answer

LABELS_TOPIC = b"labels/"
EVENTS_TOPIC = b"events/"

Buffer = bytes | bytearray | memoryview
Fields = dict[str, Any]


class FrameError(Exception):
    """A frame was refused or could not be labelled. `code` is for programs, `message` for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class Header(NamedTuple):
    """The checked first part of a frame."""

    camera: str
    encoding: str
    width: int | None = None
    height: int | None = None
    seq: float | None = None
    ts: float | None = None
    # What a request may ask of its reply. Live results follow the daemon's config.
    labels_encoding: str | None = None
    labels_size: str | None = None
    confidence: bool | None = None
    min_confidence: float | None = None
    # The camera's own size, if the sender has scaled the frame down. Results have this size.
    frame_width: int | None = None
    frame_height: int | None = None


def pack(fields: Mapping[str, Any], topic: bytes = b"") -> bytes:
    """A header, result, event or error as it goes on the wire. A map may be a list of pieces."""
    fields = {"v": VERSION, **fields}
    # Label maps get their "bin 32" head here, so that they are copied once and not through msgpack's buffer.
    maps = {key: fields.pop(key) for key in MAP_KEYS if type(fields.get(key)) is list}
    packer = msgpack.Packer()
    parts = [topic, packer.pack_map_header(len(fields) + len(maps))]
    parts.append(memoryview(packer.pack(fields))[len(packer.pack_map_header(len(fields))) :])
    for key, pieces in maps.items():
        parts += [packer.pack(key), b"\xc6" + sum(map(len, pieces)).to_bytes(4), *pieces]
    return b"".join(parts)


def unpack(data: Buffer) -> Fields:
    """The map in `data`, unchecked."""
    try:
        fields = msgpack.unpackb(data, strict_map_key=False)
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
        raise FrameError("bad_header", "the first part is not valid msgpack") from error
    if not isinstance(fields, dict):
        raise FrameError("bad_header", "the first part must be a msgpack map")
    return fields


def unpack_header(parts: Sequence[Buffer]) -> Fields:
    """The first of a frame's parts, unchecked, so that a refusal can still name its sender."""
    check_header_size(parts[0])
    return unpack(parts[0])


def check_header_size(header: Buffer) -> None:
    """Refuse a header that is too large to parse safely."""
    if len(header) > MAX_HEADER_BYTES:
        raise FrameError("too_large", f"the header has {len(header)} bytes; the limit is {MAX_HEADER_BYTES}")


def check_frame(fields: Fields, parts: Sequence[Buffer]) -> Header:
    """Check the unpacked header against the protocol and against the pixels that came with it."""
    version = fields.get("v")
    if type(version) is not int or version != VERSION:
        raise FrameError("bad_version", f"'v' must be {VERSION}, not {_shown(version)}")
    if len(parts) != 2:
        raise FrameError("bad_parts", "a frame has exactly two parts: the header, then the pixels")
    for key, (is_valid, expected) in _KEYS.items():
        value = fields.get(key)
        if (value is not None or key in ("camera", "encoding")) and not is_valid(value):
            raise FrameError("bad_header", f"'{key}' must be {expected}, not {_shown(value)}")
    header = Header(*map(fields.get, Header._fields))  # type: ignore[arg-type]
    if (header.frame_width is None) != (header.frame_height is None):
        raise FrameError("bad_header", "'frame_width' and 'frame_height' go together")
    _check_pixels(header, parts[1])
    return header


def echo(fields: Fields) -> Fields:
    """Whichever of camera, seq and ts are valid in a refused header; None for the rest."""
    return {key: fields[key] if _KEYS[key][0](fields.get(key)) else None for key in ("camera", "seq", "ts")}


def pack_error(error: FrameError, fields: Fields) -> bytes:
    """The reply to a failed request, whose header held `fields`."""
    return pack({**echo(fields), "error": {"code": error.code, "message": error.message}})


def topic(kind: bytes, camera: str) -> bytes:
    """The prefix of one camera's messages. The NUL keeps `cam1` from matching `cam10`."""
    return kind + camera.encode() + b"\0"


def split_topic(message: Buffer) -> tuple[bytes, memoryview]:
    """A published message's prefix and its packed map."""
    start = bytes(message[: len(LABELS_TOPIC) + MAX_CAMERA_BYTES + 1])
    end = start.find(b"\0") + 1
    return start[:end], memoryview(message)[end:]


def is_camera_name(name: object) -> bool:
    """Whether this can name a camera, and so stand in a topic."""
    if type(name) is not str or "\0" in name:
        return False
    try:
        return 0 < len(name.encode()) <= MAX_CAMERA_BYTES
    except UnicodeEncodeError:  # JSON and file names can hold lone surrogates
        return False


def compressed_encoding(data: Buffer) -> str | None:
    """Which of `jpeg` and `png` the data begins like."""
    return next((name for name, start in SIGNATURES.items() if data[: len(start)] == start), None)


def _check_pixels(header: Header, pixels: Buffer) -> None:
    encoding, width, height = header.encoding, header.width, header.height
    if encoding in SIGNATURES:
        if compressed_encoding(pixels) != encoding:
            raise FrameError("bad_image", f"the second part is not a {encoding.upper()} file")
        return
    if width is None or height is None:
        raise FrameError("bad_header", f"{encoding} needs 'width' and 'height'")
    layout = RAW[encoding]
    if width % layout.block[0] or height % layout.block[1]:
        raise FrameError("bad_header", f"{encoding} pairs its pixels, so it cannot be {width}x{height}")
    expected = width * height * layout.bits_per_pixel // 8
    if len(pixels) != expected:
        raise FrameError(
            "bad_length",
            f"{width}x{height} {encoding} is {expected} bytes with no row padding, but {len(pixels)} came",
        )


def _shown(value: object) -> str:
    if value is None:
        return "missing"
    # Containers are only named: they may nest too deeply to print.
    return repr(value)[:40] if isinstance(value, str | bytes | int | float) else f"a {type(value).__name__}"


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _one_of(choices: tuple[str, ...]) -> tuple[Any, str]:
    return choices.__contains__, "one of " + ", ".join(choices)


# JSON, unlike msgpack, has integers that are too long even to print.
_SIDE = (lambda value: type(value) is int and 0 < value < 2**64, "a positive integer")
_KEYS: dict[str, tuple[Any, str]] = {
    "camera": (is_camera_name, f"a string of 1 to {MAX_CAMERA_BYTES} bytes without NUL"),
    "encoding": _one_of(ENCODINGS),
    "width": _SIDE,
    "height": _SIDE,
    "frame_width": _SIDE,
    "frame_height": _SIDE,
    "seq": (_is_number, "a number"),
    "ts": (_is_number, "a number"),
    "labels_encoding": _one_of(LABEL_ENCODINGS),
    "labels_size": _one_of(LABEL_SIZES),
    "confidence": (lambda value: type(value) is bool, "true or false"),
    "min_confidence": (lambda value: _is_number(value) and 0 <= value <= 1, "a number from 0 to 1"),
}
