"""Frames from imagezmq's ImageSender, put into the terms of our own protocol."""

import json
from collections.abc import Sequence
from typing import Any

from textond.client import protocol
from textond.client.protocol import Buffer, Fields, FrameError


def translate(parts: Sequence[Buffer], peer: str, fields: Fields) -> None:
    """Fill `fields` from imagezmq's JSON header. After a FrameError it holds the camera, if that is known."""
    protocol.check_header_size(parts[0])
    try:
        header = json.loads(bytes(parts[0]))
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or "msg" not in header:
        raise FrameError("bad_header", "the first part is not imagezmq's JSON header")
    fields |= {"v": protocol.VERSION, "camera": _camera(header["msg"]) or f"imagezmq {peer}".strip()}
    if "shape" not in header:
        fields["encoding"] = protocol.compressed_encoding(parts[-1]) or "jpeg"
        return
    match header.get("dtype"), header["shape"]:
        case "uint8", [height, width] | [height, width, 1]:
            fields |= {"encoding": "gray8", "width": width, "height": height}
        case "uint8", [height, width, 3]:
            fields |= {"encoding": "bgr8", "width": width, "height": height}
        case _:
            raise FrameError("bad_image", "send a uint8 array that is grey, or BGR with three channels")


def _camera(msg: Any) -> str | None:
    """`msg` is usually the camera's name, but may be any JSON value."""
    if isinstance(msg, dict):
        msg = msg.get("camera", msg.get("name"))
    return str(msg) if type(msg) in (str, int) else None
