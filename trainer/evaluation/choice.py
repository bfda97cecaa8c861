"""Which pictures an evaluation scores, how their labels are read, and what may flatter the result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from textond.pipeline.errors import InputError
from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.datasets import Dataset, Reading, Sample, load_dataset, survey_dataset
from textond.trainer.datasets.splits import with_validation
from textond.trainer.evaluation.seen import as_exported, used_as


def load_for_scoring(paths: Sequence[Path], given: Reading, split: str | None, info: ModelInfo) -> Dataset:
    """Read data sets as the model's export read its own, unless the user or their format says otherwise."""
    reading, scoring = as_exported(given, info), split or "test"
    if (
        reading != given
        and not (dataset := survey_dataset(*paths, reading=reading, scoring=scoring)).problems
    ):
        options = [f"--background {reading.background}"] if reading.background != given.background else []
        options += [f"--rename {old}={new}" for old, new in reading.renames if not given.renames]
        return replace(dataset, notes=(f"Read as at export: {' '.join(options)}.", *dataset.notes))
    return load_dataset(*paths, reading=given, scoring=scoring)


def choose_samples(
    dataset: Dataset, split: str | None, info: ModelInfo
) -> tuple[str, list[Sample], list[str]]:
    """The name of the split, its pictures, and what the user should know about them."""
    notes = []
    if split is None:
        split = next((name for name in ("test", "validation") if name in dataset.splits), "unseen")
    if split == "unseen" or (split == "validation" and split not in dataset.splits):
        split, samples = _without_a_split(dataset, split, info)
    elif split == "all" or split in dataset.splits:
        samples = _scorable(dataset.samples if split == "all" else dataset.splits[split])
    else:
        raise InputError(f"the data set has no {split} split; choose from {', '.join(dataset.splits)}, all")
    if split == "unseen":
        notes.append("Only the pictures that the model did not learn from are scored; see --split all.")
    return split, samples, [*notes, *_flattery(samples, split, info)]


def _without_a_split(dataset: Dataset, wanted: str, info: ModelInfo) -> tuple[str, list[Sample]]:
    if wanted == "validation" and "train" in dataset.splits:
        if held := with_validation(dataset, info.options.get("seed", 0)).splits.get("validation"):
            return "validation", held  # the ones that export held out
        own = _scorable(dataset.splits["train"])
    else:
        own = _scorable(dataset.samples)
    learnt = used_as("trained_on", own, info)
    if 0 < len(learnt) < len(own):
        return "unseen", [sample for sample in own if sample not in learnt]
    return "train" if "test" in dataset.splits and wanted == "validation" else "all", own


def _scorable(samples: list[Sample]) -> list[Sample]:
    if not (own := [sample for sample in samples if not sample.model_labelled]):
        raise InputError("all these labels are uncorrected suggestions, so they can measure no accuracy")
    return own


def _flattery(samples: list[Sample], split: str, info: ModelInfo) -> Iterator[str]:
    """A note for each way in which the training met these pictures."""
    learnt = used_as("trained_on", samples, info)
    tuned = used_as("tuned_on", samples, info) - learnt
    footage = used_as("footage", samples, info) - learnt - tuned
    these = f"of these {len(samples)} pictures, or ones that look the same"
    if learnt:
        yield f"The model learnt from {len(learnt)} {these}; it will do worse on new ones."
    if tuned:
        yield f"The model was tuned on {len(tuned)} {these}; it will do a little worse on new ones."
    elif (
        "signatures" not in info.report
        and info.report.get("validation")
        and split in {"validation", "unseen"}
    ):
        yield "If these are the pictures that its export held out, the model was tuned on them."
    if footage:
        yield f"The model's footage had {len(footage)} {these}, though not their labels."
