"""From a data set and footage to the bytes of a model file."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from textond.pipeline.errors import InputError
from textond.pipeline.host.cores import usable_cores
from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.model import model_file
from textond.trainer.datasets import Dataset
from textond.trainer.datasets.findings import some
from textond.trainer.evaluation.seen import record_pictures
from textond.trainer.learning.backbones import teacher_backbone
from textond.trainer.learning.corpus import Corpus, load_samples
from textond.trainer.learning.course import Course
from textond.trainer.learning.flow import learn_model
from textond.trainer.learning.footage import load_footage
from textond.trainer.learning.options import Options
from textond.trainer.learning.plan.resolution import fit_resolution
from textond.trainer.learning.progress import Progress, silent

log = logging.getLogger(__name__)


def train(
    dataset: Dataset,
    options: Options,
    checkpoint: Path | None = None,
    progress: Progress = silent,
    footage: Sequence[Path] = (),
) -> bytes:
    """Learn a model. The same data and options give the same bytes on the same number of cores.

    Finished steps are kept in `checkpoint`, which the caller removes once the model is safely stored.
    `footage` is videos, pictures and folders without labels, which a teacher labels.
    """
    _check(options, bool(footage))
    # A missing download or a bad file is reported before any picture is read.
    backbone = teacher_backbone(options) if options.teacher or footage else None
    with _threads() as threads:
        options = fit_resolution(options, dataset.splits["train"], len(dataset.classes))
        corpus = load_samples(dataset, options, threads, progress)
        if footage:
            frames, errors = load_footage(footage, options, threads, progress, dataset.levels)
            corpus = replace(corpus, footage=frames)
            if errors:
                log.warning("Left out of the footage: %s", some(errors))
        course = Course(corpus, options, backbone, threads, checkpoint, progress)
        record = record_pictures(
            dataset, options.learn_from_validation, [each.bgr for each in corpus.footage]
        )
        return model_file.encode(learn_model(course, record).replace(levels=dataset.levels))


def train_in_memory(corpus: Corpus, options: Options, progress: Progress = silent) -> bytes:
    """As `train`, for pictures that `corpus.at_working_size` has prepared with the same options."""
    _check(options, bool(corpus.footage))
    backbone = teacher_backbone(options) if options.teacher or corpus.footage else None
    with _threads() as threads:
        return model_file.encode(learn_model(Course(corpus, options, backbone, threads, None, progress), {}))


def _check(options: Options, has_footage: bool) -> None:
    if not (options.stumps or options.network or options.trees or options.teacher):
        raise InputError("these options leave nothing to learn: stumps and trees are 0, and network is off")
    if (options.backbone or options.weights) and not (options.network or options.teacher or has_footage):
        raise InputError(
            "--backbone and --weights need --footage, or --preset best, pretrained or pretrained-fast"
        )


@contextmanager
def _threads() -> Iterator[Executor]:
    """Our own threads, with the libraries' held to one each, so that no result depends on their number."""
    threads = ThreadPoolExecutor(min(usable_cores(), 16))
    try:
        with serial_opencv, threadpool_limits(1):
            yield threads
    finally:
        threads.shutdown(cancel_futures=True)
