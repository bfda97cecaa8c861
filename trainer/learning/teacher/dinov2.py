"""The teacher's backbone: DINOv2-small (Oquab et al., 2023), written as an 8-bit ONNX graph.

The linear layers hold whole-number weights and quantise their inputs as they run. Attention stays in floats.
"""

import numpy as np

from textond.pipeline.arrays import F32
from textond.trainer.learning.downloads import Weights
from textond.trainer.learning.onnx_graph import (
    IMAGENET_DEVIATION,
    IMAGENET_MEAN,
    LARGEST_WEIGHT,
    RUNTIME_DOMAIN,
    GraphWriter,
)

WEIGHTS = Weights("facebook/dinov2-small", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1")
PATCH = 14  # pixels along the side of a token
TAPPED_BLOCKS = (6, 9, 12)  # the features are the normalised tokens after these
_WIDTH, _HEADS = 384, 6
# Their inputs have outliers: in 8 bits they would cause up to three quarters of the features' error.
_FLOAT_LAYERS = tuple(f"encoder.layer.{block}.mlp" for block in range(3))
_EPSILON = 1e-6
_FLOAT = 1  # in ONNX's list of types


def _ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


class Dinov2Writer(GraphWriter):
    """Writes the graph from the weights as the `transformers` library names them."""

    def __init__(self, weights: dict[str, F32]) -> None:
        super().__init__()
        self._weights = weights

    def build(self) -> bytes:
        """A graph whose one output is (1, channels, rows, columns): the tapped tokens, joined."""
        patches = self._embed_patches()
        grid = self.node("Shape", patches, start=2)
        tokens, taps = self._add_positions(patches, grid), []
        for block in range(max(TAPPED_BLOCKS)):
            tokens = self._block(tokens, f"encoder.layer.{block}")
            if block + 1 in TAPPED_BLOCKS:
                taps.append(self._normalise(tokens, "layernorm"))
        features = self.node("Slice", self.node("Concat", *taps, axis=2), _ints(1), _ints(2**31), _ints(1))
        shape = self.node("Concat", _ints(1, -1), grid, axis=0)
        maps = self.node("Reshape", self.node("Transpose", features, perm=[0, 2, 1]), shape)
        return self.finish("dinov2-small", [maps])

    def _embed_patches(self) -> str:
        name = "embeddings.patch_embeddings.projection"
        kernel = self._weights[f"{name}.weight"] / IMAGENET_DEVIATION[:, None, None]
        bias = self._weights[f"{name}.bias"] - kernel.sum(axis=(2, 3)) @ IMAGENET_MEAN
        rgb = self.node(
            "Gather", self.node("Transpose", "picture", perm=[0, 3, 1, 2]), _ints(2, 1, 0), axis=1
        )
        return self.node("Conv", self.node("Cast", rgb, to=_FLOAT), kernel, bias, strides=[PATCH, PATCH])

    def _add_positions(self, patches: str, grid: str) -> str:
        """(1, 1 + tokens, width): the class token, then the patches with their interpolated positions."""
        positions = self._weights["embeddings.position_embeddings"]
        side = round((positions.shape[1] - 1) ** 0.5)
        # Bicubic resizing is one matrix along each axis, and Resize is slow on anything but an identity.
        identity = np.eye(side, dtype=np.float32)
        down, across = (
            self.node("Resize", identity, "", "", self._size(grid, axis, side), mode="cubic")
            for axis in (0, 1)
        )
        table = self.node("Cast", positions[0, 1:].reshape(side, -1).astype(np.float16), to=_FLOAT)
        table = self.node("Reshape", self.node("MatMul", down, table), _ints(-1, side, _WIDTH))
        placed = self.node("Transpose", patches, perm=[0, 2, 3, 1])
        placed = self.node("Add", placed, self.node("MatMul", across, table))
        first = self._weights["embeddings.cls_token"] + positions[:, :1]
        return self.node("Concat", first, self.node("Reshape", placed, _ints(1, -1, _WIDTH)), axis=1)

    def _size(self, grid: str, axis: int, side: int) -> str:
        return self.node("Concat", self.node("Gather", grid, _ints(axis)), _ints(side), axis=0)

    def _block(self, tokens: str, name: str) -> str:
        normalised = self._normalise(tokens, f"{name}.norm1")
        parts = [
            self._linear(normalised, f"{name}.attention.attention.{p}") for p in ("query", "key", "value")
        ]
        attended = self.node("MultiHeadAttention", *parts, domain=RUNTIME_DOMAIN, num_heads=_HEADS)
        update = self._linear(attended, f"{name}.attention.output.dense", f"{name}.layer_scale1.lambda1")
        tokens = self.node("Add", tokens, update)
        hidden = self._linear(self._normalise(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        hidden = self.node("Gelu", hidden, domain=RUNTIME_DOMAIN)
        return self.node(
            "Add", tokens, self._linear(hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2.lambda1")
        )

    def _normalise(self, tokens: str, name: str) -> str:
        gain, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self.node("LayerNormalization", tokens, gain, shift, epsilon=_EPSILON)

    def _linear(self, tokens: str, name: str, layer_scale: str | None = None) -> str:
        matrix, bias = self._weights[f"{name}.weight"].T, self._weights[f"{name}.bias"]
        gain = self._weights[layer_scale] if layer_scale else np.float32(1)
        in_floats = name.startswith(_FLOAT_LAYERS)
        steps = abs(matrix).max(axis=0) / (127 if in_floats else LARGEST_WEIGHT) + np.float32(1e-12)
        whole = np.rint(matrix / steps).astype(np.int8)
        if in_floats:  # still stored in 8 bits; ONNX Runtime unpacks them as it loads
            unpacked = self.node("Mul", self.node("Cast", whole, to=_FLOAT), steps * gain)
            return self.node("Add", self.node("MatMul", tokens, unpacked), bias * gain)
        return self.node(
            "DynamicQuantizeMatMul", tokens, whole, steps * gain, "", bias * gain, domain=RUNTIME_DOMAIN
        )
