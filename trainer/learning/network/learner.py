"""Learns the classifier on a frozen network's features, by Adam on a stream of varied pictures."""

from collections.abc import Sequence

import numpy as np

from textond.pipeline.arrays import F32, I32, U8
from textond.pipeline.model.schema import Backbone, Network, Term
from textond.pipeline.terms.network.backbone import Extractor
from textond.pipeline.terms.network.classifier import feature_maps
from textond.trainer.learning import adam
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.sampling import sample_maps

POOL_PIXELS = 48_000
BATCH = 256
RATE = 3e-3
DECAY = 0.5
DROPOUT = 0.2
# The picture-wide mean is the same for all of a picture's pixels, and so the easiest to over-fit.
MEAN_GAIN = 1 / 3


class NetworkLearner:
    """Trains the classifier pool after pool. The backbone stays as it is."""

    kind = "network"

    def __init__(self, backbone: Backbone, lesson: Lesson) -> None:
        self._backbone, self._extractor, self._options = backbone, Extractor(backbone), lesson.options
        self._ends = np.cumsum([0, *map(len, self._maps(lesson.pictures[0]))])
        start = adam.new_classifier(
            self._ends[-1], self._options.network_hidden, lesson.classes, lesson.rng("head")
        )
        state = lesson.checkpoint.steps.get(self.kind, {"pools": 0, "scaling": [], "parameters": start})
        self._pools, self._scaling = state["pools"], np.array(state["scaling"])
        self._parameters = [np.array(values) for values in state["parameters"]]

    def learn(self, lesson: Lesson, share: float, earlier: Sequence[Term]) -> Network:
        for pool in lesson.steps(
            "Classifier", self._pools, max(1, round(share * self._options.network_pools))
        ):
            rng = lesson.rng("head pool", pool)
            features, labels = self._new_pool(lesson, rng)
            self._descend(features, labels, pool, rng)
            self._pools = pool + 1
            lesson.checkpoint.save(
                network={"pools": self._pools, "parameters": self._parameters, "scaling": self._scaling}
            )
        projection, hidden_bias, classifier, bias = (values[0] for values in self._parameters)
        mean, gain = self._scaling
        projection = projection * gain[:, None]
        return Network(
            scale=self._options.network_scale,
            backbone=self._backbone,
            projections=tuple(np.split(projection, self._ends[1:-1])),
            hidden_bias=hidden_bias - mean @ projection,
            classifier=classifier,
            bias=bias,
        )

    def _maps(self, picture: Picture) -> list[F32]:
        return feature_maps(self._extractor, picture.frame(1), self._options.network_scale)

    def _new_pool(self, lesson: Lesson, rng: np.random.Generator) -> tuple[F32, U8]:
        count = self._options.pool_pictures
        each = min(POOL_PIXELS // count, 200)
        features = np.empty((count * each, self._ends[-1]), np.float32)

        def fill(rows: slice, picture: Picture, pixels: I32) -> None:
            parts = [
                sample_maps(values, pixels, picture.labels.shape, True) for values in self._maps(picture)
            ]
            np.concatenate(parts, axis=1, out=features[rows])

        labels = lesson.visit(count, each, rng, fill)
        if not self._pools:
            spread = features[::8].std(axis=0)
            gain = 1 / (spread + 0.05 * np.median(spread) + 1e-6)
            gain[self._ends[-2] :] *= MEAN_GAIN
            self._scaling = np.stack([features[::8].mean(axis=0), gain])
        return features, labels

    def _descend(self, features: F32, labels: U8, pool: int, rng: np.random.Generator) -> None:
        batches = len(labels) // BATCH
        order = rng.permutation(len(labels))
        keep = adam.dropout_mask(64 * features.shape[1], DROPOUT, rng)
        for batch in range(batches):
            rows = order[batch * BATCH : (batch + 1) * BATCH]
            offsets = rng.integers(len(keep) - features.shape[1], size=BATCH)
            inputs = adam.standardise(features, rows, self._scaling, keep, offsets)
            step, steps = pool * batches + batch + 1, self._options.network_pools * batches
            adam.descend(self._parameters, inputs, labels[rows], step, steps, RATE, DECAY)
