import numpy as np
from scipy import special

from textond.trainer.learning import adam
from textond.trainer.learning.sampling import sample_grid


def test_adam_matches_a_naive_twin():
    rng, state = np.random.default_rng(0), np.zeros((3, 50), np.float32)
    values, mean, square = np.zeros((3, 50))
    for step in range(1, 6):
        gradient = rng.standard_normal(50, np.float32)
        adam._adam(state, gradient, 0.01, 0.5, step)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        values = values * 0.995 - 0.01 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step))
    np.testing.assert_allclose(state[0], values, atol=1e-4)


def test_the_classifiers_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    parameters = adam.new_classifier(5, 8, 3, rng)
    inputs, labels = rng.standard_normal((20, 5), np.float32), rng.integers(3, size=20).astype(np.uint8)
    found, exact = adam.gradients(parameters, inputs, labels), [each.astype(float) for each in parameters]

    def loss():
        return -special.log_softmax(adam.forward(exact, inputs)[1], axis=1)[np.arange(20), labels].sum()

    for values, gradient in zip(exact, found, strict=True):
        for place in np.ndindex(gradient.shape):
            before = loss()
            values[0][place] += 1e-6
            assert abs((loss() - before) / 1e-6 - gradient[place]) < 5e-3


def test_a_batch_is_standardised_and_masked():
    rng = np.random.default_rng(0)
    features, scaling, keep = (rng.random(shape, np.float32) for shape in ((9, 5), (2, 5), 30))
    rows, offsets = np.array([7, 0, 7]), np.array([0, 11, 25])
    expected = (features[rows] - scaling[0]) * scaling[1] * keep[offsets[:, None] + np.arange(5)]
    np.testing.assert_allclose(adam.standardise(features, rows, scaling, keep, offsets), expected, rtol=1e-5)


def test_a_grid_is_sampled_as_opencv_would_enlarge_it():
    import cv2

    grid = np.random.default_rng(0).random((3, 4, 2), np.float32)
    every = np.ascontiguousarray(np.argwhere(np.ones((11, 17))), np.int32)
    np.testing.assert_allclose(
        sample_grid(grid, every, (11, 17)), cv2.resize(grid, (17, 11)).reshape(-1, 2), atol=1e-5
    )
