"""Pretrained features as a unary term: a frozen network in ONNX Runtime, then a small classifier."""

import os
from collections.abc import Callable

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8, aligned
from textond.pipeline.errors import ModelError, require_extra
from textond.pipeline.frame import Frame, resize_picture
from textond.pipeline.jit import simd
from textond.pipeline.jit.kernel_cache import inlined, kernel
from textond.pipeline.jit.simd import FLOATS
from textond.pipeline.model.schema import Network
from textond.pipeline.scores import add_resized, pad_classes

# For red, green and blue.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
# A strided convolution centres its outputs on every n-th pixel. With sides of a multiple of the
# stride plus one, each feature map then runs exactly from one edge of the picture to the other.
_STRIDE = 16
_MAX_SIDE = 4096


class Backbone:
    """An ONNX graph from one picture to feature maps. `_INPUTS` has the forms that the picture may take."""

    def __init__(self, graph: bytes, scale: float) -> None:
        require_extra("pretrained", "A model with pretrained features", "onnxruntime")
        import onnxruntime

        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = settings.inter_op_num_threads = 1
        settings.enable_mem_pattern = False  # it keeps another block for each size of frame
        settings.log_severity_level = 4  # its errors are raised as well
        # No file lies under the null device, so the graph cannot read weights from any other file.
        settings.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            self._session = onnxruntime.InferenceSession(graph, settings, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise ModelError(f"the network must be one whole ONNX file that loads: {error}") from error
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _INPUTS:
            raise ModelError("the network must take one input, float32 (1, 3, h, w) or uint8 (1, h, w, 4)")
        self._input, self._scale = inputs[0].name, scale
        self._convert, sides = _INPUTS[inputs[0].type]
        self._fixed_sides = [side if isinstance(side, int) else 0 for side in inputs[0].shape[sides]]
        if max(self._fixed_sides) > _MAX_SIDE:
            raise ModelError(f"the network's input is over the limit of {_MAX_SIDE} pixels a side")

    def features(self, bgr: U8) -> list[F32]:
        """Each output as (channels, height, width), in the graph's order."""
        height, width = (
            fixed or max(2, round(side * self._scale / _STRIDE)) * _STRIDE + 1
            for fixed, side in zip(self._fixed_sides, bgr.shape[:2], strict=True)
        )
        try:
            outputs = self._session.run(
                None, {self._input: self._convert(resize_picture(bgr, height, width))}
            )
        except Exception as error:
            raise ModelError(f"the network fails on a {width}x{height} picture: {error}") from error
        for output in outputs:
            is_map = isinstance(output, np.ndarray) and output.ndim in (2, 4) and output.dtype == np.float32
            if not is_map or len(output) != 1 or not output.size:
                raise ModelError("each output of the network must be float32 (1, channels[, height, width])")
        return [output[0] if output.ndim == 4 else output[0, :, None, None] for output in outputs]


def _as_floats(bgr: U8) -> F32:
    """(1, 3, height, width): RGB, normalised as for ImageNet."""
    planes = np.ascontiguousarray(bgr.transpose(2, 0, 1)[None, ::-1], np.float32)
    planes -= IMAGENET_MEAN[:, None, None]
    planes /= IMAGENET_DEVIATION[:, None, None]
    return planes


def _as_bytes(bgr: U8) -> U8:
    """(1, height, width, 4): BGRA."""
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), np.uint8)[None]


# By the input's type: how a picture becomes one, and where its height and width are.
_INPUTS: dict[str, tuple[Callable[[U8], F32 | U8], slice]] = {
    "tensor(float)": (_as_floats, slice(2, 4)),
    "tensor(uint8)": (_as_bytes, slice(1, 3)),
}


