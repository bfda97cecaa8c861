"""Whether the pictures are one fixed camera's, and if so, what its view looks like."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.model.schema import VIEW_SHAPE, View
from textond.pipeline.trust.view import colours_of, edge_directions, likeness, thumbnail
from textond.trainer.learning.pictures import Picture, evenly

_MOST_PICTURES = 200
_FIXED = 0.2  # the median likeness of a picture to the others; unrelated pictures have about 0
_ONE_MOMENT = 0.75  # pictures that are all this alike show nothing of how the view can change
_LEAST_LIKENESS = (0.05, 0.2)  # its bounds
_UNLIKE = 24.0  # colour distance from the labelled places
# A classless place may look this much dimmer or brighter than it did in training, give or take some levels.
_DIMMER, _BRIGHTER, _TOLERANCE = 0.6, 1.3, 12
_RIM = 9  # places across
_LEAST_AREA = 0.02  # of the view, for a classless part


def learn_view(labelled: Sequence[Picture], footage: Sequence[Picture]) -> View | None:
    """None unless the pictures show one view. A single picture is taken for a fixed camera's."""
    labelled, footage = evenly(labelled, _MOST_PICTURES), evenly(footage, _MOST_PICTURES)
    smalls = [thumbnail(picture.frame(1)) for picture in (*labelled, *footage)]
    edges = np.array([edge_directions(small) for small in smalls])
    total = edges.sum(axis=0)
    alike = [likeness(own, total - own if len(edges) > 1 else own) for own in edges]
    if np.median(alike) < _FIXED:
        return None
    lowest = np.quantile(alike, 0.02, method="lower")
    height, width = labelled[0].labels.shape
    darkest, lightest = _classless_colours(labelled, np.array([colours_of(small) for small in smalls]))
    return View(
        aspect=float(np.clip(width / height, 0.01, 100)),
        edges=(total / len(edges)).astype(np.float16).astype(np.float32),  # the low bits would not compress
        least_likeness=float(np.clip(0.8 * lowest**2 * (lowest < _ONE_MOMENT), *_LEAST_LIKENESS)),
        darkest=darkest,
        lightest=lightest,
    )


def _classless_colours(labelled: Sequence[Picture], colours: U8) -> tuple[U8, U8]:
    """The bounds of `View`. `colours` has the labelled pictures first."""
    marked = np.array(
        [
            cv2.resize(
                (picture.labels != NO_LABEL).astype(np.float32),
                VIEW_SHAPE[::-1],
                interpolation=cv2.INTER_AREA,
            )
            for picture in labelled
        ]
    )
    own, candidates = colours[: len(labelled)], ~(marked > 0).any(axis=0)
    known = own[marked > 0]
    known = known[:: -(-len(known) // 5000)]
    # Not the very nearest: a rough outline takes in a few places that do not belong to its class.
    distances = KDTree(known).query(
        own[:, candidates], [1 + len(known) // 500], distance_upper_bound=_UNLIKE
    )[0]
    unlike = np.zeros(VIEW_SHAPE, np.uint8)
    unlike[candidates] = np.isinf(distances[..., 0]).mean(axis=0) > 0.5
    solid = cv2.morphologyEx(unlike, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(solid)
    large = statistics[:, cv2.CC_STAT_AREA] >= _LEAST_AREA * solid.size
    classless = large[np.asarray(parts, np.intp)] & (solid > 0)
    darkest, lightest = np.full((*VIEW_SHAPE, 3), 255, np.uint8), np.zeros((*VIEW_SHAPE, 3), np.uint8)
    if classless.any():
        low, high = np.quantile(colours[:, classless], [0.02, 0.98], axis=0)
        # A lens's rim is dark in some pictures and not in others. It counts while it looks like the rest.
        rim = (cv2.dilate(classless.view(np.uint8), np.ones((_RIM, _RIM), np.uint8)) > 0) & candidates
        for bounds, values in (
            (darkest, _DIMMER * low - _TOLERANCE),
            (lightest, _BRIGHTER * high + _TOLERANCE),
        ):
            bounds[rim] = np.median(values, axis=0).clip(0, 255)
            bounds[classless] = values.clip(0, 255)
    return darkest, lightest
