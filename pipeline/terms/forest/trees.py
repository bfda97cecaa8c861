"""The covariance forest as a unary term, and its vote on which classes occur together (Kluckner et al.)."""

import numpy as np

from textond.pipeline.arrays import F32, I32, I64, U8, U16
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.model.schema import Forest
from textond.pipeline.scores import pad_classes, resized
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Evidence, Update
from textond.pipeline.terms.forest.covariance import describe_patches

_UNSEEN = 0.002  # the probability of a class that no tree votes for


@kernel
def with_projection(descriptors: F32, projection: F32) -> F32:
    """Each descriptor, followed by its products with `projection`."""
    length, extra = projection.shape
    out = np.zeros((len(descriptors), length + extra), np.float32)
    for row in range(len(descriptors)):
        products = out[row, length:]
        for k in range(length):
            value = out[row, k] = descriptors[row, k]
            for j in range(extra):
                products[j] += value * projection[k, j]
    return out


def find_leaves(forest: Forest, features: F32) -> I32:
    """(trees, samples): the leaf that each sample reaches in each tree."""
    return _find_leaves(features, forest.roots, forest.links, forest.features, forest.thresholds)


@kernel
def _find_leaves(samples: F32, roots: I32, links: I32, features: U16, thresholds: F32) -> I32:
    leaves = np.empty((len(roots), len(samples)), np.int32)
    for tree, root in enumerate(roots):
        for index in range(len(samples)):
            link = root
            while link >= 0:
                link = links[link, np.int64(samples[index, features[link]] > thresholds[link])]
            leaves[tree, index] = ~link
    return leaves


@kernel
def class_probabilities(leaves: I32, distributions: U8) -> F32:
    """(samples, classes): the mean of the distributions in each sample's leaves."""
    out = np.zeros((leaves.shape[1], distributions.shape[1]), np.float32)
    for tree in leaves:
        for index, leaf in enumerate(tree):
            for label in range(out.shape[1]):
                out[index, label] += distributions[leaf, label]
    return out / np.float32(255 * len(leaves))


@kernel
def co_occurrence(leaves: I32, leaf_sets: U16, shares: U8, class_sets: U8) -> F32:
    """(classes, classes): the share of the leaves' votes that go to pictures with both classes."""
    votes: I64 = np.zeros(len(class_sets), np.int64)
    for leaf in leaves.ravel():
        for place in range(leaf_sets.shape[1]):
            votes[leaf_sets[leaf, place]] += shares[leaf, place]
    matrix = np.zeros((class_sets.shape[1], class_sets.shape[1]), np.float32)
    overall = max(votes.sum(), 1)
    for number in np.flatnonzero(votes):
        members = np.flatnonzero(class_sets[number])
        for first in members:
            for second in members:
                matrix[first, second] += votes[number] / overall
    return matrix


class ForestScorer:
    """Classifies patches at the forest's own stride, and interpolates their scores onto the grid."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest

    def score(self, frame: Frame, watch: Stopwatch, update: Update | None = None) -> Evidence:
        forest = self._forest
        size = np.array(frame.bgr.shape[:2])
        shape = -(-size // forest.stride)
        centres = ((np.indices(shape).reshape(2, -1).T + 0.5) * size / shape).astype(np.int64)
        features = with_projection(describe_patches(frame, centres, forest.radii), forest.projection)
        watch.lap("covariances")
        leaves = find_leaves(forest, features)
        logarithms = np.log(class_probabilities(leaves, forest.distributions) + _UNSEEN)
        scores = resized(pad_classes(logarithms.reshape(*shape, -1)), frame.rows, frame.columns, False)
        together = co_occurrence(leaves, forest.leaf_sets, forest.shares, forest.class_sets)
        watch.lap("forest")
        return Evidence(scores, co_occurrence=together)
