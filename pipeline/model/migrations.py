"""Bringing the contents of an older model file up to the present schema."""

from collections.abc import Callable
from typing import Any

from textond.pipeline.media.depth import WHOLE_RANGE

Contents = dict[str, Any]


def _from_format_1(old: Contents) -> Contents:
    contents = {key: value for key, value in old.items() if key != "familiar"}
    contents["terms"] = [_network_from_format_1(term) if "onnx" in term else term for term in old["terms"]]
    contents["levels"] = WHOLE_RANGE  # it learnt from the high byte of any 16-bit picture
    # Format 1 has no calibration. Its margins are cautious ones, and do not make a frame unfamiliar.
    contents["trust"] = {
        "familiar": {key: values[:-1] for key, values in old["familiar"].items()},  # less the aspect ratio
        "least_margin": 0.1,
        "margin_per_doubt": 1.0,
        "margin_per_distance": 0.0,
        "widest_margin": 1000.0,
    }
    return contents


def _network_from_format_1(old: Contents) -> Contents:
    network = {key: value for key, value in old.items() if key != "onnx"}
    return network | {"backbone": {"onnx": old["onnx"], "stride": 16, "overhang": 1}, "sees_original": False}


_STEPS: list[Callable[[Contents], Contents]] = [_from_format_1]
VERSION = len(_STEPS) + 1


def migrate(contents: Contents, version: int) -> Contents:
    """The contents of a file of format `version`, as format VERSION has them. They are not checked."""
    for step in _STEPS[version - 1 :]:
        contents = step(contents)
    return contents
