"""The built-in backbone: timm's MobileNetV4-Conv-Small, written as an 8-bit ONNX graph without PyTorch.

In whole numbers it runs over twice as fast. No pictures are needed to choose the ranges:
each batch norm states the mean and the deviation of its outputs.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import ndtr

from textond.pipeline.arrays import F32
from textond.pipeline.errors import InputError
from textond.pipeline.terms.network.classifier import IMAGENET_DEVIATION, IMAGENET_MEAN

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
# The blocks, as timm names them. The first of each group halves the map: 1/4, 1/8, 1/16, 1/32.
LAYERS = tuple(f"{group}.{block}" for group, count in enumerate((2, 2, 6, 6)) for block in range(count))

_FILE = "model.safetensors"
_BATCH_NORM_EPSILON = 1e-5
_LARGEST_WEIGHT = 63  # with 127, processors without VNNI would overflow, and give other results
_GREY = 114  # what the first convolution sees outside the picture


def fetch_weights() -> Path:
    """The weights from the Hugging Face cache, downloaded if they are not there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(REPOSITORY, _FILE)
        return Path(cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, _FILE))
    except Exception as error:  # the hub passes on its HTTP client's errors as well as its own
        raise InputError(
            f"cannot download {REPOSITORY} ({type(error).__name__}). On a machine with a network, fetch "
            f"https://huggingface.co/{REPOSITORY}/resolve/main/{_FILE} and pass it with --weights FILE; "
            "or use --preset default, which needs no download"
        ) from error


def build_backbone(weights: Path, layers: list[str]) -> bytes:
    """A graph whose outputs are those of some of the `LAYERS`, shallowest first."""
    try:
        return _Builder(load_file(weights)).build(sorted(set(layers)))
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"{weights} does not hold the safetensors weights of {REPOSITORY}: {error}"
        ) from error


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
    return whole.clip(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)


class _Builder:
    def __init__(self, weights: dict[str, F32]) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def build(self, layers: list[str]) -> bytes:
        x, outputs = self._stem(), []
        for layer in LAYERS[: LAYERS.index(layers[-1]) + 1]:
            x = self._block(x, layer)
            if layer in layers:
                features = self._node("DequantizeLinear", *self._operand(x))
                outputs.append(helper.make_tensor_value_info(features, onnx.TensorProto.FLOAT, None))
        picture = helper.make_tensor_value_info("picture", onnx.TensorProto.UINT8, [1, "height", "width", 4])
        graph = helper.make_graph(self._nodes, "mobilenetv4-conv-small", [picture], outputs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _stem(self) -> _Map:
        kernel, bias = self._folded("conv_stem", "bn1")
        kernel = kernel / IMAGENET_DEVIATION[:, None, None]
        bias = bias + kernel.sum(axis=(2, 3)) @ (_GREY - IMAGENET_MEAN)
        # ONNX Runtime's quick convolutions take channels in fours: blue, green, red, and one unused.
        kernel = np.pad(kernel[:, ::-1], ((0, 0), (0, 1), (0, 0), (0, 0)))
        coding = _Coding(_GREY, np.ones(4, np.float32), np.zeros(4, np.float32))
        picture = _Map(self._node("Transpose", "picture", perm=[0, 3, 1, 2]), coding)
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
        total = self._node(
            "Add", *(self._node("DequantizeLinear", *self._operand(each)) for each in (x, out))
        )
        return _Map(self._node("QuantizeLinear", *self._operand(_Map(total, out.coding))), out.coding)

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
        units = np.maximum(abs(kernel).max(axis=(1, 2, 3)) / _LARGEST_WEIGHT, 1e-6).astype(np.float32)
        exact = kernel / units[:, None, None, None]
        whole = _round_kernels(exact)
        lost = ((exact - whole).sum(axis=(2, 3)) * means / steps).sum(axis=1)  # by rounding, on average
        output = self._node(
            "QLinearConv",
            *self._operand(x),
            *map(self._constant, (whole.astype(np.int8), units, np.zeros(len(units), np.int8))),
            *self._scale_and_zero(coding),
            self._constant(np.rint(bias / coding.steps / units + lost).astype(np.int32)),
            strides=[stride] * 2,
            pads=[kernel.shape[2] // 2] * 4,
            group=len(kernel) if depthwise else 1,
        )
        return _Map(output, coding)

    def _operand(self, x: _Map) -> tuple[str, str, str]:
        return x.name, *self._scale_and_zero(x.coding)

    def _scale_and_zero(self, coding: _Coding) -> tuple[str, str]:
        return self._constant(np.array(1, np.float32)), self._constant(np.array(coding.zero, np.uint8))

    def _constant(self, values: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)

    def _node(self, operation: str, *inputs: str, **attributes: object) -> str:
        output = f"{operation}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output
