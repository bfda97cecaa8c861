"""Frames in, labels out. No sockets and no training."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from textond.pipeline.result import Segmentation
    from textond.pipeline.segmenter import Segmenter

__all__ = ["Segmentation", "Segmenter"]

# textond reports nothing to anyone. ONNX Runtime and the hub's client read these when they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")


def __getattr__(name: str) -> object:
    # Loaded on first use: numba takes longer to import than `--help` may, and the daemon's
    # socket process never needs it.
    if name in __all__:
        return getattr(import_module("textond.pipeline.segmenter"), name)
    raise AttributeError(name)
