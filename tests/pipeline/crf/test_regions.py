import numpy as np
import pytest
from scipy import linalg, special, stats
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from textond.pipeline.crf import regions
from textond.pipeline.crf.grid import pair_costs_for
from textond.pipeline.crf.segmentations import segment_many
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Crf, Forest
from textond.pipeline.scores import IMPOSSIBLE, pad_classes
from textond.pipeline.terms.forest import covariance
from textond.pipeline.terms.forest import trees as forest
from textond.trainer.learning.forest import flatten


def test_descriptors_match_a_naive_twin(scene):
    frame = Frame(scene(0, 50, 70)[0], 1)
    cues = covariance.pixel_cues(frame).astype(float)
    pixels = np.array([[0, 0], [21, 33], [49, 69]])
    for (y, x), found in zip(pixels // 4, covariance.describe_patches(frame, pixels, (2,)), strict=True):
        patch = cues[4 * max(y - 2, 0) : 4 * (y + 3), 4 * max(x - 2, 0) : 4 * (x + 3)].reshape(-1, 10)
        logarithm = linalg.logm(np.cov(patch.T, ddof=0) + covariance.RIDGE * np.eye(10))
        np.testing.assert_allclose(found[:10], patch.mean(axis=0), rtol=1e-5)
        np.testing.assert_allclose(
            found[10:], (logarithm * (2 - np.eye(10)) ** 0.5)[np.triu_indices(10)], atol=1e-4
        )
        assert np.linalg.norm(found[10:]) == pytest.approx(np.linalg.norm(logarithm), rel=1e-5)


def test_a_flat_patch_has_the_ridge_as_its_covariance():
    found = covariance.describe_patches(
        Frame(np.full((40, 40, 3), 255, np.uint8), 1), np.array([[20, 20]]), (3,)
    )
    expected = (np.log(covariance.RIDGE) * np.eye(10))[np.triu_indices(10)]
    np.testing.assert_allclose(found[0, 10:], expected, atol=1e-3)


@pytest.mark.parametrize("kind", [ExtraTreesClassifier, RandomForestClassifier])
def test_forest_matches_scikit_learn(kind):
    rng = np.random.default_rng(0)
    projection = rng.standard_normal((65, 3), np.float32)
    descriptors = rng.standard_normal((900, 65), np.float32)
    features = forest.with_projection(descriptors, projection)
    np.testing.assert_allclose(features, np.hstack([descriptors, descriptors @ projection]), atol=1e-4)
    labels = (features[:600, -3:] + rng.normal(0, 3, (600, 3))).argmax(axis=1).astype(np.uint8)
    fitted = kind(7, min_samples_leaf=4, bootstrap=False, random_state=0).fit(features[:600], labels)
    class_sets = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1]], np.uint8)
    arrays = flatten(fitted.estimators_, features[:600], labels, labels.astype(int), 3)
    term = Forest(stride=8, radii=(1,), projection=projection, class_sets=class_sets, **arrays)
    term.check(3, 4)
    # Samples that lie right on thresholds, where rounding them to float32 would show.
    features[600:800, term.features[:200]] = np.resize(term.thresholds, 200)[: len(term.features[:200])]
    leaves = forest.find_leaves(term, features)
    expected = fitted.predict_proba(features)
    np.testing.assert_allclose(
        forest.class_probabilities(leaves, term.distributions), expected, atol=0.5 / 255 + 1e-6
    )
    matrix = np.einsum("s,sa,sb->ab", expected.mean(axis=0), class_sets, class_sets)
    np.testing.assert_allclose(
        forest.co_occurrence(leaves, term.leaf_sets, term.shares, class_sets), matrix, atol=5e-3
    )


@pytest.mark.parametrize("shape", [(1, 1), (5, 90), (120, 160)])
def test_segmentations_cover_the_frame_and_share_no_number(scene, shape):
    frame = Frame(scene(0, *shape)[0], 4)
    found = segment_many(frame)
    assert found.shape[1:] == frame.bgr.shape[:2] and len(found) > 2 and found.min() == 0
    assert np.all(found[1:].min(axis=(1, 2)) > found[:-1].max(axis=(1, 2)))


def test_partition_matches_a_naive_twin(scene):
    frame = Frame(scene(0, 60, 80)[0], 4)
    raw = 3 * np.random.default_rng(0).standard_normal((15, 20, 3), np.float32)
    segmentations = segment_many(frame)
    chances = special.softmax(raw, axis=2).repeat(4, 0).repeat(4, 1)
    sums = np.array(
        [chances[(segmentations == n).any(axis=0)].sum(axis=0) for n in range(segmentations.max() + 1)]
    )
    entropies = stats.entropy(sums + regions.UNDECIDED_PIXELS / 3, axis=1)
    found = regions.partition(segmentations, pad_classes(raw, IMPOSSIBLE), 3, 4)
    np.testing.assert_allclose(
        found.entropies[found.regions], entropies[segmentations].min(axis=0), atol=1e-3
    )
    np.testing.assert_array_equal(found.areas, np.bincount(found.regions.ravel()))


def test_a_tiny_certain_region_loses_to_a_large_nearly_certain_one():
    raw = np.zeros((10, 10, 2), np.float32)
    raw[..., 0], raw[4, 4, 1] = 3, 20
    cells = 1 + np.arange(100, dtype=np.int32).reshape(10, 10).repeat(4, 0).repeat(4, 1)
    found = regions.partition(np.stack([cells, 0 * cells]), pad_classes(raw, IMPOSSIBLE), 2, 4)
    assert found.areas.tolist() == [1600]


def test_classes_that_never_meet_cost_more_as_neighbours():
    co_occurrence = np.array([[0.5, 0.5, 0], [0.5, 0.5, 0], [0, 0, 0.5]], np.float32)
    fields = {"edge_contrast": 1, "edge_constant": 1, "colour_power": 0, "iterations": 1, "borders": "vote"}
    crf = Crf(**fields, context=1, class_bias=np.zeros(3, np.float32))
    costs = pair_costs_for(co_occurrence, np.arange(3, dtype=np.uint8), crf)
    far = 1 - np.log(0.01)
    np.testing.assert_allclose(3 * costs, [[0, 1, far], [1, 0, far], [far, far, 0]], atol=1e-4)
