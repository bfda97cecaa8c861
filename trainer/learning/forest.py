"""Grows the covariance forest with scikit-learn, and flattens it into arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.tree import DecisionTreeClassifier

from textond.pipeline.arrays import F32, I32, I64, U8
from textond.pipeline.model.schema import Forest, Term
from textond.pipeline.terms.forest.covariance import describe_patches
from textond.pipeline.terms.forest.trees import with_projection
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.pictures import Picture

RADII = (1, 4, 10, 24)  # in blocks of four pixels
STRIDE = 8
PIXELS = 160_000
PICTURES = 3000
TREE_SHARE = 0.5  # of the pixels, which each tree learns from
LEAST_LEAF = 3
FEATURE_SHARE = 0.25  # which each split tries
SETS_PER_LEAF = 4


class ForestLearner:
    """Extremely randomised trees on covariance descriptors and their linear discriminants."""

    kind = "forest"

    def learn(self, lesson: Lesson, share: float, earlier: Sequence[Term]) -> Forest:
        """A forest cannot learn on, so it is grown whole, and again when the lesson's pictures change."""
        step = f"forest of {len(lesson.pictures)}"
        if step not in lesson.checkpoint.steps:
            lesson.checkpoint.save(**{step: self._grow(lesson).model_dump()})
        return Forest.model_validate(lesson.checkpoint.steps[step])

    def _grow(self, lesson: Lesson) -> Forest:
        rng = lesson.rng("forest")
        count = min(PICTURES, 2 * lesson.options.pool_pictures)
        each = min(PIXELS // count, 100)
        parts: dict[int, F32] = {}
        present = np.empty((count, lesson.classes), np.uint8)

        def describe(rows: slice, picture: Picture, pixels: I32) -> None:
            parts[rows.start] = describe_patches(picture.frame(1), pixels.astype(np.int64), RADII)
            present[rows.start // each] = picture.pixels[: lesson.classes] > 0

        labels = lesson.visit(count, each, rng, describe)
        descriptors = np.concatenate([parts.pop(start) for start in sorted(parts)])
        projection = _discriminants(descriptors, labels, rng)
        features = with_projection(descriptors, projection)

        def fit(rng: np.random.Generator) -> DecisionTreeClassifier:
            tree = DecisionTreeClassifier(
                criterion="entropy",
                splitter="random",
                max_features=FEATURE_SHARE,
                max_leaf_nodes=lesson.options.leaves,
                min_samples_leaf=LEAST_LEAF,
                random_state=rng.integers(2**31),
            )
            return tree.fit(features, labels, sample_weight=rng.random(len(labels)) < TREE_SHARE)

        growing = lesson.threads.map(fit, rng.spawn(lesson.options.trees))
        trees = [next(growing) for _ in lesson.steps("Trees", 0, lesson.options.trees)]
        class_sets, set_of = np.unique(present, axis=0, return_inverse=True)
        arrays = flatten(trees, features, labels, np.repeat(set_of, each), lesson.classes)
        return Forest(stride=STRIDE, radii=RADII, projection=projection, class_sets=class_sets, **arrays)


def _discriminants(descriptors: F32, labels: U8, rng: np.random.Generator) -> F32:
    """Directions that tell the classes apart. A tree tests one number at a time, and would miss them."""
    # A little noise gives constant features, as in grey pictures, a variance to divide by.
    sample = descriptors[::2] + rng.normal(0, 0.05, descriptors[::2].shape).astype(np.float32)
    analysis = LinearDiscriminantAnalysis(solver="eigen", shrinkage=1e-3).fit(sample, labels[::2])
    directions = analysis.scalings_[:, : len(analysis.classes_) - 1]
    return np.ascontiguousarray(np.hstack([directions, analysis.coef_.T]), np.float32)


def flatten(
    trees: list[DecisionTreeClassifier], features: F32, labels: U8, sets: I64, classes: int
) -> dict[str, Any]:
    """The `Forest` arrays of some trees. Leaves are filled from the given samples."""
    parts: list[dict[str, Any]] = []
    nodes = leaves = 0
    for fitted in trees:
        tree = fitted.tree_
        is_leaf = tree.children_left < 0
        link_of = np.where(is_leaf, ~(leaves + np.cumsum(is_leaf) - 1), nodes + np.cumsum(~is_leaf) - 1)
        exact = tree.threshold[~is_leaf]
        # scikit-learn compares float32 features with float64 thresholds; rounding down keeps every outcome.
        rounded = exact.astype(np.float32)
        reached, ones = ~link_of[fitted.apply(features)] - leaves, np.ones(len(labels), np.float32)
        counts = coo_array((ones, (reached, labels)), (is_leaf.sum(), classes)).toarray()
        by_set = coo_array(
            (ones, (reached, sets)), (is_leaf.sum(), max(sets.max() + 1, SETS_PER_LEAF))
        ).toarray()
        commonest = np.argsort(-by_set, axis=1, kind="stable")[:, :SETS_PER_LEAF]
        shares = np.take_along_axis(by_set, commonest, axis=1)
        parts.append(
            {
                "roots": link_of[:1].astype(np.int32),
                "links": link_of[np.column_stack([tree.children_left, tree.children_right])[~is_leaf]].astype(
                    np.int32
                ),
                "features": tree.feature[~is_leaf].astype(np.uint16),
                "thresholds": np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded),
                "distributions": _in_255ths(counts),
                "leaf_sets": np.where(shares > 0, commonest, 0).astype(np.uint16),
                "shares": _in_255ths(shares),
            }
        )
        nodes, leaves = nodes + len(exact), leaves + len(counts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _in_255ths(counts: F32) -> U8:
    return np.asarray(np.rint(255 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)), np.uint8)
