"""Small copies of pictures and labels, and the contact sheet made of them."""

import math
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.errors import InputError
from textond.pipeline.media.overlay import legend, tint
from textond.trainer.datasets import Dataset, Sample

MOST_TILES = 36
_TILE = (320, 240)
_CAPTION, _GAP = 20, 4


def shrunk(sample: Sample, box: tuple[int, int]) -> tuple[U8, U8]:
    """A picture and its labels, fitted into (width, height)."""
    bgr, labels = sample.load()
    scale = min(box[0] / bgr.shape[1], box[1] / bgr.shape[0])
    size = max(1, round(bgr.shape[1] * scale)), max(1, round(bgr.shape[0] * scale))
    if scale < 0.25:  # widen the marks, or thin strokes would fall between the pixels that are kept
        widened = cv2.erode(labels, np.ones((round(1 / scale),) * 2, np.uint8))
        labels = np.where(labels == NO_LABEL, widened, labels).astype(np.uint8)
    return (
        np.asarray(cv2.resize(bgr, size, interpolation=cv2.INTER_AREA), np.uint8),
        np.asarray(cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8),
    )


def contact_sheet(dataset: Dataset) -> U8:
    """Up to MOST_TILES pictures tinted with their labels, above a legend (BGR)."""
    samples = _spread(dataset.samples)
    columns = min(len(samples), 6, math.ceil(math.sqrt(1.5 * len(samples))))
    width, height = _TILE[0] + _GAP, _TILE[1] + _CAPTION + _GAP
    sheet = np.full((math.ceil(len(samples) / columns) * height, columns * width, 3), 32, np.uint8)
    with ThreadPoolExecutor(4) as pool:
        tiles = pool.map(lambda sample: tint(*shrunk(sample, _TILE), dataset.colours), samples)
        for index, (sample, tile) in enumerate(zip(samples, tiles, strict=True)):
            top, left = index // columns * height, index % columns * width
            cell = sheet[top : top + height, left : left + _TILE[0]]
            cell[_CAPTION : _CAPTION + tile.shape[0], : tile.shape[1]] = tile
            name = sample.name.encode(errors="replace").decode()  # OpenCV crashes on a lone surrogate
            caption = name if len(name) <= 44 else f"{name[:28]}...{name[-13:]}"
            cv2.putText(
                cell, caption, (2, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.42, (240, 240, 240), 1, cv2.LINE_AA
            )
    shown = np.flatnonzero(np.sum([sample.pixels for sample in samples], axis=0))
    key = legend(shown.tolist(), dataset.classes, dataset.colours, sheet.shape[1])
    return np.vstack([sheet, key])


def encoded_sheet(sheet: U8, suffix: str) -> bytes:
    if suffix.lower() not in {".jpg", ".jpeg", ".png"}:
        raise InputError("the sheet's name must end in .jpg or .png")
    return cv2.imencode(suffix, sheet)[1].tobytes()


def _spread(samples: list[Sample]) -> list[Sample]:
    """The picture with most of each class, as far as there is room, and others from all over the set."""
    examples = np.argmax([sample.pixels for sample in samples], axis=0).tolist()
    evenly = np.linspace(0, len(samples) - 1, MOST_TILES).round().astype(int).tolist()
    chosen = list(dict.fromkeys(examples + evenly[::2] + evenly[1::2]))[:MOST_TILES]
    return [samples[index] for index in sorted(chosen)]
