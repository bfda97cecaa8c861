"""Mask files, decoded without conversion and held as runs of equal pixels.

A mask has few runs, so everything after decoding costs little however large it is.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from textond.pipeline.arrays import I64, NO_LABEL, Mask
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import DECODE_ERRORS, Colour, open_image
from textond.trainer.datasets.dataset import Size

# What may identify a class: the colour shown, the number stored, or the grey shown. The last two
# differ only where a PNG optimiser has given a grey mask a palette.
Aspect = Literal["colour", "index", "grey"]
ABSENT = -2  # a colour pixel has no index, and a 16-bit one no colour
LOSSY_FORMATS = {"JPEG", "MPO"}
_COLOUR_FLAG = 1 << 24
_GREY = 0x010101
_MOST_SHADES = 50_000


def pack_colour(colour: Colour) -> int:
    """A colour as one number, red in the lowest byte."""
    return int.from_bytes(bytes(colour), "little")


def unpack_colour(code: int) -> Colour:
    """The colour that `pack_colour` gave this number."""
    red, green, blue = code.to_bytes(3, "little")
    return red, green, blue


@dataclass(frozen=True)
class Shades:
    """A mask's distinct pixel values; every array has one element for each."""

    codes: dict[Aspect, I64]
    transparent: Mask
    counts: I64


@dataclass(frozen=True)
class Runs:
    """A decoded mask: along its rows, each run's index in `shades` and its length."""

    size: Size
    lossy: bool
    shades: Shades
    shade_of_run: I64
    lengths: I64


def decode_mask(data: bytes) -> Runs:
    """A mask file's pixels as they are stored, turned as its own EXIF orientation says."""
    image = open_image(data)
    lossy = image.format in LOSSY_FORMATS
    try:
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
    except DECODE_ERRORS as error:
        raise InputError(f"the mask is damaged or cut short ({error})") from None
    if image.mode == "1":
        image = image.convert("L")
    in_colour = len(image.getbands()) > 1
    flat = np.asarray(image.convert("RGBA")).view("<u4").ravel() if in_colour else np.asarray(image).ravel()

    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    lengths = np.diff(starts, append=flat.size)
    stored, shade_of_run = np.unique(flat[starts], return_inverse=True)
    if len(stored) > _MOST_SHADES:
        raise InputError(f"has {len(stored):,} different colours, so it is a photograph and not a mask")
    if image.mode == "F" and (stored != np.round(stored)).any():
        raise InputError("the mask holds fractions, as probabilities do; class values are whole numbers")
    values = stored.astype(np.int64)
    counts = np.bincount(shade_of_run, lengths).astype(np.int64)
    if in_colour:
        shades = colour_shades(values, counts)
    elif image.mode == "P":
        shades = _palette_shades(values, counts, image)
    else:
        shades = _number_shades(values, counts)
    return Runs(image.size, lossy, shades, shade_of_run, lengths)


def _grey_of(colours: I64) -> I64:
    return np.where(colours % _GREY == 0, colours // _GREY, ABSENT)


def colour_shades(rgba: I64, counts: I64) -> Shades:
    """The shades of packed colours that have their opacity in the fourth byte."""
    colours = rgba % _COLOUR_FLAG
    transparent = rgba < _COLOUR_FLAG
    if transparent.all() and len(rgba) > 1:  # a fourth channel that was only padding
        transparent = ~transparent
    grey = _grey_of(colours)
    return Shades({"colour": colours, "index": grey, "grey": grey}, transparent, counts)


def _palette_shades(indices: I64, counts: I64, image: Image.Image) -> Shades:
    image.apply_transparency()
    palette = np.frombuffer(bytes(image.getpalette("RGBA") or []).ljust(1024, b"\xff"), "<u4").astype(
        np.int64
    )
    shown = colour_shades(palette[indices], counts)
    colours, grey = shown.codes["colour"], shown.codes["grey"]
    optimised = indices[-1] == len(indices) - 1 and len(set(grey)) == len(grey) and ABSENT not in grey
    codes: dict[Aspect, I64] = {"colour": colours, "index": indices, "grey": grey if optimised else indices}
    return Shades(codes, shown.transparent, counts)


def _number_shades(values: I64, counts: I64) -> Shades:
    values = np.where(np.isin(values, [-1, 0xFFFF]), NO_LABEL, values)  # "all bits set" in wider types
    colours = np.where((values >= 0) & (values <= 255), values * _GREY, ABSENT)
    return Shades({"colour": colours, "index": values, "grey": values}, np.zeros(len(values), bool), counts)
