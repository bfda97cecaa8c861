"""Pictures in and label maps out, with a size check before any pixel is decoded."""

import io
import os
import re
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from textond.pipeline.arrays import U8
from textond.pipeline.errors import InputError
from textond.pipeline.frame import halvings
from textond.pipeline.media import tiff
from textond.pipeline.media.depth import WHOLE_RANGE, Levels, Pixels, check_depth, to_8_bits
from textond.pipeline.media.jpeg import decode_jpeg

Colour = tuple[int, int, int]  # red, green, blue
OnError = Callable[[OSError], None] | None  # hears of folders that cannot be listed; None raises

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 1 << 30
IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jfif", ".jpe", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
    | {".gif", ".avif", ".heic", ".heif"}
)
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF", "HEIF", "AVIF")
# What Pillow raises for a damaged file depends on the format and on where the damage is.
DECODE_ERRORS = (OSError, ValueError, SyntaxError, EOFError)
# Formats that are not decoded, by a mark in their first bytes.
_UNSUPPORTED = {
    b"\x0cJXL ": "JPEG XL",
    b"\xff\x0a": "JPEG XL",
    b"\x0cjP  ": "JPEG 2000",
    b"SIMPLE  =": "FITS",
    b"8BPS": "Photoshop",
    b"gimp xcf": "GIMP",
    b"v/1\x01": "OpenEXR",
    b"%PDF": "PDF",
    b"<svg": "SVG",
}
# Most are TIFF files, of which only the preview would be read.
_RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"})
_EXPORT = "is not supported; export it as JPEG, PNG or TIFF"
# For each EXIF orientation: whether rows and columns swap, and then OpenCV's code for the flip.
_TURNS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}

# The limit here is the lower one, and comes with a better message.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class TooLarge(InputError):
    """A picture has more pixels than allowed."""


def open_image(
    data: bytes | BinaryIO, *, max_pixels: int = MAX_PIXELS, formats: Sequence[str] = FORMATS
) -> Image.Image:
    """Read a picture's header only, and refuse it if decoding would give more than `max_pixels`."""
    file = io.BytesIO(data) if isinstance(data, bytes) else data
    start = file.read(16)
    if "HEIF" in formats and start[4:8] == b"ftyp":
        import pi_heif  # only when needed, as it loads a video decoder

        pi_heif.register_heif_opener()
    try:
        image = _open(file, start, formats)
    except Image.DecompressionBombError:
        raise TooLarge(f"the picture is over the limit of {max_pixels:,} pixels") from None
    except DECODE_ERRORS:
        if name := next((name for mark, name in _UNSUPPORTED.items() if mark in start), None):
            raise InputError(f"the {name} format {_EXPORT}") from None
        raise InputError(f"not a readable picture ({', '.join(formats)})") from None
    if image.width * image.height > max_pixels:
        raise TooLarge(f"{image.width}x{image.height} is over the limit of {max_pixels:,} pixels")
    return image


def _open(file: BinaryIO, start: bytes, formats: Sequence[str]) -> Image.Image:
    try:
        return Image.open(file, formats=[name for name in formats if name != "HEIF" or name in Image.OPEN])
    except UnidentifiedImageError:
        if "TIFF" in formats and start.startswith(tiff.SIGNATURES):
            return tiff.TiffHeader(file)
        raise


def fitted_size(width: int, height: int, longest_side: int | None) -> tuple[int, int]:
    """The width and height after scaling down, never up, to `longest_side`."""
    scale = min(1.0, longest_side / max(width, height)) if longest_side else 1.0
    return max(1, round(width * scale)), max(1, round(height * scale))


def decode_pixels(
    data: bytes,
    *,
    max_pixels: int = MAX_PIXELS,
    formats: Sequence[str] = FORMATS,
    longest_side: int | None = None,
    keep_depth: bool = True,
) -> Pixels:
    """Decode a picture, turned upright as its EXIF orientation says.

    An 8-bit picture becomes BGR. A deep one keeps its values, as uint16 or float32, and stays grey if it is.
    A picture over `longest_side` is scaled down to it; a JPEG is then also quicker to decode.
    """
    header = open_image(data, max_pixels=max_pixels, formats=formats)
    size = fitted_size(*header.size, longest_side)
    pixels = _decode(data, header, size, keep_depth)
    if size == header.size:
        return pixels
    upright = sorted(size, reverse=pixels.shape[1] > pixels.shape[0])
    return cast(Pixels, cv2.resize(pixels, upright, interpolation=cv2.INTER_AREA))


