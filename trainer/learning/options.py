"""Training options. A preset is a set of them, and nothing else knows its name."""

import dataclasses
import difflib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from textond.pipeline.errors import InputError


def _between(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"ge": low, "le": high})


@dataclass(frozen=True)
class Options:
    """docs/presets.md explains each. Sizes and counts are caps: small data sets get less."""

    preset: str = "default"
    seed: int = _between(0, 0, 2**32 - 1)
    given: tuple[str, ...] = ()  # the options that the user set, which are never fitted to the data
    working_size: int = _between(480, 32, 2048)
    finest_size: int = _between(640, 0, 2048)
    delta: int = _between(4, 1, 32)
    coarsening: bool = True
    scenes: Literal["auto", "few", "many"] = "auto"
    augment: float = _between(1.0, 0, 2)
    relighting: float = _between(1.0, 0, 4)
    mixing: float = _between(0.25, 0, 1)
    degrading: float = _between(0.15, 0, 1)
    balance: float = _between(0.65, 0, 1)
    learn_from_validation: bool = True

    # Boosted stumps
    stumps: int = _between(4096, 0, 65536)
    booster: Literal["softmax", "joint"] = "softmax"
    textons: str = "filters/1/2/16x16 colour/2/2/8x8 gradients/1/4/16x16 gradients/2/4/16x16 pattern/1/2"
    fine_textons: str = "gradients/1/2/16x16"
    shrinkage: float = _between(0.17, 0.001, 1)
    l2: float = _between(3.0, 0.001, 1e4)
    reach: float = _between(0.35, 0.01, 2)
    pools: int = _between(20, 1, 1024)
    pool_pictures: int = _between(1400, 16, 16384)
    candidates: int = _between(2048, 64, 16384)

    detail: bool = True

    # The teacher
    teacher: bool = False
    teacher_tokens: int = _between(1024, 64, 4096)
    footage_frames: int = _between(160, 1, 2000)

    # Pretrained features
    network: bool = False
    network_scale: float = _between(1.0, 0.1, 4)
    network_layers: str = "1.0 1.1 2.2 2.5 3.2 3.5"
    network_hidden: int = _between(160, 16, 1024)
    network_pools: int = _between(16, 1, 1024)
    backbone: Path | None = None
    weights: Path | None = None

    # Covariance forest
    trees: int = _between(0, 0, 1024)
    leaves: int = _between(4000, 2, 100_000)

    # CRF
    regions: bool = False
    location: bool = True
    colour: bool = True
    iterations: int = _between(2, 1, 8)
    borders: Literal["auto", "scores", "vote", "cut", "blocks"] = "auto"

    def recorded(self) -> dict[str, Any]:
        """As the model file keeps them: without the folders of the trainer's machine."""
        values = {key: value for key, value in vars(self).items() if key != "given"}
        return {key: value.name if isinstance(value, Path) else value for key, value in values.items()}

    def fitted(self, **values: Any) -> "Options":
        """These options with values that suit the data, wherever the user has set none."""
        return dataclasses.replace(self, **{key: values[key] for key in values.keys() - self.given})


PRESETS: dict[str, dict[str, Any]] = {
    "best": {
        "teacher": True,
        "coarsening": False,
        "finest_size": 768,
        "balance": 0.5,
        "borders": "scores",
        "stumps": 2048,
        "pools": 10,
        "shrinkage": 0.2,
        "iterations": 1,
    },
    "default": {},
    "paper": {
        "booster": "joint",
        "coarsening": False,
        "finest_size": 0,
        "detail": False,
        "balance": 0.5,
        "textons": "filters/1/2/400",
        "stumps": 5000,
        "pools": 16,
        "shrinkage": 0.25,
        "reach": 0.7,
        "mixing": 0.0,
        "borders": "cut",
        "learn_from_validation": False,
    },
    "fast": {
        "finest_size": 0,
        "detail": False,
        "delta": 8,
        "textons": "filters/2/4/16x16 colour/2/4/8x8 gradients/1/4/16x16 gradients/2/4/16x16 pattern/1/4",
        "fine_textons": "",
        "stumps": 1280,
        "pools": 12,
        "reach": 0.5,
        "shrinkage": 0.3,
        "iterations": 1,
    },
    "regions": {
        "stumps": 0,
        "coarsening": False,
        "finest_size": 0,
        "trees": 64,
        "balance": 0.7,
        "regions": True,
        "borders": "blocks",
        "mixing": 0.0,
    },
    "pretrained": {
        "network": True,
        "balance": 0.5,
        "coarsening": False,
        "network_scale": 1.5,
        "degrading": 0.0,
        "stumps": 2048,
        "pools": 10,
        "shrinkage": 0.2,
    },
    "pretrained-fast": {
        "network": True,
        "balance": 0.5,
        "finest_size": 0,
        "network_scale": 0.6,
        "network_layers": "2.2 2.5 3.2",
        "network_pools": 18,
        "stumps": 0,
        "delta": 8,
        "iterations": 1,
        "network_hidden": 96,
    },
}


def choose_options(
    preset: str = "default",
    seed: int = 0,
    overrides: dict[str, str] | None = None,
    backbone: Path | None = None,
    weights: Path | None = None,
) -> Options:
    """A preset's options with the user's changes, checked."""
    from pydantic import TypeAdapter, ValidationError

    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    overrides = overrides or {}
    names = [option.name for option in dataclasses.fields(Options) if option.name not in ("preset", "given")]
    for key in overrides.keys() - names:
        close = difflib.get_close_matches(key, names, 1)
        hint = f"did you mean {close[0]}?" if close else f"the options are {', '.join(names)}"
        raise InputError(f"there is no training option {key!r}; {hint}")
    values = {**PRESETS[preset], "preset": preset, "seed": seed, "backbone": backbone, "weights": weights}
    try:
        options = TypeAdapter(Options).validate_python(values | overrides | {"given": sorted(overrides)})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]}={problem['input']}: {problem['msg']}") from error
    if backbone and weights:
        raise InputError("--weights is for the built-in backbone; give it or --backbone, not both")
    return options
