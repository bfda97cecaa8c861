"""Learns the boosted stumps: codebooks first, then pool after pool, until validation stops improving."""

from collections.abc import Sequence
from typing import Any

from textond.pipeline.model.schema import Stumps, Term, Textons
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import draw_pictures
from textond.trainer.learning.stumps.boosters import BOOSTERS
from textond.trainer.learning.stumps.boosting import Boosting, Ensemble
from textond.trainer.learning.stumps.codebooks import learn_codebooks, parse_textons
from textond.trainer.learning.validation.held_out import HeldOut, least_loss_weights

_CODEBOOK_PICTURES = 300
_ONLY_REFITTING = 0.25  # of the pools
# Validation is noisy, and more stumps seldom harm. So boosting stops only after the last
# few pools have all failed to beat the best loss, and only with enough pictures to tell.
_PATIENCE = 5
_LEAST_VALIDATION_PICTURES = 5


def learn_textons(lesson: Lesson) -> tuple[Textons, ...]:
    """The codebooks, from the checkpoint if it has them. They use no labels but to share words out fairly."""
    kinds, rng = parse_textons(lesson.options.textons), lesson.rng("codebooks")
    for _ in lesson.steps("Textons", "textons" in lesson.checkpoint.steps, 1):
        count = min(_CODEBOOK_PICTURES, lesson.options.pool_pictures)
        drawn = draw_pictures(lesson.pictures, lesson.class_weights, count, rng)
        varied = list(lesson.threads.map(lesson.augmenter.vary, drawn, rng.spawn(count)))
        learnt = learn_codebooks(kinds, varied, lesson.class_weights, rng, lesson.threads)
        lesson.checkpoint.save(textons=[kind.model_dump() for kind in learnt])
    return tuple(map(Textons.model_validate, lesson.checkpoint.steps["textons"]))


def stumps_after(pools: int, options: Options) -> int:
    """How many stumps there are after some pools. The last pools only refit them, if the booster does."""
    growing = options.pools - int(options.pools * _ONLY_REFITTING) * BOOSTERS[options.booster].refits
    return options.stumps * min(pools, growing) // growing


def has_stalled(losses: Sequence[float], pictures: int) -> bool:
    """Whether the validation loss, measured on that many pictures after each pool, has stopped falling."""
    if pictures < _LEAST_VALIDATION_PICTURES or len(losses) <= _PATIENCE:
        return False
    return min(losses[-_PATIENCE:]) > min(losses[:-_PATIENCE])


class StumpLearner:
    """Boosts, and keeps the learning curve."""

    kind = "stumps"

    def __init__(self, textons: tuple[Textons, ...], lesson: Lesson) -> None:
        self.curve: list[dict[str, Any]] = []
        self._boosting, self._losses = Boosting(textons, lesson), list[float]()
        if state := lesson.checkpoint.steps.get(self.kind):
            self._boosting.ensemble = Ensemble.of(Stumps.model_validate(state["term"]))
            self._losses, self.curve = state["losses"], state["curve"]

    def learn(self, lesson: Lesson, share: float, earlier: Sequence[Term]) -> Stumps:
        options, boosting = lesson.options, self._boosting
        for pool in lesson.steps("Boosting", len(self.curve), max(1, round(share * options.pools))):
            if has_stalled(self._losses, len(lesson.held_out)):
                break
            rounds = stumps_after(pool + 1, options)
            count, pace = rounds - stumps_after(pool, options), min(1.0, 2 * (1 - pool / options.pools))
            accuracy = boosting.grow(lesson, count, pace, lesson.rng("pool", pool))
            term = boosting.term()
            validation = self._validate(term, lesson) if lesson.held_out else None
            self.curve.append({"rounds": rounds, "train": round(accuracy, 2), "validation": validation})
            lesson.checkpoint.save(
                stumps={"term": term.model_dump(), "losses": self._losses, "curve": self.curve}
            )
        return boosting.term()

    def _validate(self, term: Stumps, lesson: Lesson) -> float:
        scores, truth = HeldOut.of([term], lesson.held_out, lesson).sample(self.kind)
        self._losses.append(least_loss_weights([scores], truth, lesson.classes)[1])
        return round(float(100 * (scores[:, : lesson.classes].argmax(axis=1) == truth).mean()), 2)