def with_mean(maps: list[F32]) -> list[F32]:
    """The maps, and the last one's mean over the picture as one more."""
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
    def __init__(self, network: Network) -> None:
        self._backbone = Backbone(network.onnx, network.scale)
        self._projections = [aligned(pad_classes(matrix)) for matrix in network.projections]
        self._channels = [len(matrix) for matrix in network.projections]
        self._hidden_bias = pad_classes(network.hidden_bias)
        self._classifier = aligned(pad_classes(network.classifier))
        self._bias, self._weight = pad_classes(network.bias), network.weight

    def add_scores(self, frame: Frame, scores: F32) -> None:
        maps = with_mean(self._backbone.features(frame.bgr))
        frame.lap("network")
        if [len(features) for features in maps] != self._channels:
            raise ModelError("the network's outputs do not match its classifier")
        hidden = self._hidden_bias.reshape(1, 1, -1)
        for index in sorted(range(len(maps)), key=lambda index: maps[index][0].size):
            hidden = _project(maps[index], self._projections[index], hidden)
        coarse = _classify(hidden, self._classifier, self._bias)
        if not np.isfinite(coarse).all():
            raise ModelError("the network gives values that are not finite")
        add_resized(coarse, self._weight, scores, True)
        frame.lap("classifier")


@inlined
def _multiply(rows: F32, matrix: F32) -> F32:
    """rows @ matrix, flat. BLAS would do it, but not on one thread unless the whole process is told so."""
    count, width = len(rows), matrix.shape[1]
    out: F32 = simd.aligned_zeros((count + 3) * width, np.float32)
    # Four rows by two vectors at once: eight independent sums, from six loads.
    for lane in range(0, width, 2 * FLOATS):
        other = min(lane + FLOATS, width - FLOATS)
        for a in range(0, count, 4):
            row_a, row_b = rows[a], rows[min(a + 1, count - 1)]
            row_c, row_d = rows[min(a + 2, count - 1)], rows[min(a + 3, count - 1)]
            a1 = a2 = b1 = b2 = c1 = c2 = d1 = d2 = simd.splat(np.float32(0), FLOATS)
            for k in range(len(matrix)):
                one = simd.load(matrix, k * width + lane, FLOATS)
                two = simd.load(matrix, k * width + other, FLOATS)
                a1, a2 = a1 + one * row_a[k], a2 + two * row_a[k]
                b1, b2 = b1 + one * row_b[k], b2 + two * row_b[k]
                c1, c2 = c1 + one * row_c[k], c2 + two * row_c[k]
                d1, d2 = d1 + one * row_d[k], d2 + two * row_d[k]
            for offset, (one, two) in enumerate(((a1, a2), (b1, b2), (c1, c2), (d1, d2))):
                simd.store(out, (a + offset) * width + lane, one)
                simd.store(out, (a + offset) * width + other, two)
    return out[: count * width]


@kernel
def _project(features: F32, matrix: F32, coarser: F32) -> F32:
    """(height, width, hidden): each place's features times `matrix`, plus `coarser` interpolated there."""
    channels, height, width = features.shape
    hidden = matrix.shape[1]
    out = _multiply(features.reshape(channels, -1).T, matrix)
    rows, columns, _ = coarser.shape
    for y in range(height):
        down = y * (rows - 1) / max(height - 1, 1)
        upper, lower = int(down) * columns, min(int(down) + 1, rows - 1) * columns
        for x in range(width):
            across = x * (columns - 1) / max(width - 1, 1)
            left, right = int(across), min(int(across) + 1, columns - 1)
            for lane in range(0, hidden, FLOATS):
                top = simd.load(coarser, (upper + left) * hidden + lane, FLOATS)
                top += (simd.load(coarser, (upper + right) * hidden + lane, FLOATS) - top) * (across - left)
                low = simd.load(coarser, (lower + left) * hidden + lane, FLOATS)
                low += (simd.load(coarser, (lower + right) * hidden + lane, FLOATS) - low) * (across - left)
                at = (y * width + x) * hidden + lane
                simd.store(out, at, simd.load(out, at, FLOATS) + top + (low - top) * (down - int(down)))
    return out.reshape(height, width, hidden)


@kernel
def _classify(hidden: F32, classifier: F32, bias: F32) -> F32:
    """(height, width, padded classes). `hidden` is rectified in place."""
    height, width, units = hidden.shape
    for at in range(0, hidden.size, FLOATS):
        simd.store(hidden, at, simd.maximum(simd.load(hidden, at, FLOATS), 0.0))
    out = _multiply(hidden.reshape(-1, units)[:, : len(classifier)], classifier)
    for at in range(0, out.size, FLOATS):
        simd.store(out, at, simd.load(out, at, FLOATS) + simd.load(bias, at % len(bias), FLOATS))
    return out.reshape(height, width, len(bias))
