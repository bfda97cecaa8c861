"""How much of a label map, or of a zone on it, each class covers."""

from collections.abc import Mapping

import numpy as np

from textond.pipeline.arrays import I64, NO_LABEL, U8
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.zones.polygons import Polygon, Shares, crossings

_LANES = 64


def measure(labels: U8, n_classes: int, zones: Mapping[str, Polygon]) -> tuple[Shares, dict[str, Shares]]:
    """Return the shares of the whole of `labels` (height, width) and those of each zone."""
    flat = labels.ravel()

    def within(spans: I64) -> Shares:
        pixels = _count(flat, spans).tolist()
        area = sum(pixels)
        return Shares([count / area for count in pixels[:n_classes]], pixels[NO_LABEL] / area)

    whole = within(np.array([0, flat.size]))
    return whole, {name: within(crossings(zone, *labels.shape)) for name, zone in zones.items()}


@kernel
def _count(labels: U8, spans: I64) -> I64:
    """The pixels of each value in the spans. Label maps are mostly long runs, so it steps from run to run."""
    pixels = np.zeros(NO_LABEL + 1, np.int64)
    for span in range(0, len(spans), 2):
        at, stop = spans[span], spans[span + 1]
        while at < stop:
            label, run = labels[at], 1
            if at + _LANES <= len(labels):
                run = min(simd.first(simd.load(labels, at, _LANES) != label), stop - at)
            pixels[label] += run
            at += run
    return pixels
