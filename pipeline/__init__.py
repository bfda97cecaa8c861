"""Frames in, labels out. No sockets and no training."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from textond.pipeline.segmenter import Segmentation, Segmenter

__all__ = ["Segmentation", "Segmenter"]


def __getattr__(name: str) -> object:
    # Loaded on first use: numba takes longer to import than `--help` may, and the daemon's
    # socket process never needs it.
    if name in __all__:
        return getattr(import_module("textond.pipeline.segmenter"), name)
    raise AttributeError(name)
