"""Pictures in and label maps out, with a size check before any pixel is decoded."""

import io
import os
import re
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError

Colour = tuple[int, int, int]  # red, green, blue
OnError = Callable[[OSError], None] | None  # hears of folders that cannot be listed; None raises

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 1 << 30
IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
    | {".gif", ".avif", ".heic", ".heif"}  # the last three are not decoded, but deserve an error, not silence
)
VIDEO_SUFFIXES = frozenset(
    {".avi", ".flv", ".h264", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts"}
    | {".webm", ".wmv"}
)
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
# What Pillow raises for a damaged file depends on the format and on where the damage is.
DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError)

# The limit here is the lower one, and comes with a better message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class TooLarge(InputError):
    """A picture has more pixels than allowed."""


def open_image(data: bytes, *, max_pixels: int = MAX_PIXELS, formats: Sequence[str] = FORMATS) -> Image.Image:
    """Read a picture's header only, and refuse it if decoding would give more than `max_pixels`."""
    try:
        image = Image.open(io.BytesIO(data), formats=list(formats))
    except Image.DecompressionBombError:
        raise TooLarge(f"the picture is over the limit of {max_pixels:,} pixels") from None
    except DECODE_ERRORS:
        raise InputError(f"not a readable picture ({', '.join(formats)})") from None
    if image.width * image.height > max_pixels:
        raise TooLarge(f"{image.width}x{image.height} is over the limit of {max_pixels:,} pixels")
    return image


def decode_image(data: bytes, *, max_pixels: int = MAX_PIXELS, formats: Sequence[str] = FORMATS) -> U8:
    """Decode to BGR, shape (height, width, 3), turned upright as its EXIF orientation says."""
    header = open_image(data, max_pixels=max_pixels, formats=formats)
    try:
        bgr = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        bgr = None
    if bgr is None:
        raise InputError(f"the {header.format} data is damaged or cut short")
    return np.asarray(bgr, np.uint8)


def read_image(path: Path) -> U8:
    """`decode_image` for a file; errors name it."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"over the limit of {MAX_FILE_BYTES:,} bytes")
        return decode_image(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def palette_png(labels: U8, colours: Sequence[Sequence[int]]) -> bytes:
    """A PNG whose pixel values are the class ids and which shows the class colours; "no label" is black."""
    image = Image.fromarray(labels)
    # All 256 entries, or Pillow would store fewer bits and lose the value 255.
    image.putpalette(bytes(channel for colour in colours for channel in colour).ljust(768, b"\0"))
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_type=zlib.Z_RLE)  # as quick as any, and half the size
    return buffer.getvalue()


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that a file manager adds on its own."""
    return name.startswith(".") or name.lower() in {"__macosx", "@eadir", "thumbs.db", "desktop.ini"}


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts frame9 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def walk(folder: Path, on_error: OnError = None, without: Path | None = None) -> Iterator[Path]:
    """Every visible file under a folder, in natural order. Follows links, but not round a loop."""

    def descend(folder: Path, barred: frozenset[Path | None]) -> Iterator[Path]:
        if (real := folder.resolve()) in barred:
            return
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: (natural_order(entry.name), entry.name))
        except OSError as error:
            if on_error is None:
                raise
            on_error(error)
            return
        for entry in entries:
            if is_hidden(entry.name):
                continue
            path = folder / entry.name
            if entry.is_dir():
                yield from descend(path, barred | {real})
            elif entry.is_file() or entry.is_symlink():  # a dead link deserves an error; a pipe would block
                yield path

    return descend(folder, frozenset({without}))


@dataclass(frozen=True)
class Input:
    """A picture or video that the user named, or that lies in a folder that they named."""

    path: Path
    relative: Path  # to that folder; the bare name for a file given directly

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES


def list_inputs(paths: Iterable[Path], on_error: OnError = None, without: Path | None = None) -> list[Input]:
    """Files as given, and the pictures and videos under folders, except under the folder `without`."""
    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    inputs = []
    for path in paths:
        if path.is_dir():
            found = (file for file in walk(path, on_error, without) if file.suffix.lower() in suffixes)
            inputs += [Input(file, file.relative_to(path)) for file in found]
        else:
            inputs.append(Input(path, Path(path.name)))
    return inputs
