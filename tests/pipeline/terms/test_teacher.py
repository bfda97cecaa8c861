import cv2
import numpy as np
import pytest
from scipy import special

from textond.pipeline import Segmenter
from textond.pipeline.frame import Frame
from textond.pipeline.jit.matrices import multiply
from textond.pipeline.model.schema import PIXEL_FEATURES, Heads
from textond.pipeline.terms.pixels.features import describe_pixels, pixel_planes
from textond.pipeline.terms.teacher.heads import FEATURE_LIMIT, apply_heads


@pytest.mark.parametrize(("shape", "delta", "classes"), [((1, 1), 1, 2), ((30, 45), 4, 3), ((21, 16), 3, 19)])
def test_heads_match_a_naive_twin(shape, delta, classes):
    rng = np.random.default_rng(0)
    frame, tokens = (
        Frame(rng.integers(0, 256, (*shape, 3), np.uint8), delta),
        rng.standard_normal((3, 5, 10), np.float32),
    )
    shapes = {
        "probe": (10, classes),
        "probe_bias": classes,
        "token_weights": (6 + classes, 8),
        "pixel_centres": PIXEL_FEATURES,
        "pixel_scales": PIXEL_FEATURES,
        "pixel_weights": (PIXEL_FEATURES, 8),
        "hidden_bias": 8,
        "classifier": (8, classes),
        "bias": classes,
    }
    heads = Heads(
        fine_share=0.6, **{name: rng.standard_normal(size, np.float32) / 2 for name, size in shapes.items()}
    )
    height, width = frame.bgr.shape[:2]
    coarse = np.log(special.softmax(tokens @ heads.probe + heads.probe_bias, axis=2) + 3e-4)
    coarse -= coarse.mean(axis=2, keepdims=True)
    inputs = cv2.resize(np.dstack([tokens[..., :6], coarse]).astype(np.float32), (width, height))
    every = np.ascontiguousarray(np.argwhere(np.ones((height, width))), np.int32)
    features = describe_pixels(pixel_planes(frame.bgr), every).reshape(height, width, -1)
    features = ((features - heads.pixel_centres) * heads.pixel_scales).clip(-FEATURE_LIMIT, FEATURE_LIMIT)
    hidden = (inputs @ heads.token_weights + features @ heads.pixel_weights + heads.hidden_bias).clip(0)
    scores = 0.6 * (hidden @ heads.classifier + heads.bias) + 0.4 * inputs[..., 6:]
    chances, ranked = special.softmax(scores, axis=2), np.sort(scores, axis=2)

    cells, pixels = apply_heads(heads, tokens, frame)
    for found, rank in ((pixels.first, -1), (pixels.second, -2)):
        np.testing.assert_allclose(
            np.take_along_axis(scores, found[..., None], 2)[..., 0], ranked[..., rank], atol=5e-3
        )
    np.testing.assert_allclose(pixels.lead, ranked[..., -1] - ranked[..., -2], atol=5e-3)
    np.testing.assert_allclose(pixels.both, np.sort(chances, axis=2)[..., -2:].sum(axis=2), atol=2e-3)
    means = chances.reshape(frame.rows, delta, frame.columns, delta, classes).mean(axis=(1, 3))
    np.testing.assert_allclose(np.exp(cells[..., :classes]), means, atol=2e-3)


@pytest.mark.parametrize(("rows", "width"), [(1, 16), (7, 48)])
def test_the_matrix_product_matches_numpy(rows, width):
    rng = np.random.default_rng(0)
    left, right = rng.standard_normal((rows, 9), np.float32), rng.standard_normal((9, width), np.float32)
    np.testing.assert_allclose(multiply(left, right), left @ right, atol=1e-5)


def test_a_best_model_uses_its_teacher_and_its_student_can_stand_alone(taught_model, scene):
    segmenter, (picture, truth) = Segmenter.load(taught_model), scene(1)
    result = segmenter.segment(picture)
    assert {"teacher", "heads", "stumps"} <= result.timings.keys() and result.teacher_age == 0
    assert (result.labels == truth).mean() > 0.98 and not result.unfamiliar
    alone = segmenter.without("teacher").segment(picture)
    assert (alone.labels == truth).mean() > 0.97 and alone.teacher_age is None


def test_a_model_may_hold_two_terms_of_one_kind(tiny_model, scene):
    whole, picture = Segmenter.load(tiny_model), scene(1)[0]
    stumps, *others = whole.model.terms
    halves = Segmenter(whole.model.replace(terms=[stumps.replace(weight=stumps.weight / 2)] * 2 + others))
    stream, changed = halves.stream(), cv2.circle(picture.copy(), (20, 20), 6, (50, 140, 70), -1)
    np.testing.assert_array_equal(stream.segment(picture).labels, whole.segment(picture).labels)
    assert (stream.segment(changed).labels == whole.segment(changed).labels).mean() > 0.995
