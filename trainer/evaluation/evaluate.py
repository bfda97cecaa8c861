"""Scores a model against labelled pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from textond.pipeline.arrays import I64
from textond.pipeline.batch.runner import Crashed, Runner
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import Colour, palette_png
from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.datasets import Dataset, Sample
from textond.trainer.datasets.findings import some
from textond.trainer.datasets.merging import with_classes_first
from textond.trainer.evaluation.ablation import Without, ablations, segment_with_each
from textond.trainer.evaluation.choice import choose_samples
from textond.trainer.evaluation.scores import Scores, confusion_with_unknown
from textond.trainer.evaluation.shares import PictureScore, flag_record, share_error_summary

if TYPE_CHECKING:
    from textond.pipeline import Segmenter

_TASK_PIXELS = 16_000_000
_TASK_PICTURES = 24


@dataclass(frozen=True)
class PictureResult:
    """A scored picture."""

    sample: Sample
    score: PictureScore
    prediction: bytes  # a palette PNG at working size; only for a report


@dataclass
class Evaluation:
    """A model's results on one split."""

    info: ModelInfo
    classes: list[str]  # the model's, then those that only the data set has
    colours: list[Colour]
    split: str
    without: Without
    notes: list[str]  # the data set's, then those on the choice of pictures
    matrices: dict[Without, I64] = field(default_factory=dict)  # by the further terms that were switched off
    pictures: list[PictureResult] = field(default_factory=list)  # the worst first

    @property
    def scores(self) -> Scores:
        """Those of the whole model."""
        return Scores(self.matrices[()])

    def summary(self) -> dict[str, Any]:
        """What `trainer evaluate --json` prints. docs/own-data.md describes each key."""
        scores, pictures = self.scores.summary(self.classes), [picture.score for picture in self.pictures]
        matrix, own = self.scores.matrix, self.classes[: len(self.info.classes)]
        area = sum(picture.sample.size[0] * picture.sample.size[1] for picture in self.pictures)
        untrained = self.info.report.get("untrained", [])
        return {
            "share_error": share_error_summary(pictures),
            "flag": flag_record(pictures),
            **scores,
            "split": self.split,
            "images": len(pictures),
            "labelled": float(100 * matrix.sum() / area),
            "unknown": float(100 * matrix[:, -1].sum() / matrix.sum()),
            "not_measured": [name for name in own if name not in [*scores["per_class"], *untrained]],
            "never_trained": untrained,
            "not_in_model": [name for name in scores["per_class"] if name not in own],
            "notes": self.notes,
            "pictures": [picture.summary(self.classes) for picture in pictures],
        }


@dataclass(frozen=True)
class _Task:
    samples: list[Sample]
    n_classes: int
    without: Without
    for_report: bool


def evaluate(
    runner: Runner,
    dataset: Dataset,
    split: str | None = None,
    without: Sequence[str] = (),
    for_report: bool = False,
) -> Evaluation:
    """Label each picture of a split at its own size, and compare. `for_report` adds the ablation."""
    info = runner.info
    matched = with_classes_first(dataset, info.classes, info.colours)
    split, samples, notes = choose_samples(matched, split, info)
    labelled = np.flatnonzero(np.sum([sample.pixels for sample in samples], axis=0))
    if labelled[0] >= len(info.classes):
        raise InputError(
            f"classes are matched by name, and none matches: the model has {some(info.classes)}; "
            f"the data set has {some([matched.classes[index] for index in labelled])}"
        )

    notes = [*dataset.notes, *notes]
    result = Evaluation(info, matched.classes, matched.colours, split, tuple(without), notes)
    total = sum(sample.size[0] * sample.size[1] for sample in samples)
    step = min(max(1, _TASK_PIXELS * len(samples) // total), runner.task_size(_TASK_PICTURES))
    tasks = [
        _Task(samples[start : start + step], len(matched.classes), result.without, for_report)
        for start in range(0, len(samples), step)
    ]
    with tqdm(desc="evaluating", total=len(samples), unit=" pictures", leave=False, disable=None) as bar:
        for task, outcome in runner.run(_score, tasks):
            if isinstance(outcome, Crashed):
                raise InputError(f"{some([sample.name for sample in task.samples])}: {outcome.reason}")
            matrices, pictures = outcome
            for variant, matrix in matrices.items():
                result.matrices[variant] = result.matrices.get(variant, 0) + matrix
            result.pictures += [PictureResult(s, *p) for s, p in zip(task.samples, pictures, strict=True)]
            bar.update(len(task.samples))
    result.pictures.sort(key=lambda each: (-each.score.share_error, each.score.accuracy, each.score.name))
    return result


def _score(
    segmenter: "Segmenter", task: _Task
) -> tuple[dict[Without, I64], list[tuple[PictureScore, bytes]]]:
    whole = segmenter.without(*task.without) if task.without else segmenter
    variants = {(): whole} | {names: whole.without(*names) for names in ablations(whole) if task.for_report}
    matrices = {names: np.zeros((task.n_classes, task.n_classes + 1), np.int64) for names in variants}
    pictures = []
    for sample in task.samples:
        bgr, truth = sample.load_for(whole.info.levels)
        results = (
            segment_with_each(whole, [*variants.values()], bgr) if task.for_report else [whole.segment(bgr)]
        )
        for names, result in zip(variants, results, strict=True):
            matrix = confusion_with_unknown(truth, result.labels, task.n_classes)
            matrices[names] += matrix
            if not names:
                png = palette_png(result.working_labels, whole.colours) if task.for_report else b""
                pictures.append((PictureScore.of(sample.name, matrix, result), png))
    return matrices, pictures
