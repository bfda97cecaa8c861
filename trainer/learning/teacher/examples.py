"""What the teacher's heads need of one labelled picture. It depends on no other, so it can be kept."""

from dataclasses import dataclass

import cv2
import numpy as np

from textond.pipeline.arrays import F32, F64, I32, NO_LABEL, U8
from textond.pipeline.terms.pixels.features import describe_pixels, pixel_planes
from textond.trainer.learning.augment import rebalance, relight
from textond.trainer.learning.pictures import Picture

# A large polygon says little more than a smaller one: a picture counts as its labelled area to this power.
AREA_POWER = 0.7


@dataclass(frozen=True, eq=False)
class Example:
    """A picture's tokens, and a sample of its labelled pixels in which rare classes are well represented."""

    tokens: F32  # (rows, columns, components); any float type
    shape: tuple[int, int]  # of the pixels that the tokens cover
    token_labels: F32  # (rows * columns, classes): the labelled area of each class in each token
    pixels: I32  # (n, 2)
    labels: U8
    features: F32  # (n, PIXEL_FEATURES)
    areas: F64  # that each of the pixels stands for

    @property
    def class_areas(self) -> F64:
        """The weighted area of each class."""
        return np.bincount(self.labels, self.areas, self.token_labels.shape[1]).astype(np.float64)


def make_example(
    picture: Picture,
    tokens: F32,
    delta: int,
    classes: int,
    count: int,
    relighting: float,
    rng: np.random.Generator,
) -> Example:
    """Sample `count` pixels of a picture with any labels. `tokens` are those of `picture.frame(delta)`.

    Half of the pixels are described under another light, so that the fine head does not lean on this one.
    """
    frame, area = picture.frame(delta), picture.pixels[:NO_LABEL]
    balanced = np.append(np.maximum(area, 1) ** -0.75, 0.0)
    pixels, labels = picture.draw(balanced, count, rng)
    scale = area.sum() ** (AREA_POWER - 1)
    areas = scale * (area / np.maximum(np.bincount(labels, minlength=NO_LABEL), 1))[labels]
    features = describe_pixels(pixel_planes(frame.bgr), pixels)
    if relighting:
        relit = pixel_planes(relight(rebalance(frame.bgr, relighting, rng), relighting, rng))
        features[1::2] = describe_pixels(relit, np.ascontiguousarray(pixels[1::2]))
    rows, columns, _ = tokens.shape
    shape = frame.bgr.shape[0], frame.bgr.shape[1]
    shares = np.zeros((rows, columns, classes), np.float32)
    for label in np.flatnonzero(area):
        own = np.zeros(shape, np.float32)
        own[: frame.height, : frame.width] = picture.labels == label
        if picture.weights is not None:
            own[: frame.height, : frame.width] *= picture.weights
        shares[..., label] = cv2.resize(own, (columns, rows), interpolation=cv2.INTER_AREA)
    token_labels = shares.reshape(-1, classes) * np.float32(scale * area.sum() / shares.sum())
    return Example(tokens, shape, token_labels, pixels, labels, features, areas)
