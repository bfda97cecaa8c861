"""Label Studio's brush strokes: run-length coded in its JSON, or exported as one PNG each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import MAX_PIXELS
from textond.trainer.datasets.dataset import Size
from textond.trainer.datasets.files import File
from textond.trainer.datasets.shapes.geometry import decode_stencil, paint_stencil

_PNG_NAME = re.compile(
    r"task-(?P<task>\d+)-annotation-(?P<annotation>\d+)-by-[^-]*-[^-]+-(?P<label>.+)-\d+\.png", re.IGNORECASE
)


def _decode_runs(data: bytes, size: Size) -> U8:
    """The opacity of each pixel, from RGBA bytes in the bit stream of the JavaScript package rle-pack.

    The stream starts with the number of values (32 bits), their width less one (5), and four widths for run
    lengths, each less one (4). A run is a flag (1), which of those widths it uses (2), its length less one,
    and then one value to repeat if the flag is set, or else every value.
    """
    bits, place = f"{int.from_bytes(data):0{8 * len(data)}b}", 0

    def take(count: int) -> int:
        nonlocal place
        place += count
        if place > len(bits):
            raise InputError("a brush stroke is cut short")
        return int(bits[place - count : place], 2)

    total = 4 * size[0] * size[1]
    if size[0] * size[1] > MAX_PIXELS or take(32) != total or take(5) != 7:
        raise InputError(f"a brush stroke does not fit its picture of {size[0]}x{size[1]}")
    widths = [take(4) + 1 for _ in range(4)]
    rgba = bytearray()
    while len(rgba) < total:
        repeats = take(1)
        length = take(widths[take(2)]) + 1
        rgba += bytes([take(8)]) * length if repeats else take(8 * length).to_bytes(length)
    return np.frombuffer(rgba, np.uint8, total)[3::4].reshape(size[::-1])


def _solid(opacity: U8) -> U8:
    """1 inside a stroke, whose edge is smoothed."""
    return np.asarray(opacity > opacity.max() // 2, np.uint8)


def _paint(canvas: Image.Image, value: int, opacity: U8) -> None:
    # The sizes differ only where Label Studio took the picture's before its EXIF turn.
    stencil = cv2.resize(_solid(opacity), canvas.size, interpolation=cv2.INTER_NEAREST_EXACT)
    paint_stencil(canvas, value, np.asarray(stencil, np.uint8))


@dataclass(frozen=True)
class CodedStroke:
    """A stroke in the JSON export."""

    data: bytes
    size: Size

    def paint(self, canvas: Image.Image, value: int) -> None:
        _paint(canvas, value, _decode_runs(self.data, self.size))


@dataclass(frozen=True)
class StrokeFile:
    """A stroke in the export "Brush labels to PNG". Only its name ties it to a task and a class."""

    file: File
    task: int
    annotation: int
    label: str

    def measure(self) -> tuple[int, Size]:
        """How many pixels it covers, and the size of its picture."""
        solid = _solid(decode_stencil(self.file.read()))
        return int(np.count_nonzero(solid)), (solid.shape[1], solid.shape[0])

    def paint(self, canvas: Image.Image, value: int) -> None:
        _paint(canvas, value, decode_stencil(self.file.read()))


def stroke_files(files: Sequence[File]) -> list[StrokeFile]:
    """The files that are named as Label Studio names its brush PNGs."""
    matches = ((file, _PNG_NAME.fullmatch(file.name.rpartition("/")[2])) for file in files)
    return [StrokeFile(file, int(m["task"]), int(m["annotation"]), m["label"]) for file, m in matches if m]
