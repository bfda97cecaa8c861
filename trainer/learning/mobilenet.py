"""The built-in backbone: timm's MobileNetV3-Small weights, written as an ONNX graph without PyTorch."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors import SafetensorError
from safetensors.numpy import load_file

from textond.pipeline.arrays import F32
from textond.pipeline.errors import InputError

REPOSITORY = "timm/mobilenetv3_small_100.lamb_in1k"
_FILE = "model.safetensors"
_BATCH_NORM_EPSILON = 1e-5
# Each group of blocks: how many, the first one's stride, and the activation.
_GROUPS = ((1, 2, "Relu"), (2, 2, "Relu"), (3, 2, "HardSwish"), (2, 1, "HardSwish"), (3, 2, "HardSwish"))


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


def build_backbone(weights: Path, layers: list[int]) -> bytes:
    """A graph whose outputs are those of the block groups in `layers`; 5 is the final 576-channel map."""
    try:
        return _Builder(load_file(weights)).build(layers)
    except (OSError, SafetensorError, KeyError) as error:
        raise InputError(
            f"{weights} does not hold the safetensors weights of {REPOSITORY}: {error}"
        ) from error


class _Builder:
    def __init__(self, weights: dict[str, F32]) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def build(self, layers: list[int]) -> bytes:
        x = self._node("HardSwish", self._conv("picture", "conv_stem", "bn1", stride=2))
        ends = []
        for group, (blocks, stride, activation) in enumerate(_GROUPS[: max(layers) + 1]):
            for block in range(blocks):
                out = self._block(x, f"blocks.{group}.{block}", 1 if block else stride, activation)
                x = self._node("Add", x, out) if block else out
            ends.append(x)
        if len(_GROUPS) in layers:
            ends.append(self._node("HardSwish", self._conv(x, "blocks.5.0.conv", "blocks.5.0.bn1")))
        real = onnx.TensorProto.FLOAT
        inputs = [helper.make_tensor_value_info("picture", real, [1, 3, "height", "width"])]
        outputs = [
            helper.make_tensor_value_info(ends[layer], real, [1, None, None, None]) for layer in layers
        ]
        graph = helper.make_graph(self._nodes, "mobilenetv3-small", inputs, outputs, self._constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())

    def _block(self, x: str, name: str, stride: int, activation: str) -> str:
        expands = f"{name}.conv_pwl.weight" in self._weights
        if expands:
            x = self._node(activation, self._conv(x, f"{name}.conv_pw", f"{name}.bn1"))
        x = self._node(activation, self._conv(x, f"{name}.conv_dw", f"{name}.bn{1 + expands}", stride))
        if f"{name}.se.conv_reduce.weight" in self._weights:
            squeezed = self._conv(self._node("GlobalAveragePool", x), f"{name}.se.conv_reduce")
            gate = self._conv(self._node("Relu", squeezed), f"{name}.se.conv_expand")
            x = self._node("Mul", x, self._node("HardSigmoid", gate, alpha=1 / 6, beta=0.5))
        return self._conv(x, f"{name}.conv_pwl" if expands else f"{name}.conv_pw", f"{name}.bn{2 + expands}")

    def _conv(self, x: str, name: str, norm: str | None = None, stride: int = 1) -> str:
        kernel = self._weights[f"{name}.weight"]
        if norm:
            gain, shift, mean, variance = (
                self._weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / np.sqrt(variance + _BATCH_NORM_EPSILON)
            kernel, bias = kernel * gain[:, None, None, None], shift - mean * gain
        else:
            bias = self._weights[f"{name}.bias"]
        names = f"{name}.weight", f"{name}.bias"
        for values, constant in zip((kernel, bias), names, strict=True):
            self._constants.append(numpy_helper.from_array(values.astype(np.float32), constant))
        groups = len(kernel) if name.endswith("_dw") else 1
        return self._node(
            "Conv", x, *names, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4, group=groups
        )

    def _node(self, operation: str, *inputs: str, **attributes: object) -> str:
        output = f"{operation}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, inputs, [output], **attributes))  # type: ignore[arg-type]
        return output
