"""What comes back from the daemon."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textond.client import protocol
from textond.client.protocol import Buffer, Fields, FrameError


@dataclass(frozen=True)
class _Message:
    camera: str
    fields: Fields = field(repr=False)  # the whole map, with any keys newer than this client

    @classmethod
    def unpack(cls, data: Buffer) -> Self:
        """Read a packed map. Raises FrameError if it is the daemon's refusal."""
        message = protocol.unpack(data)
        if error := message.get("error"):
            raise FrameError(error["code"], error["message"])
        if message.get("v") != protocol.VERSION:
            raise FrameError("bad_version", f"the daemon speaks protocol version {message.get('v')}")
        return cls(message["camera"], message, *map(message.get, cls.__match_args__[2:]))


@dataclass(frozen=True)
class Result(_Message):
    """One frame's labels. docs/protocol.md describes each field."""

    seq: float | None
    ts: float | None
    width: int
    height: int
    classes: list[str]
    model: str
    coverage: dict[str, float]
    unknown: float
    status: str
    novelty: float
    zones: dict[str, dict[str, Any]]
    rules: dict[str, dict[str, Any]]
    timings: dict[str, float]
    margin: float | None  # None from a daemon that gives no margins
    reason: str | None
    teacher_age: float | None

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """Class ids, shape (height, width); 255 is "no label"."""
        if self.fields["encoding"] == "none":
            raise ValueError('this result has no label map, because labels_size is "none"')
        return self._plane("labels")

    @cached_property
    def confidence(self) -> NDArray[np.uint8] | None:
        """0 to 255 for each pixel, if it was asked for."""
        return self._plane("confidence") if "confidence" in self.fields else None

    def _plane(self, key: str) -> NDArray[np.uint8]:
        if self.fields["encoding"] == "png":
            from PIL import Image

            return np.array(Image.open(io.BytesIO(self.fields[key])), np.uint8)
        return np.frombuffer(self.fields[key], np.uint8).reshape(self.height, self.width).copy()


@dataclass(frozen=True)
class Event(_Message):
    """A rule (`type` "rule") or a camera's status (`type` "status") went from `previous` to `state`."""

    type: str
    rule: str | None
    zone: str | None
    state: str
    previous: str
    value: float | None
    time: float
    number: int | None  # counts the camera's events from 1; None from a daemon that does not number them
    reason: str | None  # for a status other than "ok"
