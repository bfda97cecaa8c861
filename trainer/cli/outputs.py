"""Saves models, sheets and reports, and never in place of a file that is the user's.

A sheet or report carries a seal: a comment with a checksum of the rest of the file. So one that somebody has
drawn on or edited counts as theirs.
"""

import os
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from textond.pipeline.errors import InputError
from textond.pipeline.host.atomic import replacing

Kind = Literal["model", "sheet", "report"]
_LARGEST_SEALED = 256 << 20  # bytes; a larger file is none of ours, and is not read to find out


@dataclass(frozen=True)
class Output:
    """A file that a command is going to write."""

    path: Path
    kind: Kind

    def prepare(self, inputs: Iterable[Path]) -> None:
        """Find out now, and not after the work, whether the result can be saved."""
        if self.kind == "sheet" and self.path.suffix.lower() not in {".jpg", ".jpeg", ".png"}:
            raise InputError("the sheet's name must end in .jpg or .png")
        if self.path.exists() and any(self.path.samefile(other) for other in inputs):
            raise InputError(f"{self.path} is also an input; choose another name for the output")
        self._refuse_foreign_file()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self.path.parent, os.W_OK):
            raise InputError(f"{self.path.parent} is not writable")

    def save(self, data: bytes) -> None:
        """Write the file, whole or not at all."""
        self._refuse_foreign_file()  # one may have appeared during the work
        with replacing(self.path) as file:
            file.write(data if self.kind == "model" else _sealed(data))

    def _refuse_foreign_file(self) -> None:
        if self.path.exists() and not self._is_replaceable():
            raise InputError(
                f"{self.path} exists and is not a {self.kind} as trainer wrote it, so it is left alone; "
                "choose another name for the output, or delete that file"
            )

    def _is_replaceable(self) -> bool:
        if not self.path.is_file():
            return False
        size = self.path.stat().st_size
        if size == 0:  # as mktemp leaves it
            return True
        if self.kind == "model":
            return _is_model(self.path)
        return size <= _LARGEST_SEALED and _has_intact_seal(self.path.read_bytes())


def _is_model(path: Path) -> bool:
    from textond.pipeline.model.model_file import read_model_bytes, unseal

    try:
        unseal(read_model_bytes(path))
    except InputError:
        return False
    return True


def _png_text(text: bytes) -> bytes:
    chunk = b"tEXtComment\0" + text
    return (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)


def _comment_syntax(data: bytes) -> tuple[Callable[[bytes], bytes], int]:
    """How this file's format writes a comment, and the length of the end marker that must follow it."""
    if data.startswith(b"\x89PNG"):
        return _png_text, 12
    if data.startswith(b"\xff\xd8"):
        return lambda text: b"\xff\xfe" + (len(text) + 2).to_bytes(2) + text, 2
    return lambda text: b"<!-- " + text + b" -->\n", 0


def _seal_text(data: bytes) -> bytes:
    return b"textond %08x" % zlib.crc32(data)


def _sealed(data: bytes) -> bytes:
    comment, tail = _comment_syntax(data)
    end = len(data) - tail
    return data[:end] + comment(_seal_text(data)) + data[end:]


def _has_intact_seal(data: bytes) -> bool:
    comment, tail = _comment_syntax(data)
    end = len(data) - tail
    return _sealed(data[: end - len(comment(_seal_text(b"")))] + data[end:]) == data
