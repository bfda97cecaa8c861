"""What the teacher can learn from the pixels that strokes leave unlabelled.

People paint a small class far more than its share, so a head that is fitted to strokes finds too much of
it. The classes' real frequencies are estimated from its own labels (Saerens, Latinne and Decaestecker, 2002).
"""

from collections.abc import Sequence

import numpy as np

from textond.pipeline.arrays import F32, F64, NO_LABEL
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Heads
from textond.pipeline.terms.evidence import PixelScores
from textond.pipeline.terms.teacher.heads import apply_heads
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.teacher.examples import AREA_POWER

_SURE = 0.7  # the teacher's labels below this probability are not learnt from
_STEPS = 2
_LARGEST_SHIFT = 2.5  # in log-odds, so that no painted class is ruled out
_SAMPLED = np.s_[::3, ::3]


def is_unfinished(picture: Picture) -> bool:
    """Whether most of a picture has no label, as with strokes or rough outlines."""
    return picture.mass < picture.labels.size / 2


def guess(heads: Heads, tokens: F32, frame: Frame) -> PixelScores:
    """The heads' two likeliest classes for each pixel, without the frame's padding."""
    pixels = apply_heads(heads, tokens.astype(np.float32), frame)[1]
    return PixelScores._make(each[: frame.height, : frame.width] for each in pixels)


def prior_shift(pictures: Sequence[Picture], guesses: Sequence[PixelScores | None], classes: int) -> F64:
    """For each class, the log of its frequency in the pictures over its frequency among their labels.

    `guesses` are by heads that were fitted to those labels. A finished picture needs none.
    """
    labelled = np.array([picture.pixels[:classes] / picture.mass for picture in pictures])
    areas = np.array([picture.mass for picture in pictures]) ** AREA_POWER
    before, shift = areas @ labelled / areas.sum(), np.zeros(classes)
    for _ in range(_STEPS):
        shares = labelled.copy()
        for own, pixels in zip(shares, guesses, strict=True):
            if pixels:
                first, second, lead = pixels.first[_SAMPLED], pixels.second[_SAMPLED], pixels.lead[_SAMPLED]
                labels = np.where(lead + shift[first] - shift[second] >= 0, first, second)
                own[:] = np.bincount(labels.ravel(), minlength=classes) / labels.size
        ratio = (areas @ shares / areas.sum() + 1e-4) / (before + 1e-4)
        shift = np.log(ratio).clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
    return shift


def taught(picture: Picture, pixels: PixelScores) -> Picture:
    """The guessed labels wherever they are sure and the picture has none, weighted by probability."""
    chances = pixels.chances()
    new = (chances >= _SURE) & (picture.labels == NO_LABEL)
    return Picture(picture.bgr, np.where(new, pixels.first, np.uint8(NO_LABEL)), chances)


def completed(picture: Picture, pixels: PixelScores) -> Picture:
    """The picture's own labels and the `taught` ones, which all together weigh less."""
    own = picture.labels != NO_LABEL
    labels = np.where(own, picture.labels, taught(picture, pixels).labels)
    return Picture(picture.bgr, labels, np.where(own, np.float32(1), np.float32(own.mean())))
