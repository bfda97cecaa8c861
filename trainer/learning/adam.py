"""AdamW (Loshchilov and Hutter, 2019), and the gradients of a classifier with one hidden layer."""

from collections.abc import Sequence

import numpy as np

from textond.pipeline.arrays import F32, F64, I64, U8
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.scores import IMPOSSIBLE, pad_classes, softmax

_WARM_UP = 50  # steps


def new_classifier(inputs: int, hidden: int, classes: int, rng: np.random.Generator) -> list[F32]:
    """The weights and bias of both layers."""
    shapes = ((inputs, hidden), (hidden,), (hidden, classes), (classes,))
    start = [rng.normal(0, (len(shape) - 1) * shape[0] ** -0.5, shape) for shape in shapes]
    return [with_means(values) for values in start]


def with_means(values: F32 | F64) -> F32:
    """A parameter, stacked with Adam's two running means."""
    return np.stack([values, 0 * values, 0 * values]).astype(np.float32)


def dropout_mask(length: int, share: float, rng: np.random.Generator) -> F32:
    """Factors that drop `share` of some inputs. Each sample reads them from its own random place."""
    return np.asarray((rng.random(length) >= share) / (1 - share), np.float32)


@kernel
def standardise(features: F32 | U8, rows: I64, scaling: F32, keep: F32, offsets: I64) -> F32:
    """Some rows, less scaling[0], times scaling[1] and a `dropout_mask` from each row's offset on."""
    mean, gain = scaling[0], scaling[1]
    out = np.empty((len(rows), features.shape[1]), np.float32)
    for index in range(len(rows)):
        source, target, mask = features[rows[index]], out[index], keep[offsets[index] :]
        for channel in range(len(source)):
            target[channel] = (source[channel] - mean[channel]) * gain[channel] * mask[channel]
    return out


def forward(parameters: list[F32], inputs: F32) -> tuple[F32, F32]:
    """The hidden layer and the class scores."""
    projection, hidden_bias, classifier, bias = (values[0] for values in parameters)
    hidden = np.maximum(inputs @ projection + hidden_bias, 0)
    return hidden, hidden @ classifier + bias


def loss_gradient(scores: F32, labels: U8) -> F32:
    """Of each sample's log-loss, with respect to its class scores."""
    error = softmax(pad_classes(scores, IMPOSSIBLE), 1.0)[:, : scores.shape[1]]
    error[np.arange(len(labels)), labels] -= 1
    return error


def gradients(parameters: list[F32], inputs: F32, labels: U8) -> tuple[F32, ...]:
    """Of the summed log-loss, for each of the parameters."""
    hidden, scores = forward(parameters, inputs)
    error = loss_gradient(scores, labels)
    back = (error @ parameters[2][0].T) * (hidden > 0)
    return inputs.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0)


def descend(
    parameters: list[F32], inputs: F32, labels: U8, step: int, steps: int, rate: float, decay: float
) -> None:
    """Take step number `step`, from 1, of `steps`. The rate warms up and then falls to nothing."""
    follow(parameters, gradients(parameters, inputs, labels), step, steps, rate, decay)


def follow(
    parameters: list[F32], slopes: Sequence[F32], step: int, steps: int, rate: float, decay: float
) -> None:
    """As `descend`, for any parameters and their gradients. Only matrices decay."""
    rate *= min(step / _WARM_UP, 1) * (1 - step / (steps + 1))
    for values, gradient in zip(parameters, slopes, strict=True):
        _adam(values.reshape(3, -1), gradient.reshape(-1), rate, decay * (gradient.ndim - 1), step)


@kernel
def _adam(state: F32, gradient: F32, rate: float, decay: float, step: int) -> None:
    """One step of AdamW on (values, mean gradient, mean squared gradient)."""
    values, mean, square = state[0], state[1], state[2]
    stride = np.float32(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step))
    shrink, tiny = np.float32(1 - rate * decay), np.float32(1e-12)
    for index in range(len(values)):
        slope = gradient[index] + tiny  # a dead unit's means must not decay into slow denormal numbers
        mean[index] += np.float32(0.1) * (slope - mean[index])
        square[index] += np.float32(0.01) * (slope * slope - square[index])
        values[index] = values[index] * shrink - stride * mean[index] / (
            np.sqrt(square[index]) + np.float32(1e-6)
        )
