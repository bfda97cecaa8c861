"""Tells masks from photographs by their content."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from PIL import Image

from textond.pipeline.media.images import DECODE_ERRORS, decode_pixels, open_image
from textond.pipeline.media.tiff import TiffHeader
from textond.trainer.datasets.files import File
from textond.trainer.datasets.findings import Findings
from textond.trainer.datasets.masks.pixels import LOSSY_FORMATS

_SAMPLED_FILES = 5  # of each series
_SAMPLED_ROWS = 64
_FEW_COLOURS = 32


def masks_among(files: Sequence[File]) -> set[File]:
    """The files that look like masks.

    Files whose paths differ only in their numbers are judged together from a few of them. That is quick, and
    keeps an empty mask with the masks and a black frame with the photographs.
    """
    series = defaultdict(list)
    for file in files:
        series[file.folded.parent, re.sub(r"\d+", "0", file.folded.name)].append(file)
    groups = list(series.values())
    scores = Findings().attempt(_score_series, groups, lambda group: group[0].name)
    by_folder: dict[object, int] = defaultdict(int)
    for group, score in zip(groups, scores, strict=True):
        by_folder[group[0].folded.parent, group[0].folded.suffix] += score
    masks: set[File] = set()
    for group, score in zip(groups, scores, strict=True):
        path = group[0].folded
        blank_masks = by_folder[path.parent, path.suffix] >= (1 if path.suffix in {".jpg", ".jpeg"} else 0)
        if score > 0 or (score == 0 and blank_masks):
            masks.update(group)
    return masks


def _score_series(files: Sequence[File]) -> int:
    step = -(-len(files) // _SAMPLED_FILES)
    return int(np.sign(sum(map(_score, files[::step]))))


def _is_deep_colour(image: Image.Image) -> bool:
    """Pillow would keep only the high byte of such a picture, which can then look flat."""
    layout = str(getattr(image, "tile", ""))
    return isinstance(image, TiffHeader) or (
        len(image.getbands()) > 1 and bool(re.search(";16|'ppm'", layout))
    )


def _score(file: File) -> int:
    """1 for a mask, -1 for a photograph, and 0 for a file that is blank or cannot be read."""
    try:
        image = open_image(data := file.read())
        if _is_deep_colour(image):
            image = Image.fromarray(np.atleast_3d(decode_pixels(data)).sum(axis=2, dtype=np.float32))
        lossy = image.format in LOSSY_FORMATS
        image.draft(None, (512, 512))
        rows = image.resize((image.width, min(image.height, _SAMPLED_ROWS)), Image.Resampling.NEAREST)
        if lossy:
            pixels = np.asarray(rows.convert("L"))
        else:
            in_colour = len(rows.getbands()) > 1
            pixels = np.asarray(rows.convert("RGBA")).view("<u4")[..., 0] if in_colour else np.asarray(rows)
    except DECODE_ERRORS:
        return 0
    if pixels.min() == pixels.max():
        return 0
    if lossy:  # only black and white survive as a mask
        off = np.minimum(pixels, 255 - pixels)
        return 1 if (off <= 8).mean() > 0.7 and (off <= 64).mean() > 0.93 and pixels.max() > 191 else -1
    counts = np.sort(np.unique(pixels, return_counts=True)[1])
    flat = (pixels[:, 1:] == pixels[:, :-1]).mean() if pixels.shape[1] > 1 else 0
    return 1 if flat > 0.8 and counts[-_FEW_COLOURS:].sum() > 0.95 * pixels.size else -1
