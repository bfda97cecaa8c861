"""Each frame's tokens, in principal components that settle as the first frames come in."""

import threading
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from textond.pipeline.arrays import F32
from textond.pipeline.frame import Frame
from textond.pipeline.terms.network.backbone import Extractor
from textond.pipeline.terms.teacher.tokens import Tokeniser, raw_tokens
from textond.trainer.learning.backbones import teacher_backbone
from textond.trainer.learning.options import Options
from textond.trainer.learning.teacher.encoder import fit_encoder

_COMPONENTS = 256
# The encoder is fitted when this many frames have been seen. Raw tokens are five times as large as their
# components, so after the last fit none is kept.
_FITS_AT = (1, 4, 12, 32)


@dataclass(frozen=True, eq=False)
class Basis:
    """One fit of the encoder. Heads work only on the tokens of the basis that they learnt from."""

    tokeniser: Tokeniser
    tokens: dict[str, F32] = field(default_factory=dict)  # in half precision


class TokenCache:
    """Threads may share one."""

    def __init__(self, options: Options) -> None:
        """Builds the backbone, and downloads its weights the first time."""
        self._backbone, self._count = teacher_backbone(options), options.teacher_tokens
        self._extractor, self._fitting = Extractor(self._backbone), threading.Lock()
        self._raw: dict[str, F32] = {}
        self._fitted_to = 0
        self.basis: Basis | None = None

    def add(self, name: str, frame: Frame) -> None:
        """Run the backbone on a frame ahead of need, and fit the encoder again if that is due."""
        if self.basis and self._fitted_to >= _FITS_AT[-1]:
            self.tokens(self.basis, name, frame)
            return
        self._raw_tokens(name, frame)
        with self._fitting:
            raw = dict(self._raw)
            if any(self._fitted_to < count <= len(raw) for count in _FITS_AT):
                rng = np.random.default_rng(0)
                encoder = fit_encoder(self._backbone, self._count, list(raw.values()), _COMPONENTS, rng)
                basis = Basis(Tokeniser(encoder))
                basis.tokens.update({key: _project(basis, own) for key, own in raw.items()})
                self.basis, self._fitted_to = basis, len(raw)
                if len(raw) >= _FITS_AT[-1]:
                    self._raw = {}
        if self.basis:
            self.tokens(self.basis, name, frame)

    def tokens(self, basis: Basis, name: str, frame: Frame) -> F32:
        """(rows, columns, components), in half precision."""
        if (tokens := basis.tokens.get(name)) is None:
            basis.tokens[name] = tokens = _project(basis, self._raw_tokens(name, frame))
        return tokens

    def keep_only(self, names: Collection[str]) -> None:
        """Free the tokens of frames that have left the timeline."""
        if basis := self.basis:
            for name in set(basis.tokens).difference(names):
                del basis.tokens[name]

    def _raw_tokens(self, name: str, frame: Frame) -> F32:
        if (raw := self._raw.get(name)) is None:
            raw = raw_tokens(self._extractor, self._backbone.stride, frame, self._count).astype(np.float16)
            if self._fitted_to < _FITS_AT[-1]:
                self._raw[name] = raw
        return raw


def _project(basis: Basis, raw: F32) -> F32:
    return basis.tokeniser.project(raw.astype(np.float32)).astype(np.float16)
