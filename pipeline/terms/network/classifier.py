"""Pretrained features as a unary term: a small classifier on a frozen network's feature maps."""

import numpy as np

from textond.pipeline.arrays import F32, aligned
from textond.pipeline.errors import ModelError
from textond.pipeline.frame import Frame, resize_picture
from textond.pipeline.jit import simd
from textond.pipeline.jit.interpolation import bracket, linear
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.jit.matrices import multiply
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Network
from textond.pipeline.scores import pad_classes, resized
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Evidence, Update
from textond.pipeline.terms.network.backbone import TRIAL_FRAME, Extractor, check_magnitude


def feature_maps(extractor: Extractor, frame: Frame, scale: float, sees_original: bool = True) -> list[F32]:
    """The network's maps for a frame, each (channels, height, width), and the last one's mean as one more."""
    shape = extractor.input_shape(frame, scale)
    maps = extractor.run(frame.resampled(*shape) if sees_original else resize_picture(frame.bgr, *shape))
    return [*maps, _mean(maps[-1])]


@kernel
def _mean(features: F32) -> F32:
    means = np.empty((len(features), 1, 1), np.float32)
    for channel, values in enumerate(features.reshape(len(features), -1)):
        mass = np.float32(0)
        for index in range(len(values)):
            mass += values[index]
        means[channel] = mass / len(values)
    return means


class NetworkScorer:
    """Runs the backbone, and the classifier at the stride of its finest map."""

    def __init__(self, network: Network) -> None:
        self._network, self._extractor = network, Extractor(network.backbone)
        self._projections = [aligned(pad_classes(matrix)) for matrix in network.projections]
        self._channels = [len(matrix) for matrix in network.projections]
        self._hidden_bias = pad_classes(network.hidden_bias)
        self._classifier, self._bias = aligned(pad_classes(network.classifier)), pad_classes(network.bias)
        self.score(TRIAL_FRAME, Stopwatch())

    def score(self, frame: Frame, watch: Stopwatch, update: Update | None = None) -> Evidence:
        network = self._network
        maps = feature_maps(self._extractor, frame, network.scale, network.sees_original)
        watch.lap("network")
        if [len(features) for features in maps] != self._channels:
            raise ModelError("the network's outputs do not match its classifier")
        hidden = self._hidden_bias.reshape(1, 1, -1)
        for index in sorted(range(len(maps)), key=lambda index: maps[index][0].size):
            hidden = _project(maps[index], self._projections[index], hidden)
        coarse = check_magnitude(_classify(hidden, self._classifier, self._bias))
        scores = resized(coarse, frame.rows, frame.columns, bool(network.backbone.overhang))
        watch.lap("classifier")
        return Evidence(scores)


@kernel
def _project(features: F32, matrix: F32, coarser: F32) -> F32:
    """(height, width, hidden): each place's features times `matrix`, plus `coarser` interpolated there."""
    channels, height, width = features.shape
    hidden = matrix.shape[1]
    out = multiply(features.reshape(channels, -1).T, matrix)
    rows, columns, _ = coarser.shape
    for y in range(height):
        upper, lower, down = bracket(y * (rows - 1) / max(height - 1, 1), rows)
        upper, lower = upper * columns, lower * columns
        for x in range(width):
            left, right, across = bracket(x * (columns - 1) / max(width - 1, 1), columns)
            for lane in range(0, hidden, FLOATS):
                near = simd.load(coarser, (upper + left) * hidden + lane, FLOATS)
                top = linear(near, simd.load(coarser, (upper + right) * hidden + lane, FLOATS), across)
                near = simd.load(coarser, (lower + left) * hidden + lane, FLOATS)
                low = linear(near, simd.load(coarser, (lower + right) * hidden + lane, FLOATS), across)
                at = (y * width + x) * hidden + lane
                simd.store(out, at, simd.load(out, at, FLOATS) + linear(top, low, down))
    return out.reshape(height, width, hidden)


@kernel
def _classify(hidden: F32, classifier: F32, bias: F32) -> F32:
    """(height, width, padded classes). `hidden` is rectified in place."""
    height, width, units = hidden.shape
    for at in range(0, hidden.size, FLOATS):
        simd.store(hidden, at, simd.maximum(simd.load(hidden, at, FLOATS), 0.0))
    out = multiply(hidden.reshape(-1, units)[:, : len(classifier)], classifier)
    for at in range(0, out.size, FLOATS):
        simd.store(out, at, simd.load(out, at, FLOATS) + simd.load(bias, at % len(bias), FLOATS))
    return out.reshape(height, width, len(bias))
