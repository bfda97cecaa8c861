"""Learns the boosted stumps: codebooks first, then pool after pool, until validation stops improving."""

from textond.pipeline.model.schema import Stumps
from textond.trainer.learning.job import Job, progress_bar
from textond.trainer.learning.pictures import draw_pictures
from textond.trainer.learning.stumps.boosting import Boosting, Ensemble
from textond.trainer.learning.stumps.codebooks import learn_codebooks, parse_textons

_CODEBOOK_PICTURES = 300
# Validation is noisy, and more stumps seldom harm. So boosting stops only after the last
# few pools have all failed to beat the best loss, and only with enough pictures to tell.
_PATIENCE = 5
_LEAST_VALIDATION_PICTURES = 5


class StumpLearner:
    kind = "stumps"

    def __init__(self, job: Job) -> None:
        self._job = job
        self._kinds = parse_textons(job.options.textons)
        self._boosting: Boosting | None = None
        self._pools, self._losses = 0, list[float]()
        if state := job.checkpoint.steps.get(self.kind):
            term = Stumps.model_validate(state["term"])
            self._boosting = Boosting(term.textons, job)
            self._boosting.ensemble = Ensemble.of(term)
            self._pools, self._losses, job.curve = state["pools"], state["losses"], state["curve"]

    def learn(self, share: float) -> Stumps:
        job, options = self._job, self._job.options
        boosting = self._boosting = self._boosting or self._start()
        for pool in job.steps("Boosting", self._pools, max(1, round(share * options.pools))):
            if self._stalled():
                break
            rounds = options.stumps * (pool + 1) // options.pools
            count = rounds - options.stumps * pool // options.pools
            accuracy = boosting.grow(count, job.rng("pool", pool))
            term = boosting.term()
            job.curve.append(
                {"rounds": rounds, "train": round(accuracy, 2), "validation": self._validate(term)}
            )
            self._pools = pool + 1
            job.checkpoint.save(
                stumps={
                    "term": term.model_dump(),
                    "pools": self._pools,
                    "losses": self._losses,
                    "curve": job.curve,
                }
            )
        return boosting.term()

    def _start(self) -> Boosting:
        job, rng = self._job, self._job.rng("codebooks")
        with progress_bar("Textons", job.progress, total=1) as bar:
            count = min(_CODEBOOK_PICTURES, job.options.pool_pictures)
            drawn = draw_pictures(job.augmenter.pictures, job.class_weights, count, rng)
            varied = list(job.threads.map(job.augmenter.vary, drawn, rng.spawn(count)))
            textons = learn_codebooks(self._kinds, varied, job.class_weights, rng, job.threads)
            bar.update()
        return Boosting(textons, job)

    def _validate(self, term: Stumps) -> float | None:
        if (validator := self._job.validator) is None:
            return None
        scores, truth = validator.sample(validator.term_scores(term), self._job.class_weights)
        self._losses.append(validator.calibrate([scores], truth)[1])
        return round(float(100 * (scores[:, : self._job.classes].argmax(axis=1) == truth).mean()), 2)

    def _stalled(self) -> bool:
        validator, losses = self._job.validator, self._losses
        if validator is None or len(validator.pictures) < _LEAST_VALIDATION_PICTURES:
            return False
        return len(losses) > _PATIENCE and min(losses[-_PATIENCE:]) > min(losses[:-_PATIENCE])
