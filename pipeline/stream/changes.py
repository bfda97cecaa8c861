"""Which cells of a frame differ from an earlier picture."""

from typing import cast

import cv2
import numpy as np

from textond.pipeline.arrays import U8, Mask
from textond.pipeline.crf.borders import enlarge
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import kernel

# A cell has changed if any one of its pixels has, so a thin object counts like a thick one.
GREY_CHANGE = 20
COLOUR_CHANGE = 40  # in one channel: a new colour may have the old one's grey level
# Or if its mean has, in one channel. Noise averages out, so an object that fades in is seen early.
MEAN_CHANGE = 8
NEW_LIGHT = 0.15  # in the logarithm of the exposure's gain
_SAME_EXPOSURE = 0.015
_GAINS = (0.4, 2.5)  # beyond these, the picture is lit anew and not just exposed differently
_MOST_DETAIL = 8  # grey levels from a pixel to the next
_RING = np.ones((3, 3), np.uint8)


def with_ring(changed: Mask) -> Mask:
    """The changed cells and their neighbours, whose descriptors a change also reaches."""
    return cast(U8, cv2.dilate(changed.view(np.uint8), _RING)).view(np.bool_)


def exposure_gain(now: Frame, before: Frame) -> float:
    """The median ratio of their brightness, which objects on less than half of the picture do not move.

    It is exactly 1 where the difference is not worth correcting.
    """
    ratios = (now.grey(8)[::2, ::2] + np.float32(1)) / (before.grey(8)[::2, ::2] + np.float32(1))
    gain = float(np.partition(ratios.ravel(), ratios.size // 2)[ratios.size // 2])
    return gain if _GAINS[0] < gain < _GAINS[1] and abs(gain - 1) > _SAME_EXPOSURE else 1.0


def exposed(frame: Frame, gain: float) -> Frame:
    """The frame with its levels multiplied."""
    return frame if gain == 1 else frame.showing(cast(U8, cv2.convertScaleAbs(frame.bgr, alpha=gain)))


def copy_cells(cells: Mask, source: U8, target: U8, delta: int) -> None:
    """Copy the pixels of some cells. The target may lack the padding."""
    height, width = target.shape[:2]
    cv2.copyTo(source[:height, :width], enlarge(cells.view(np.uint8), delta)[:height, :width], target)


@kernel
def compare(bgr: U8, old_bgr: U8, grey: U8, old_grey: U8, delta: int) -> tuple[Mask, float]:
    """The cells that have changed, and the drift of the others: their mean change, in the worst channel."""
    height, width = grey.shape
    changed = np.zeros((height // delta, width // delta), np.bool_)
    colours, old_colours = bgr.reshape(height, -1), old_bgr.reshape(height, -1)
    colour_steps, grey_steps = np.empty(3 * width, np.uint8), np.empty(width, np.uint8)
    shifts = np.empty(3 * width, np.int16)
    limit = MEAN_CHANGE * max(delta, 4) * delta  # of a cell's sum; a small cell averages less noise out
    blue_drift = green_drift = red_drift = kept = 0
    for row in range(len(changed)):
        colour_steps[:], grey_steps[:], shifts[:] = 0, 0, 0
        for y in range(row * delta, row * delta + delta):
            new, old = colours[y], old_colours[y]
            for x in range(3 * width):
                colour_steps[x] = max(colour_steps[x], np.uint8(max(new[x], old[x]) - min(new[x], old[x])))
                shifts[x] += np.int16(new[x]) - np.int16(old[x])
            new, old = grey[y], old_grey[y]
            for x in range(width):
                grey_steps[x] = max(grey_steps[x], np.uint8(max(new[x], old[x]) - min(new[x], old[x])))
        for x in range(width):
            largest = max(
                colour_steps[np.uint64(3 * x)],
                colour_steps[np.uint64(3 * x + 1)],
                colour_steps[np.uint64(3 * x + 2)],
            )
            grey_steps[x] = (grey_steps[x] >= GREY_CHANGE) | (largest >= COLOUR_CHANGE)
        for column in range(changed.shape[1]):
            hits = blue = green = red = 0
            for x in range(column * delta, column * delta + delta):
                hits += grey_steps[np.uint64(x)]
                blue, green = blue + shifts[np.uint64(3 * x)], green + shifts[np.uint64(3 * x + 1)]
                red += shifts[np.uint64(3 * x + 2)]
            same = (hits == 0) & (max(abs(blue), abs(green), abs(red)) < limit)
            changed[row, column] = not same
            blue_drift, green_drift = blue_drift + abs(blue) * same, green_drift + abs(green) * same
            red_drift, kept = red_drift + abs(red) * same, kept + same
    return changed, max(blue_drift, green_drift, red_drift) / max(kept * delta * delta, 1)


@kernel
def fine_detail(grey: U8, changed: Mask, delta: int) -> float:
    """The mean step between neighbouring pixels, on one line through each unchanged cell.

    Steps are capped, so that faint texture counts: strong edges change a cell when they blur.
    """
    steps = count = 0
    for row in range(changed.shape[0]):
        line = grey[row * delta + delta // 2]
        for column in range(changed.shape[1]):
            if not changed[row, column]:
                for x in range(max(column * delta, 1), column * delta + delta):
                    steps += min(abs(int(np.int64(line[x]) - np.int64(line[x - 1]))), _MOST_DETAIL)
                    count += 1
    return steps / max(count, 1)
