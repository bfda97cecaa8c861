"""Learns the classifier on a frozen network's features, by Adam on a stream of varied pictures."""

import numpy as np

from textond.pipeline.arrays import F32, I32, I64, U8
from textond.pipeline.errors import InputError, ModelError, require_extra
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.model.schema import Network
from textond.pipeline.scores import IMPOSSIBLE, neighbours, pad_classes, softmax
from textond.pipeline.terms.network.classifier import Backbone, with_mean
from textond.trainer.learning.job import Job
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture

POOL_PIXELS = 48_000
BATCH = 256
RATE = 3e-3
DECAY = 0.5
DROPOUT = 0.2
# The picture-wide mean is the same for all of a picture's pixels, and so the easiest to over-fit.
MEAN_GAIN = 1 / 3


def load_graph(options: Options) -> bytes:
    require_extra(
        "pretrained",
        "Training on pretrained features",
        "onnxruntime",
        "onnx",
        "safetensors",
        "huggingface_hub",
    )
    if options.backbone:
        graph = options.backbone.read_bytes()
        try:
            Backbone(graph, options.network_scale).features(np.zeros((96, 128, 3), np.uint8))
        except ModelError as error:
            raise InputError(f"{options.backbone}: {error}") from error
        return graph
    from textond.trainer.learning.network import mobilenet

    layers = options.network_layers.split()
    if not layers or not set(layers) <= set(mobilenet.LAYERS):
        raise InputError(f"network_layers: give some of {' '.join(mobilenet.LAYERS)}")
    return mobilenet.build_backbone(options.weights or mobilenet.fetch_weights(), layers)


class HeadLearner:
    kind = "network"

    def __init__(self, job: Job, graph: bytes) -> None:
        self._job, self._graph = job, graph
        self._backbone = Backbone(graph, job.options.network_scale)
        maps = with_mean(self._backbone.features(job.augmenter.pictures[0].bgr))
        self._ends = np.cumsum([0, *map(len, maps)])
        hidden, rng = job.options.network_hidden, job.rng("head")
        shapes = ((self._ends[-1], hidden), (hidden,), (hidden, job.classes), (job.classes,))
        start = [rng.normal(0, (len(shape) - 1) * shape[0] ** -0.5, shape) for shape in shapes]
        # Each parameter comes with Adam's two running means.
        fresh = {
            "pools": 0,
            "scaling": [],
            "parameters": [np.stack([p, 0 * p, 0 * p]).astype(np.float32) for p in start],
        }
        state = job.checkpoint.steps.get("network", fresh)
        self._pools, self._scaling = state["pools"], np.array(state["scaling"])
        self._parameters = [np.array(values) for values in state["parameters"]]

    def learn(self, share: float) -> Network:
        job = self._job
        for pool in job.steps("Classifier", self._pools, max(1, round(share * job.options.network_pools))):
            rng = job.rng("head pool", pool)
            features, labels = self._new_pool(rng)
            self._descend(features, labels, pool, rng)
            self._pools = pool + 1
            job.checkpoint.save(
                network={"pools": self._pools, "parameters": self._parameters, "scaling": self._scaling}
            )
        projection, hidden_bias, classifier, bias = (values[0] for values in self._parameters)
        mean, gain = self._scaling
        projection = projection * gain[:, None]
        return Network(
            scale=job.options.network_scale,
            onnx=self._graph,
            projections=tuple(np.split(projection, self._ends[1:-1])),
            hidden_bias=hidden_bias - mean @ projection,
            classifier=classifier,
            bias=bias,
        )

    def _new_pool(self, rng: np.random.Generator) -> tuple[F32, U8]:
        count = self._job.options.pool_pictures
        each = min(POOL_PIXELS // count, 100)
        features = np.empty((count * each, self._ends[-1]), np.float32)

        def fill(rows: slice, picture: Picture, pixels: I32) -> None:
            for start, values in zip(
                self._ends, with_mean(self._backbone.features(picture.bgr)), strict=False
            ):
                _interpolate(values, pixels, picture.labels.shape, features[rows], start)

        labels = self._job.visit(count, each, rng, fill)
        if not self._pools:
            spread = features[::8].std(axis=0)
            gain = 1 / (spread + 0.05 * np.median(spread) + 1e-6)
            gain[self._ends[-2] :] *= MEAN_GAIN
            self._scaling = np.stack([features[::8].mean(axis=0), gain])
        return features, labels

    def _descend(self, features: F32, labels: U8, pool: int, rng: np.random.Generator) -> None:
        batches = len(labels) // BATCH
        order = rng.permutation(len(labels))
        # Every row of every batch takes its dropout mask from a random place in one long mask.
        keep = ((rng.random(64 * features.shape[1]) >= DROPOUT) / (1 - DROPOUT)).astype(np.float32)
        projection, hidden_bias, classifier, bias = (values[0] for values in self._parameters)
        for batch in range(batches):
            rows = order[batch * BATCH : (batch + 1) * BATCH]
            offsets = rng.integers(len(keep) - features.shape[1], size=BATCH)
            inputs = _standardise(features, rows, self._scaling, keep, offsets)
            hidden = np.maximum(inputs @ projection + hidden_bias, 0)
            error = softmax(pad_classes(hidden @ classifier + bias, IMPOSSIBLE))[:, : len(bias)]
            error[np.arange(BATCH), labels[rows]] -= 1
            back = (error @ classifier.T) * (hidden > 0)
            gradients = (inputs.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(axis=0))
            step = pool * batches + batch + 1
            rate = RATE * min(step / 50, 1) * (1 - step / (self._job.options.network_pools * batches + 1))
            for values, gradient in zip(self._parameters, gradients, strict=True):
                _adam(values.reshape(3, -1), gradient.reshape(-1), rate, DECAY * (gradient.ndim - 1), step)


@kernel
def _interpolate(values: F32, pixels: I32, size: tuple[int, ...], out: F32, start: int) -> None:
    channels, rows, columns = values.shape
    for sample in range(len(pixels)):
        upper, lower, down = neighbours(pixels[sample, 0], size[0], rows, True)
        left, right, across = neighbours(pixels[sample, 1], size[1], columns, True)
        for channel in range(channels):
            own = values[channel]
            top = own[upper, left] + (own[upper, right] - own[upper, left]) * across
            low = own[lower, left] + (own[lower, right] - own[lower, left]) * across
            out[sample, start + channel] = top + (low - top) * down


@kernel
def _standardise(features: F32, rows: I64, scaling: F32, keep: F32, offsets: I64) -> F32:
    mean, gain = scaling[0], scaling[1]
    out = np.empty((len(rows), features.shape[1]), np.float32)
    for index in range(len(rows)):
        source, target, mask = features[rows[index]], out[index], keep[offsets[index] :]
        for channel in range(len(source)):
            target[channel] = (source[channel] - mean[channel]) * gain[channel] * mask[channel]
    return out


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
