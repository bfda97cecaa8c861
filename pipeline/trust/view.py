"""Whether a fixed camera still shows the view that it was trained on, and which parts of it are no class."""

from typing import cast

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8, Mask
from textond.pipeline.frame import Frame, resize_picture
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.model.schema import VIEW_SHAPE, View

_ROWS, _COLUMNS = VIEW_SHAPE
_SAME_ASPECT = 1.05
_PLAINLY_IN_PLACE = 0.6  # a likeness that no shift could clearly beat
_SWAY = np.ix_([-1, 0, 1], [-1, 0, 1])  # a mast may sway by one place
# A shift counts if its likeness is good, clearly better than in place, and better in most of the tiles.
_GOOD_LIKENESS, _CLEARLY_BETTER, _MOST_TILES = 0.4, 1.2, 0.72
_TILES = (4, _ROWS // 4, 4, -1)


def thumbnail(frame: Frame) -> U8:
    """The frame at twice VIEW_SHAPE, whatever its aspect ratio."""
    factor = 4 if frame.width >= 7 * _COLUMNS else 2
    unpadded = frame.shrunk(factor)[: max(1, frame.height // factor), : max(1, frame.width // factor)]
    return np.ascontiguousarray(resize_picture(unpadded, 2 * _ROWS, 2 * _COLUMNS))


@kernel
def edge_directions(small: U8) -> F32:
    """(*VIEW_SHAPE, 2), of unit length: the direction of the edges in each place of a `thumbnail`.

    Angles are doubled and strengths saturate, so an edge keeps its vector when the light fades or reverses.
    """
    height, width, _ = small.shape
    grey = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            grey[y, x] = np.float32(small[y, x, 0]) + np.float32(small[y, x, 1]) + np.float32(small[y, x, 2])
    vectors = np.zeros((2, height, width), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            dx, dy = grey[y, x + 1] - grey[y, x - 1], grey[y + 1, x] - grey[y - 1, x]
            noise = np.float32(6) + np.float32(0.05) * grey[y, x]
            scale = np.float32(1) / (dx * dx + dy * dy + noise * noise)
            vectors[0, y, x], vectors[1, y, x] = (dx * dx - dy * dy) * scale, np.float32(2) * dx * dy * scale
    out = np.empty((height // 2, width // 2, 2), np.float32)
    for part in range(2):
        own = vectors[part]
        usual = np.float32(4) * own.mean()  # most scenes have more level edges than slanted ones
        for y in range(height // 2):
            for x in range(width // 2):
                upper = own[2 * y, 2 * x] + own[2 * y, 2 * x + 1]
                out[y, x, part] = upper + own[2 * y + 1, 2 * x] + own[2 * y + 1, 2 * x + 1] - usual
    out /= np.sqrt((out * out).sum()) + np.float32(1e-6)
    return out


def likeness(edges: F32, expected: F32) -> float:
    """The correlation of two maps of edge directions."""
    return float(
        np.vdot(edges, expected) / (np.sqrt(np.vdot(edges, edges) * np.vdot(expected, expected)) + 1e-9)
    )


def change_of_view(small: U8, aspect: float, view: View) -> float:
    """Over 1 if a `thumbnail` is unlike the view, or if most of it is more like the view shifted."""
    edges = edge_directions(small)
    alike = _likeness_in_place(edges, aspect / view.aspect, view)
    if alike >= _PLAINLY_IN_PLACE:
        return view.least_likeness / alike
    by_shift = _likeness_by_shift(edges, view.edges)
    swayed, by_shift[_SWAY] = by_shift[_SWAY].max(), -1
    shift = np.unravel_index(by_shift.argmax(), VIEW_SHAPE)
    gain = by_shift[shift] / max(alike, swayed, view.least_likeness)
    # One object that has moved matches at a shift too, but not all over the picture.
    better = ((np.roll(view.edges, shift, (0, 1)) - view.edges) * edges).reshape(_TILES).sum(axis=(1, 3)) > 0
    moved = min(by_shift[shift] / _GOOD_LIKENESS, gain / _CLEARLY_BETTER, better.mean() / _MOST_TILES)
    unlike = view.least_likeness / max(alike, swayed / 2, 1e-3)  # among nine tries, chance counts double
    return float(min(max(moved, unlike), 10.0))


def _likeness_in_place(edges: F32, ratio: float, view: View) -> float:
    """A sub-stream of another aspect ratio may be the view squeezed or its middle cut out. Both match."""
    squeezed = likeness(edges, view.edges)
    if 1 / _SAME_ASPECT < ratio < _SAME_ASPECT:
        return squeezed
    across, down = min(ratio, 1), min(1 / ratio, 1)
    cut_out = likeness(edges, _middle(view.edges, across, down))
    return max(squeezed, cut_out, likeness(_middle(edges, down, across), view.edges))


def _likeness_by_shift(edges: F32, expected: F32) -> F32:
    """VIEW_SHAPE: the `likeness` for each circular shift of `expected`."""
    own, other = (cv2.dft(each) for each in (edges, expected))  # each vector as one complex number
    products = cv2.idft(cv2.mulSpectrums(own, other, 0, conjB=True), flags=cv2.DFT_SCALE)[..., 0]
    return np.asarray(products / (np.sqrt(np.vdot(expected, expected)) + 1e-9), np.float32)


def _middle(edges: F32, across: float, down: float) -> F32:
    zoom = np.array([[across, 0, (1 - across) * (_COLUMNS - 1) / 2], [0, down, (1 - down) * (_ROWS - 1) / 2]])
    return cast(
        F32, cv2.warpAffine(edges, zoom, (_COLUMNS, _ROWS), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    )


def colours_of(small: U8) -> U8:
    """(*VIEW_SHAPE, 3): the mean colour in each place of a `thumbnail`."""
    return resize_picture(small, _ROWS, _COLUMNS)


def classless_pixels(small: U8, view: View, height: int, width: int) -> Mask:
    """The pixels in places that belong to no class, and that still look as they did in training."""
    unchanged = cv2.inRange(colours_of(small), view.darkest, view.lightest)
    return np.asarray(cv2.resize(unchanged, (width, height)) > 127)
