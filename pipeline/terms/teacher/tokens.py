"""A frame's tokens: the backbone's features for each patch, as principal components."""

import numpy as np

from textond.pipeline.arrays import F32, aligned
from textond.pipeline.errors import ModelError
from textond.pipeline.frame import Frame
from textond.pipeline.jit.matrices import multiply
from textond.pipeline.model.schema import Encoder
from textond.pipeline.scores import pad_classes
from textond.pipeline.terms.network.backbone import Extractor, check_magnitude

_LONGEST = 4  # a sliver of a frame gets no more tokens along it than one of this aspect ratio


def raw_tokens(extractor: Extractor, stride: int, frame: Frame, count: int) -> F32:
    """(rows, columns, channels): the backbone's last output, for an input of about `count` patches."""
    height, width = frame.bgr.shape[:2]
    area = max(height * width, max(height, width) ** 2 / _LONGEST)
    shape = extractor.input_shape(frame, stride * (count / area) ** 0.5)
    return extractor.run(frame.resampled(*shape))[-1].transpose(1, 2, 0)


class Tokeniser:
    """A loaded encoder."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, self._extractor = encoder, Extractor(encoder.backbone)
        self._basis = aligned(pad_classes(encoder.basis))

    def tokens(self, frame: Frame, count: int | None = None) -> F32:
        """(rows, columns, components), covering the padded frame."""
        encoder = self.encoder
        return self.project(
            raw_tokens(self._extractor, encoder.backbone.stride, frame, count or encoder.tokens)
        )

    def project(self, raw: F32) -> F32:
        """From the backbone's channels to the principal components."""
        if raw.shape[2] != len(self._basis):
            raise ModelError("the teacher's backbone does not match its heads")
        centred = np.subtract(raw, self.encoder.mean, order="C").reshape(-1, raw.shape[2])
        components = multiply(centred, self._basis)[:, : self.encoder.basis.shape[1]]
        return check_magnitude(np.ascontiguousarray(components).reshape(*raw.shape[:2], -1))
