"""Running a frozen backbone in ONNX Runtime."""

import hashlib
import os
import threading
from typing import Any
from weakref import WeakValueDictionary

import cv2
import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.errors import ModelError, require_extra
from textond.pipeline.frame import Frame
from textond.pipeline.jit.kernel_cache import kernel
from textond.pipeline.model.schema import Backbone

# A term runs on this as it loads, so that a network that cannot work is refused before any real frame.
TRIAL_FRAME = Frame(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8), 8)

_MAX_SIDE = 4096
_MAX_SCORE = 1e12  # stays finite under any weight that a model may have
_SIDES = {"tensor(float)": slice(2, 4), "tensor(uint8)": slice(1, 3)}  # of the input, by its type

_sessions: WeakValueDictionary[bytes, Any] = WeakValueDictionary()
_loading = threading.Lock()


def _session_for(graph: bytes) -> Any:
    """Models with the same graph share one session, and so its memory."""
    require_extra("pretrained", "A model with pretrained features", "onnxruntime")
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    settings.enable_mem_pattern = False  # it keeps another block for each size of frame
    settings.log_severity_level = 4  # its errors are raised as well
    # No file lies under the null device, so the graph cannot read weights from any other file.
    settings.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    key = hashlib.sha256(graph).digest()
    with _loading:
        if (session := _sessions.get(key)) is None:
            try:
                session = onnxruntime.InferenceSession(graph, settings, providers=["CPUExecutionProvider"])
            except Exception as error:  # ONNX Runtime's errors share no other base
                raise ModelError(f"the network must be one whole ONNX file that loads: {error}") from error
            _sessions[key] = session
    return session


class Extractor:
    """A loaded backbone. It takes float32 (1, 3, h, w) normalised RGB, or uint8 (1, h, w, 4) BGRA."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone, self._session = backbone, _session_for(backbone.onnx)
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _SIDES:
            raise ModelError("the network must take one input, float32 (1, 3, h, w) or uint8 (1, h, w, 4)")
        self._name, self._takes_bytes = inputs[0].name, inputs[0].type == "tensor(uint8)"
        sides = inputs[0].shape[_SIDES[inputs[0].type]]
        self._fixed_sides = [side if isinstance(side, int) else 0 for side in sides]
        if max(self._fixed_sides) > _MAX_SIDE:
            raise ModelError(f"the network's input is over the limit of {_MAX_SIDE} pixels a side")

    def input_shape(self, frame: Frame, scale: float) -> tuple[int, int]:
        """The (height, width) nearest to `scale` times the frame's that the graph takes."""
        stride, overhang = self._backbone.stride, self._backbone.overhang
        height, width = (
            fixed or max(2, round(side * scale / stride)) * stride + overhang
            for fixed, side in zip(self._fixed_sides, frame.bgr.shape[:2], strict=True)
        )
        return height, width

    def run(self, bgr: U8) -> list[F32]:
        """Each output as (channels, height, width), in the graph's order."""
        try:
            outputs = self._session.run(None, {self._name: self._as_input(bgr)})
        except Exception as error:
            size = f"{bgr.shape[1]}x{bgr.shape[0]}"
            raise ModelError(f"the network fails on a {size} picture: {error}") from error
        for output in outputs:
            is_map = isinstance(output, np.ndarray) and output.ndim in (2, 4) and output.dtype == np.float32
            if not is_map or len(output) != 1 or not output.size:
                raise ModelError("each output of the network must be float32 (1, channels[, height, width])")
        return [output[0] if output.ndim == 4 else output[0, :, None, None] for output in outputs]

    def _as_input(self, bgr: U8) -> F32 | U8:
        if self._takes_bytes:
            return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), np.uint8)[None]
        planes = np.ascontiguousarray(bgr.transpose(2, 0, 1)[None, ::-1], np.float32)
        planes -= np.array(self._backbone.mean, np.float32)[:, None, None]
        planes /= np.array(self._backbone.deviation, np.float32)[:, None, None]
        return planes


def check_magnitude(scores: F32) -> F32:
    """Refuse what would become infinite or NaN further on: PyMaxflow takes those without a word."""
    if not _all_within(scores.reshape(-1), _MAX_SCORE):
        raise ModelError("the network gives values that are not finite, or far too large")
    return scores


@kernel
def _all_within(values: F32, limit: float) -> bool:
    within = 0
    for index in range(len(values)):
        within += abs(values[index]) < np.float32(limit)
    return within == len(values)
