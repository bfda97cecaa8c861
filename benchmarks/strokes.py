"""Brush strokes, simulated from a full label map."""

import cv2
import numpy as np


def simulated_strokes(labels, share, rng):
    """Keep about `share` of the labelled pixels, as short straight strokes that stay inside their class.

    Like a person, it gives a small class more than its share: in proportion to the root of its area.
    """
    classes, areas = np.unique(labels[labels != 255], return_counts=True)
    budgets = share * areas.sum() * np.sqrt(areas) / np.sqrt(areas).sum()
    strokes, side = np.full_like(labels, 255), max(labels.shape)
    for label, budget in zip(classes, np.minimum(budgets, areas / 2), strict=True):
        own, brush = labels == label, np.zeros_like(labels)
        places = np.argwhere(own)[:, ::-1]
        while np.count_nonzero(brush[own]) < budget:
            centre, angle = places[rng.integers(len(places))], rng.uniform(0, np.pi)
            reach = np.rint(side / 25 * np.array([np.cos(angle), np.sin(angle)])).astype(int)
            cv2.line(brush, (centre - reach).tolist(), (centre + reach).tolist(), 1, max(2, side // 200))
        strokes[own & (brush > 0)] = label
    return strokes
