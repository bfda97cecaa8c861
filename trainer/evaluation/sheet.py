"""Small copies of pictures and labels, and the contact sheet made of them."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.frame import resize_labels
from textond.pipeline.media.images import Colour
from textond.pipeline.media.lettering import LINE_HEIGHT, text_width, write
from textond.pipeline.media.overlay import INK, PAPER, legend, tint
from textond.trainer.datasets import Dataset, Sample

MOST_TILES = 36
_TILE = (320, 240)
_GAP = 4
_STRIPE = 5  # pixels


def shrunk(bgr: U8, box: tuple[int, int]) -> U8:
    """A picture, fitted into (width, height)."""
    scale = min(box[0] / bgr.shape[1], box[1] / bgr.shape[0])
    size = max(1, round(bgr.shape[1] * scale)), max(1, round(bgr.shape[0] * scale))
    return np.asarray(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), np.uint8)


def labels_for(small: U8, labels: U8) -> U8:
    """Labels at the size of a `shrunk` picture."""
    scale = len(small) / len(labels)
    if scale < 0.25:  # widen the marks, or thin strokes would fall between the pixels that are kept
        widened = cv2.erode(labels, np.ones((round(1 / scale),) * 2, np.uint8))
        labels = np.where(labels == NO_LABEL, widened, labels).astype(np.uint8)
    return resize_labels(labels, *small.shape[:2])


def contact_sheet(dataset: Dataset) -> U8:
    """Up to MOST_TILES pictures tinted with their labels, above a legend (BGR). Suggestions are striped."""
    samples = _spread(dataset.samples)
    columns = min(len(samples), 6, math.ceil(math.sqrt(1.5 * len(samples))))
    width, height = _TILE[0] + _GAP, _TILE[1] + LINE_HEIGHT + _GAP
    sheet = np.full((math.ceil(len(samples) / columns) * height, columns * width, 3), PAPER, np.uint8)
    with ThreadPoolExecutor(4) as pool:
        tiles = pool.map(lambda sample: _tile(sample, dataset.colours), samples)
        for index, (sample, tile) in enumerate(zip(samples, tiles, strict=True)):
            top, left = index // columns * height, index % columns * width
            cell = sheet[top : top + height, left : left + _TILE[0]]
            cell[LINE_HEIGHT : LINE_HEIGHT + tile.shape[0], : tile.shape[1]] = tile
            write(cell, _caption(sample.name), 2, 0, INK)
    shown = np.flatnonzero(np.sum([sample.pixels + sample.suggested_pixels() for sample in samples], axis=0))
    strips = [legend(shown.tolist(), dataset.classes, dataset.colours, sheet.shape[1])]
    if any(sample.suggestion for sample in samples):
        strips.append(np.full((LINE_HEIGHT, *sheet.shape[1:]), PAPER, np.uint8))
        write(strips[-1], "Striped: model-labelled, and not corrected", 4, 0, INK)
    return np.vstack([sheet, *strips])


def _tile(sample: Sample, colours: Sequence[Colour]) -> U8:
    bgr, own = sample.load()
    small = shrunk(bgr, _TILE)
    labels = labels_for(small, own)
    if (suggested := sample.suggested()) is not None:
        stripes = np.indices(labels.shape).sum(axis=0) // _STRIPE % 2 == 0
        labels = np.where(stripes & (labels == NO_LABEL), labels_for(small, suggested), labels)
    return tint(small, labels, colours)


def _caption(name: str) -> str:
    """The name, without as much of its middle as it takes to fit over a tile."""
    caption, kept = name, min(len(name), 60)
    while text_width(caption) > _TILE[0]:
        kept -= 2
        caption = f"{name[: kept // 2]}...{name[-(kept // 2) :]}"
    return caption


def encoded_sheet(sheet: U8, suffix: str) -> bytes:
    """A sheet as the bytes of a file with that suffix."""
    return cv2.imencode(suffix, sheet)[1].tobytes()


def _spread(samples: list[Sample]) -> list[Sample]:
    """The picture with most of each class, as far as there is room, and others from all over the set."""
    examples = np.argmax([sample.pixels for sample in samples], axis=0).tolist()
    evenly = np.linspace(0, len(samples) - 1, MOST_TILES).round().astype(int).tolist()
    chosen = list(dict.fromkeys(examples + evenly[::2] + evenly[1::2]))[:MOST_TILES]
    return [samples[index] for index in sorted(chosen)]
