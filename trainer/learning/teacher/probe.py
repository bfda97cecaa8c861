"""The teacher's coarse head: strongly regularised logistic regression on tokens."""

import numpy as np
from scipy.optimize import minimize

from textond.pipeline.arrays import F32, F64
from textond.pipeline.scores import IMPOSSIBLE, pad_classes, softmax

_ITERATIONS = 30


def fit_probe(tokens: F32, targets: F32, l2: float) -> tuple[F32, F32]:
    """The weights and bias for (n, components) tokens. `targets` (n, classes) are weighted soft labels."""
    targets = targets / max(targets.sum(), np.float32(1e-12))
    mass, classes = targets.sum(axis=1, keepdims=True), targets.shape[1]
    # The components are uncorrelated, so scaling each by its curvature lets L-BFGS converge in a few steps.
    scales = np.append((0.1 * mass.T @ (tokens * tokens))[0] + l2, 0.1)[:, None] ** -0.5

    def unpack(values: F64) -> tuple[F32, F32]:
        scaled = (values.reshape(-1, classes) * scales).astype(np.float32)
        return scaled[:-1], scaled[-1]

    def loss(values: F64) -> tuple[float, F64]:
        weights, bias = unpack(values)
        chances = softmax(pad_classes(tokens @ weights + bias, IMPOSSIBLE), 1.0)[:, :classes]
        error = chances * mass - targets
        gradient = np.vstack([(error.T @ tokens).T + l2 * weights, error.sum(axis=0)])
        value = l2 / 2 * (weights**2).sum() - (targets * np.log(chances)).sum(dtype=np.float64)
        return float(value), (gradient * scales).ravel()

    start = np.zeros(len(scales) * classes)
    options = {"maxiter": _ITERATIONS, "ftol": 1e-4}
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
