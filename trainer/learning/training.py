"""From a data set to the bytes of a model file."""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from textond.pipeline.errors import InputError
from textond.pipeline.host.cores import usable_cores
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.model import model_file
from textond.pipeline.model.schema import Model, Term
from textond.trainer.datasets import Dataset
from textond.trainer.learning.augment import Augmenter
from textond.trainer.learning.checkpoint import Checkpoint
from textond.trainer.learning.crf_weights import default_knobs, is_used, tune, with_knobs
from textond.trainer.learning.familiar import learn_familiar
from textond.trainer.learning.forest import ForestLearner
from textond.trainer.learning.job import Job, Learner, progress_bar
from textond.trainer.learning.location import LocationLearner
from textond.trainer.learning.network.learner import HeadLearner, load_graph
from textond.trainer.learning.options import Options
from textond.trainer.learning.pictures import Picture, choose_working_size, class_weights, load_pictures
from textond.trainer.learning.plan import fit_options
from textond.trainer.learning.stumps.learner import StumpLearner
from textond.trainer.learning.validator import Validator

# Where validation pictures are learnt from in the end, this much is learnt, and tuned, without them.
_SHARE_BEFORE_TUNING = 0.5


def train(dataset: Dataset, options: Options, checkpoint: Path | None = None, progress: bool = True) -> bytes:
    """Learn a model. The same data and options give the same bytes, on any number of cores.

    Progress is kept in `checkpoint`, which the caller removes once the model is safely stored.
    """
    if not (options.stumps or options.network or options.trees):
        raise InputError("these options leave nothing to learn: stumps and trees are 0, and network is off")
    if options.network:
        load_graph(options)  # a missing download or a bad file is reported before the pictures are read
    threads = ThreadPoolExecutor(min(usable_cores(), 16))
    try:
        with serial_opencv, threadpool_limits(1):
            return _train(dataset, options, checkpoint, progress, threads)
    finally:
        threads.shutdown(cancel_futures=True)


def _load(
    dataset: Dataset, working_size: int, progress: bool, threads: Executor
) -> tuple[list[Picture], list[Picture]]:
    splits = [dataset.splits.get(name, []) for name in ("train", "validation")]
    with progress_bar("Pictures", progress, total=sum(map(len, splits))) as bar:
        training, validation = (
            load_pictures(samples, working_size, threads, bar.update) for samples in splits
        )
    present = np.flatnonzero(sum(picture.pixels[:-1] for picture in training))
    if len(present) < 2:
        found = f"only {dataset.classes[present[0]]!r} has" if len(present) else "none has"
        raise InputError(
            f"training needs two classes or more, but at a working size of {working_size} px {found} "
            "labelled pixels in the training pictures"
        )
    return training, [picture for picture in validation if picture.pixels[present].any()]


def _train(
    dataset: Dataset,
    options: Options,
    path: Path | None,
    progress: bool,
    threads: Executor,
) -> bytes:
    classes = len(dataset.classes)
    size = choose_working_size(dataset.splits["train"], options.working_size)
    training, validation = _load(dataset, size, progress, threads)
    # Without a test split, the validation pictures are the only honest measure that the user has.
    absorbs = options.learn_from_validation and bool(validation) and "test" in dataset.splits
    options = fit_options(
        replace(options, working_size=size, learn_from_validation=absorbs), training, classes
    )
    job = Job(
        options,
        classes,
        class_weights(training, classes, options.balance),
        Augmenter(training, options.augment, options.mixing, options.degrading),
        Validator(validation, classes, options.delta, threads) if validation else None,
        threads,
        Checkpoint(path, options, training + validation),
        progress,
    )
    learners: list[Learner] = [HeadLearner(job, load_graph(options))] if options.network else []
    learners += [StumpLearner(job)] if options.stumps else []
    learners += [ForestLearner(job)] if options.trees else []
    learners += [LocationLearner(job)] if options.location else []

    def assemble(terms: list[Term], knobs: dict[str, float], **report: Any) -> Model:
        fields = {
            "classes": dataset.classes,
            "colours": dataset.colours,
            "working_size": size,
            "delta": options.delta,
            "familiar": familiar,
            "options": options.recorded(),
            "report": report,
        }
        return Model.model_validate(fields | with_knobs(terms, knobs, job))

    familiar = learn_familiar(training + validation, options.delta)
    if "tuned" not in job.checkpoint.steps:
        terms = [learner.learn(_SHARE_BEFORE_TUNING if absorbs else 1.0) for learner in learners]
        knobs, measured = default_knobs(terms, options), None
        if job.validator:
            knobs, scores = tune(terms, knobs, lambda knobs: assemble(terms, knobs), job)
            measured = scores.summary(dataset.classes)
        job.checkpoint.save(tuned={"knobs": knobs, "validation": measured})
    tuned = job.checkpoint.steps["tuned"]
    if absorbs:
        job.augmenter, job.validator = replace(job.augmenter, pictures=training + validation), None
    terms = [learner.learn(1.0) for learner in learners if is_used(learner.kind, tuned["knobs"])]
    model = assemble(terms, tuned["knobs"], validation=tuned["validation"], curve=job.curve)
    return model_file.encode(model)
