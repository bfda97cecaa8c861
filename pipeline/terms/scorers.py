"""Unary terms: each adds its weighted class scores to the grid."""

from typing import Protocol

from textond.pipeline.arrays import F32
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Forest, Location, Stumps, Term
from textond.pipeline.scores import add_resized, pad_classes
from textond.pipeline.terms.forest.trees import ForestScorer
from textond.pipeline.terms.network.classifier import NetworkScorer
from textond.pipeline.terms.textons.stumps import StumpScorer


class Scorer(Protocol):
    def add_scores(self, frame: Frame, scores: F32) -> None:
        """Add to `scores`, at least in the frame's wanted cells."""


class LocationScorer:
    def __init__(self, location: Location) -> None:
        self._table, self._weight = pad_classes(location.table), location.weight

    def add_scores(self, frame: Frame, scores: F32) -> None:
        add_resized(self._table, self._weight, scores, False)
        frame.lap("location")


def scorer_for(term: Term) -> Scorer:
    if isinstance(term, Stumps):
        return StumpScorer(term)
    if isinstance(term, Location):
        return LocationScorer(term)
    if isinstance(term, Forest):
        return ForestScorer(term)
    return NetworkScorer(term)
