"""The terms' evidence on pictures that they did not learn from, kept so that no term is computed twice."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np
from scipy.optimize import minimize

from textond.pipeline.arrays import F32, F64, I64, U8
from textond.pipeline.crf.inference import Labels, Unaries, infer, sum_evidence
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Crf, Term
from textond.pipeline.scores import IMPOSSIBLE, pad_classes, softmax
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Evidence
from textond.pipeline.terms.scorers import SCORERS
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.pictures import Picture, evenly

MAX_PICTURES = 120
_SAMPLED_PIXELS = 400

Result = TypeVar("Result")


class Trial(NamedTuple):
    """A picture, terms that have not seen it, and what each says about it."""

    picture: Picture
    frame: Frame
    terms: Sequence[Term]
    evidence: Sequence[Evidence | None]
    palettes: U8 | None = None  # of the pictures that the terms learnt from

    def label(self, weights: Mapping[str, float], crf: Crf) -> tuple[Unaries, Labels]:
        """Label the picture with a weight for each kind of term."""
        terms = [term.model_copy(update={"weight": weights[term.kind]}) for term in self.terms]
        used = [index for index, term in enumerate(terms) if term.weight or term.kind == "forest"]
        evidence = [self.evidence[index] for index in used]
        unaries = sum_evidence([terms[index] for index in used], evidence, crf, self.frame)
        return unaries, infer(self.frame, unaries, crf, Stopwatch())


@dataclass(frozen=True)
class HeldOut:
    """Trials, from one held-out split or from every fold of a cross-validation."""

    trials: list[Trial]
    lesson: Lesson

    @classmethod
    def of(
        cls,
        terms: Sequence[Term],
        pictures: Sequence[Picture],
        lesson: Lesson,
        known: Mapping[str, Callable[[Picture], Evidence]] | None = None,
    ) -> Self:
        """Run the terms on up to MAX_PICTURES. `known` has quicker ways to some kinds' evidence."""
        known = known or {}
        scorers = {
            term.kind: SCORERS[term.kind](term) for term in terms if term.kind in SCORERS.keys() - known
        }

        def trial(picture: Picture) -> Trial:
            frame = picture.frame(lesson.options.delta)
            said: dict[str, Evidence] = {
                kind: scorer.score(frame, Stopwatch()) for kind, scorer in scorers.items()
            }
            said |= {kind: way(picture) for kind, way in known.items()}
            return Trial(picture, frame, terms, [said.get(term.kind) for term in terms])

        return cls(list(lesson.threads.map(trial, evenly(pictures, MAX_PICTURES))), lesson)

    def map(self, work: Callable[[Trial], Result]) -> Iterable[Result]:
        """`work` on each trial, in threads."""
        return self.lesson.threads.map(work, self.trials)

    def sample(self, kind: str) -> tuple[F32, I64]:
        """One kind of term's scores, and the true labels, at a fixed sample of pixels."""
        rows, truth = [], []
        for picture, frame, terms, evidence, _ in self.trials:
            pixels, labels = picture.draw(
                self.lesson.class_weights, _SAMPLED_PIXELS, np.random.default_rng(0)
            )
            (said,) = (said for term, said in zip(terms, evidence, strict=True) if said and term.kind == kind)
            rows.append(said.scores[tuple((pixels // frame.delta).T)])
            truth.append(labels)
        return np.concatenate(rows), np.concatenate(truth).astype(np.int64)


def least_loss_weights(samples: list[F32], truth: I64, classes: int) -> tuple[F64, float]:
    """The weights of some terms' sampled scores that give the least log-loss, and that loss."""
    stacked = np.stack(samples)
    padding = pad_classes(np.zeros(classes, np.float32), IMPOSSIBLE)
    every = np.arange(len(truth))

    def loss(weights: F64) -> tuple[float, F64]:
        chances = softmax(np.tensordot(weights.astype(np.float32), stacked, 1) + padding, 1.0)
        value = -np.log(chances[every, truth]).mean(dtype=np.float64)
        chances[every, truth] -= 1
        return float(value), np.tensordot(stacked, chances, 2).astype(np.float64) / len(truth)

    start = np.full(len(samples), 1 / len(samples))
    found = minimize(loss, start, jac=True, bounds=[(0.01, 4)] * len(samples), options={"maxiter": 15})
    return found.x, float(found.fun)
