"""The built-in backbone: timm's MobileNetV4-Conv-Small, written as an 8-bit ONNX graph without PyTorch.

In whole numbers it runs over twice as fast. No pictures are needed to choose the ranges:
each batch norm states the mean and the deviation of its outputs.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from textond.pipeline.arrays import F32
from textond.trainer.learning.downloads import Weights
from textond.trainer.learning.onnx_graph import IMAGENET_DEVIATION, IMAGENET_MEAN, LARGEST_WEIGHT, GraphWriter

WEIGHTS = Weights(
    "timm/mobilenetv4_conv_small.e2400_r224_in1k",
    "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
)
# The blocks, as timm names them. The first of each group halves the map: 1/4, 1/8, 1/16, 1/32.
LAYERS = tuple(f"{group}.{block}" for group, count in enumerate((2, 2, 6, 6)) for block in range(count))

_BATCH_NORM_EPSILON = 1e-5
_GREY = 114  # what the first convolution sees outside the picture


class _Coding(NamedTuple):
    """A byte b in channel c of a tensor stands for (b - zero) * steps[c]."""

    zero: int
    steps: F32
    means: F32  # of what the channels stand for


class _Map(NamedTuple):
    name: str
    coding: _Coding


def _coding_for(mean: F32, deviation: F32, *, rectified: bool) -> _Coding:
    """For channels that are about normal, before any ReLU. Bytes end at 0, so they rectify at no cost."""
    if rectified:
        steps = np.maximum(mean + 5 * deviation, 2.5 * deviation) / 255
        ratio = mean / deviation
        mean = mean * ndtr(ratio) + deviation * np.exp(-(ratio**2) / 2) / np.sqrt(2 * np.pi)
    else:
        steps = (abs(mean) + 2.5 * deviation) / 127
    # Halfway to one step for all: a quiet channel's own step would leave the next weights too small to round.
    return _Coding(0 if rectified else 128, np.sqrt(steps * steps.max()), mean)


def _round_kernels(exact: F32) -> F32:
    """Rounding that carries its error on to the next place in a kernel, as neighbouring pixels are alike."""
    sums = np.rint(exact.reshape(*exact.shape[:2], -1).cumsum(axis=2))
    whole: F32 = np.diff(sums, prepend=0).reshape(exact.shape)
    return whole.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)


class MobileNetWriter(GraphWriter):
    """Writes the graph from the weights as timm names them."""

    def __init__(self, weights: dict[str, F32]) -> None:
        super().__init__()
        self._weights = weights

    def build(self, layers: list[str]) -> bytes:
        """A graph whose outputs are those of some of the `LAYERS`, which are given shallowest first."""
        x, outputs = self._stem(), []
        for layer in LAYERS[: LAYERS.index(layers[-1]) + 1]:
            x = self._block(x, layer)
            if layer in layers:
                outputs.append(self.node("DequantizeLinear", *self._operand(x)))
        return self.finish("mobilenetv4-conv-small", outputs)

    def _stem(self) -> _Map:
        kernel, bias = self._folded("conv_stem", "bn1")
        kernel = kernel / IMAGENET_DEVIATION[:, None, None]
        bias = bias + kernel.sum(axis=(2, 3)) @ (_GREY - IMAGENET_MEAN)
        # ONNX Runtime's quick convolutions take channels in fours: blue, green, red, and one unused.
        kernel = np.pad(kernel[:, ::-1], ((0, 0), (0, 1), (0, 0), (0, 0)))
        coding = _Coding(_GREY, np.ones(4, np.float32), np.zeros(4, np.float32))
        picture = _Map(self.node("Transpose", "picture", perm=[0, 3, 1, 2]), coding)
        return self._convolve(picture, kernel, bias, 2, self._coding_after(["bn1"], rectified=True))

    def _block(self, x: _Map, layer: str) -> _Map:
        group, block = layer.split(".")
        name, stride = f"blocks.{layer}", 2 if block == "0" else 1
        if f"{name}.conv.weight" in self._weights:
            return self._layer(x, f"{name}.conv", f"{name}.bn1", stride, rectified=True)
        out = x
        for part in ("dw_start", "pw_exp", "dw_mid"):
            if f"{name}.{part}.conv.weight" in self._weights:
                own_stride = stride if part == "dw_mid" else 1
                convolution, norm = f"{name}.{part}.conv", f"{name}.{part}.bn"
                out = self._layer(out, convolution, norm, own_stride, rectified=part != "dw_start")
        # A group's blocks add to one running sum, so they share the steps that its last value needs.
        norms = [f"blocks.{each}.pw_proj.bn" for each in LAYERS if each.startswith(group)]
        kernel, bias = self._folded(f"{name}.pw_proj.conv", f"{name}.pw_proj.bn")
        out = self._convolve(out, kernel, bias, 1, self._coding_after(norms, rectified=False))
        if block == "0":
            return out
        total = self.node("Add", *(self.node("DequantizeLinear", *self._operand(each)) for each in (x, out)))
        return _Map(self.node("QuantizeLinear", *self._operand(_Map(total, out.coding))), out.coding)

    def _layer(self, x: _Map, name: str, norm: str, stride: int, *, rectified: bool) -> _Map:
        coding = self._coding_after([norm], rectified=rectified)
        return self._convolve(x, *self._folded(name, norm), stride, coding)

    def _coding_after(self, norms: list[str], *, rectified: bool) -> _Coding:
        """For the sum of some batch norms' outputs."""
        mean = np.sum([self._weights[f"{norm}.bias"] for norm in norms], axis=0)
        deviation = np.linalg.norm([self._weights[f"{norm}.weight"] for norm in norms], axis=0)
        return _coding_for(mean, np.maximum(deviation, 1e-4), rectified=rectified)

    def _folded(self, name: str, norm: str) -> tuple[F32, F32]:
        """The kernel and bias of a convolution followed by a batch norm."""
        gain, shift, mean, variance = (
            self._weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gain / np.sqrt(variance + _BATCH_NORM_EPSILON)
        return self._weights[f"{name}.weight"] * gain[:, None, None, None], shift - mean * gain

    def _convolve(self, x: _Map, kernel: F32, bias: F32, stride: int, coding: _Coding) -> _Map:
        depthwise = kernel.shape[1] == 1
        steps, means = (each[:, None] if depthwise else each for each in (x.coding.steps, x.coding.means))
        # ONNX has one step for a whole tensor. Each channel gets its own by way of the weights.
        kernel = kernel * (steps / coding.steps[:, None])[..., None, None]
        units = np.maximum(abs(kernel).max(axis=(1, 2, 3)) / LARGEST_WEIGHT, 1e-6).astype(np.float32)
        exact = kernel / units[:, None, None, None]
        whole = _round_kernels(exact)
        lost = ((exact - whole).sum(axis=(2, 3)) * means / steps).sum(axis=1)  # by rounding, on average
        output = self.node(
            "QLinearConv",
            *self._operand(x),
            *map(self.constant, (whole.astype(np.int8), units, np.zeros(len(units), np.int8))),
            *self._scale_and_zero(coding),
            self.constant(np.rint(bias / coding.steps / units + lost).astype(np.int32)),
            strides=[stride] * 2,
            pads=[kernel.shape[2] // 2] * 4,
            group=len(kernel) if depthwise else 1,
        )
        return _Map(output, coding)

    def _operand(self, x: _Map) -> tuple[str, str, str]:
        return x.name, *self._scale_and_zero(x.coding)

    def _scale_and_zero(self, coding: _Coding) -> tuple[str, str]:
        return self.constant(np.array(1, np.float32)), self.constant(np.array(coding.zero, np.uint8))
