"""Fresh variations of the training pictures. Learning never sees the same one twice."""

from dataclasses import dataclass, replace
from typing import Any, cast

import cv2
import numpy as np

from textond.pipeline.arrays import F64, U8
from textond.pipeline.frame import resize_labels
from textond.trainer.learning.pictures import Picture

# Every way of resampling leaves its own trace in fine texture, so none may be the only one.
_RESAMPLING = (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST)
_GREY = np.array([0.114, 0.587, 0.299])


@dataclass(frozen=True)
class Augmenter:
    """Varies pictures. `pictures` are those that training draws from, and that parts are pasted from."""

    pictures: list[Picture]
    strength: float
    # The chance of pasting parts of other pictures over one. With few views, that is what stops
    # a class from being known by its place and its surroundings instead of by its looks.
    mixing: float
    degrading: float  # the chance of blur, noise or compression
    relighting: float = 1.0  # times `strength`, for changes of light

    def vary(self, picture: Picture, rng: np.random.Generator) -> Picture:
        """A new variation of a picture, with its labels moved to match."""
        if rng.random() < self.mixing:
            picture = mix(picture, self.pictures, rng)
        if not self.strength:
            return picture
        moved = self._move(picture, rng)
        bgr = relight(moved.bgr, self.strength * self.relighting, rng)
        return replace(moved, bgr=self._degrade(bgr, rng) if rng.random() < self.degrading else bgr)

    def _move(self, picture: Picture, rng: np.random.Generator) -> Picture:
        zoom = np.exp(self.strength * (rng.uniform(-0.25, 0.25) + rng.uniform(-0.07, 0.07, 2)))
        angle = self.strength * rng.normal(0, 0.06)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrix = turn * zoom * [rng.choice([-1, 1]), 1]
        # The size stays, since frames come at working size and wide rectangles' counts depend on it.
        size = np.array(picture.labels.shape[::-1])
        slack = np.abs(zoom - 1) + 0.12 * self.strength
        centre = size * (0.5 + slack * rng.uniform(-0.5, 0.5, 2))
        affine = np.column_stack([matrix, centre - matrix @ size / 2])
        return _warp(picture, affine, picture, _RESAMPLING[rng.integers(len(_RESAMPLING))])

    def _degrade(self, bgr: U8, rng: np.random.Generator) -> U8:
        """Soft, noisy or compressed, as a camera's stream is and the labelled stills seldom are."""
        harm = self.strength * rng.random()
        match rng.integers(3):
            case 0:
                return cast(U8, cv2.GaussianBlur(bgr, (0, 0), 0.4 + harm))
            case 1:
                most = round(1 + 20 * harm)
                noise = rng.integers(0, most + 1, bgr.shape, np.uint8)
                return cast(U8, cv2.addWeighted(bgr, 1, noise, 1, -most / 2))
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, max(10, round(80 - 60 * harm))])
        return cast(U8, cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def relight(bgr: U8, strength: float, rng: np.random.Generator) -> U8:
    """Another exposure, white balance, saturation and tone curve."""
    saturation = np.exp(strength * rng.normal(0, 0.22))
    gain = np.exp(strength * (rng.normal(0, 0.22) + rng.normal(0, 0.036, 3)))
    mixer = gain[:, None] * (saturation * np.eye(3) + (1 - saturation) * _GREY)
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(strength * rng.normal(0, 0.17))
    return cast(U8, cv2.LUT(cv2.transform(bgr, mixer), np.rint(curve).astype(np.uint8)))


def rebalance(bgr: U8, strength: float, rng: np.random.Generator) -> U8:
    """Another colour temperature, as between sun and shade."""
    return cast(
        U8, cv2.transform(bgr, np.diag(np.exp(strength * rng.normal(0, 0.12) * np.array([1, 0, -1]))))
    )


def mix(picture: Picture, sources: list[Picture], rng: np.random.Generator) -> Picture:
    """The picture with one to three random parts of `sources` pasted over it."""
    for _ in range(rng.integers(1, 4)):
        picture = _paste(sources[rng.integers(len(sources))], picture, rng)
    return picture


def _warp(source: Picture, affine: F64, like: Picture, resampling: int) -> Picture:
    """`source` under a map between pixels at working size, with the sizes of `like`."""

    def layer(values: Any, shape: tuple[int, ...], flags: int) -> Any:
        before, after = values.shape[1] / source.labels.shape[1], shape[1] / like.labels.shape[1]
        # Pixel centres at a scale s lie at s * x + (s - 1) / 2.
        linear = affine[:, :2] * after / before
        shift = after * affine[:, 2] + (after - 1) / 2 - linear.sum(axis=1) * (before - 1) / 2
        matrix = np.column_stack([linear, shift])
        return cv2.warpAffine(values, matrix, shape[1::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)

    shape = like.labels.shape
    weights = None if source.weights is None else layer(source.weights, shape, cv2.INTER_NEAREST)
    return Picture(
        layer(source.bgr, like.bgr.shape, resampling), layer(source.labels, shape, cv2.INTER_NEAREST), weights
    )


def _paste(source: Picture, target: Picture, rng: np.random.Generator) -> Picture:
    """`target`, with a random blob of `source` over it: in the same place, or moved."""
    height, width = target.labels.shape
    shift = rng.uniform(-0.5, 0.5, 2) * (width, height) * (rng.random() < 0.6)
    moved = _warp(source, np.column_stack([np.eye(2), np.rint(shift)]), target, cv2.INTER_NEAREST)
    coarse = rng.random(rng.integers(2, 9, 2), np.float32)
    field = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    blob = (field > np.quantile(coarse, rng.uniform(0.4, 0.9))).view(np.uint8)

    def over(new: Any, old: Any) -> Any:
        return cv2.copyTo(new, resize_labels(blob, *old.shape[:2]), old.copy())

    weights = None
    if moved.weights is not None or target.weights is not None:
        ones = np.ones((height, width), np.float32)
        weights = over(*(ones if each.weights is None else each.weights for each in (moved, target)))
    return Picture(over(moved.bgr, target.bgr), over(moved.labels, target.labels), weights)
