"""Which code runs each kind of term."""

from collections.abc import Callable
from typing import Any

from textond.pipeline.terms.evidence import Scorer
from textond.pipeline.terms.forest.trees import ForestScorer
from textond.pipeline.terms.location import LocationScorer
from textond.pipeline.terms.network.classifier import NetworkScorer
from textond.pipeline.terms.teacher.scorer import TeacherScorer
from textond.pipeline.terms.textons.stumps import StumpScorer

# Pixel stumps are not here: they score no cell, and run after the CRF.
SCORERS: dict[str, Callable[[Any], Scorer]] = {
    "stumps": StumpScorer,
    "location": LocationScorer,
    "network": NetworkScorer,
    "forest": ForestScorer,
    "teacher": TeacherScorer,
}