def decode_reduced_jpeg(data: bytes, least_side: int, max_pixels: int) -> tuple[Pixels, tuple[int, int]]:
    """Upright BGR, halved up to three times in decoding, and the (width, height) of the whole picture."""
    header = open_image(data, max_pixels=max_pixels, formats=["JPEG"])
    factor = 2 ** min(halvings(*header.size, least_side), 3)
    bgr = _decode(data, header, (-(-header.width // factor), -(-header.height // factor)), False)
    return bgr, header.size[::-1] if _turn(header)[0] else header.size


def decode_frame(data: bytes, levels: Levels | None, *, longest_side: int | None = None) -> Pixels:
    """A picture for a model with these levels to segment. Raises InputError if its depth does not suit."""
    # OpenCV rounds some 16-bit files and truncates others. Models of format 1 learnt from just that.
    pixels = decode_pixels(data, longest_side=longest_side, keep_depth=levels != WHOLE_RANGE)
    check_depth(pixels, levels)
    return pixels


def decode_image(data: bytes, levels: Levels | None = None, *, longest_side: int | None = None) -> U8:
    """`decode_frame`, as 8-bit BGR of shape (height, width, 3)."""
    return to_8_bits(decode_frame(data, levels, longest_side=longest_side), levels)


def _decode(data: bytes, header: Image.Image, least_size: tuple[int, int], keep_depth: bool) -> Pixels:
    try:
        pixels = _decode_upright(data, header, least_size, keep_depth)
    except (cv2.error, RuntimeError, *DECODE_ERRORS):
        pixels = None
    if pixels is None and isinstance(header, tiff.TiffHeader):
        raise InputError("the TIFF is damaged, or of a kind that is not supported; export it as grey or RGB")
    if pixels is None:
        raise InputError(f"the {header.format} data is damaged or cut short")
    if pixels.dtype == np.uint8 and pixels.ndim == 2:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    return cast(Pixels, pixels if pixels.dtype in (np.uint8, np.uint16) else pixels.astype(np.float32))


def _turn(header: Image.Image) -> tuple[bool, int | None]:
    with suppress(*DECODE_ERRORS):  # damaged EXIF data does not spoil the picture
        return _TURNS.get(header.getexif().get(ExifTags.Base.Orientation, 1), (False, None))
    return False, None


def _decode_upright(
    data: bytes, header: Image.Image, least_size: tuple[int, int], keep_depth: bool
) -> cv2.typing.MatLike | None:
    bgr: cv2.typing.MatLike | None
    if header.format in ("JPEG", "MPO"):
        bgr = decode_jpeg(data, least_size)
    elif header.format in ("HEIF", "AVIF"):
        bgr = cv2.cvtColor(np.asarray(header.convert("RGB")), cv2.COLOR_RGB2BGR)
    else:
        coded = np.frombuffer(data, np.uint8)  # OpenCV turns these too
        bgr = None if keep_depth else cv2.imdecode(coded, cv2.IMREAD_COLOR)  # None for floats
        return cv2.imdecode(coded, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR) if bgr is None else bgr
    swapped, flip = _turn(header)
    if bgr is not None and swapped:
        bgr = cv2.transpose(bgr)
    return bgr if bgr is None or flip is None else cv2.flip(bgr, flip)


def read_pixels(path: Path) -> Pixels:
    """`decode_pixels` for a file; errors name it."""
    with _contents(path) as data:
        return decode_pixels(data)


def read_frame(path: Path, levels: Levels | None) -> Pixels:
    """`decode_frame` for a file; errors name it."""
    return read_reduced(path, levels, None)[0]


def read_reduced(path: Path, levels: Levels | None, least_side: int | None) -> tuple[Pixels, tuple[int, int]]:
    """`read_frame`, with the picture's (width, height). A JPEG is reduced as `least_side` allows."""
    with _contents(path) as data:
        if least_side and data.startswith(b"\xff\xd8"):
            return decode_reduced_jpeg(data, least_side, MAX_PIXELS)
        pixels = decode_frame(data, levels)
        return pixels, (pixels.shape[1], pixels.shape[0])


def read_image(path: Path, levels: Levels | None = None, *, longest_side: int | None = None) -> U8:
    """`decode_image` for a file; errors name it."""
    with _contents(path) as data:
        return decode_image(data, levels, longest_side=longest_side)


@contextmanager
def _contents(path: Path) -> Iterator[bytes]:
    try:
        if path.suffix.lower() in _RAW_SUFFIXES:
            raise InputError(f"a camera's raw format {_EXPORT}")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"over the limit of {MAX_FILE_BYTES:,} bytes")
        yield path.read_bytes()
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
