"""Scores a model against labelled pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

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
from textond.trainer.datasets.splits import with_validation
from textond.trainer.evaluation.scores import Scores, confusion
from textond.trainer.evaluation.seen import unseen

if TYPE_CHECKING:
    from textond.pipeline import Segmenter

_TASK_PIXELS = 16_000_000
_TASK_PICTURES = 24
Without = tuple[str, ...]


@dataclass(frozen=True)
class PictureResult:
    sample: Sample
    accuracy: float
    prediction: bytes  # a palette PNG at working size; only for a report


@dataclass
class Evaluation:
    classes: list[str]  # the model's, then those that only the data set has
    colours: list[Colour]
    split: str
    without: Without
    notes: list[str]
    matrices: dict[Without, I64] = field(default_factory=dict)  # by the further terms that were switched off
    pictures: list[PictureResult] = field(default_factory=list)

    @property
    def scores(self) -> Scores:
        return Scores(self.matrices[()])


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
    split, samples, notes = _choose_samples(matched, split, info)
    pixels = np.sum([sample.pixels for sample in samples], axis=0)
    strangers = [matched.classes[index] for index in np.flatnonzero(pixels) if index >= len(info.classes)]
    if not pixels[: len(info.classes)].any():
        raise InputError(
            f"classes are matched by name, and none matches: the model has {some(info.classes)}; "
            f"the data set has {some(strangers)}"
        )
    if strangers:
        notes.append(f"The model has no class {some(strangers)}, so all those pixels count as wrong.")

    result = Evaluation(matched.classes, matched.colours, split, tuple(without), notes)
    total = sum(sample.size[0] * sample.size[1] for sample in samples)
    step = min(max(1, _TASK_PIXELS * len(samples) // total), _TASK_PICTURES)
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
    result.pictures.sort(key=lambda picture: (picture.accuracy, picture.sample.name))
    return result


def _choose_samples(
    dataset: Dataset, split: str | None, info: ModelInfo
) -> tuple[str, list[Sample], list[str]]:
    """The name of the split, its pictures, and what the user should know about them."""
    notes = []
    if split is None:
        split = next((name for name in ("test", "validation") if name in dataset.splits), "all")
        own = _scorable(dataset.samples)
        new = unseen(own, info)
        if split == "all" and 0 < len(new) < len(own):
            note = "There is no test split, so the pictures that the model did not learn from are scored."
            return "unseen", new, [f"{note} For every picture, pass --split all."]
        if split != "test":
            notes.append(f"There is no test split, so {split} pictures are scored.")
    if split == "validation" and split not in dataset.splits and "train" in dataset.splits:
        dataset = with_validation(dataset, info.options.get("seed", 0))  # the ones that export held out
    if split != "all" and split not in dataset.splits:
        raise InputError(f"the data set has no {split} split; choose from {', '.join(dataset.splits)}, all")
    samples = _scorable(dataset.samples if split == "all" else dataset.splits[split])
    if seen := len(samples) - len(unseen(samples, info)):
        notes.append(
            f"The model learnt from {seen} of these {len(samples)} pictures; it will do worse on new ones."
        )
    return split, samples, notes


def _scorable(samples: list[Sample]) -> list[Sample]:
    if not (own := [sample for sample in samples if not sample.model_labelled]):
        raise InputError("all these labels are uncorrected suggestions, so they can measure no accuracy")
    return own


def _ablations(segmenter: "Segmenter") -> list[Without]:
    """Each term switched off in turn, and then all but the first."""
    switches = segmenter.switches
    optional = switches[1:] if len(set(segmenter.info.terms) - {"location"}) == 1 else switches
    singly: list[Without] = [(name,) for name in optional]
    return [*singly, tuple(switches[1:])] if len(switches) > 2 else singly


def _score(segmenter: "Segmenter", task: _Task) -> tuple[dict[Without, I64], list[tuple[float, bytes]]]:
    segmenter = segmenter.without(*task.without) if task.without else segmenter
    variants = {(): segmenter} | {
        names: segmenter.without(*names) for names in (_ablations(segmenter) if task.for_report else [])
    }
    matrices = {names: np.zeros((task.n_classes, task.n_classes), np.int64) for names in variants}
    pictures = []
    for sample in task.samples:
        bgr, truth = sample.load_for(segmenter.info.levels)
        for names, variant in variants.items():
            result = variant.segment(bgr)
            matrix = confusion(truth, result.labels, task.n_classes)
            matrices[names] += matrix
            if not names:
                png = palette_png(result.working_labels, segmenter.colours) if task.for_report else b""
                pictures.append((Scores(matrix).global_accuracy, png))
    return matrices, pictures
