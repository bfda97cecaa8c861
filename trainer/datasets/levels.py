"""Gives a data set of deep pictures its one mapping to 8 bits."""

from dataclasses import replace

from textond.pipeline.media.depth import WHOLE_RANGE, fit_levels
from textond.trainer.datasets.dataset import Dataset
from textond.trainer.datasets.findings import some


def with_levels(dataset: Dataset, *, announce: bool) -> Dataset:
    """The data set with levels fitted to its deep pictures, if it has any. A test split has no say.

    `announce` adds a note, which would mislead where a model's own levels are used.
    """
    deep = [sample for sample in dataset.samples if sample.spread]
    if not deep:
        return dataset
    tested = set(dataset.splits.get("test", ()))
    fitted = [sample for sample in deep if sample not in tested] or deep
    levels = fit_levels([sample.spread for sample in fitted if sample.spread])
    splits = {
        name: [replace(each, levels=levels) for each in split] for name, split in dataset.splits.items()
    }
    dataset = replace(dataset, splits=splits)
    if levels == WHOLE_RANGE:
        others = [sample.name for sample in deep if sample.spread and not sample.spread.is_integer]
    else:
        others = [sample.name for sample in dataset.samples if not sample.spread]
    if announce and levels != WHOLE_RANGE:
        note = f"The pictures are 16-bit or floating-point: {levels[0]:.5g} is black, {levels[1]:.5g} white."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    if not others:
        return dataset
    odd = set(others)
    problem = (
        f"{some(others)}: {'floating-point' if levels == WHOLE_RANGE else '8-bit'}, unlike "
        f"{next(sample.name for sample in deep if sample.name not in odd)}. One model needs one kind of "
        "picture; use the camera's own values throughout"
    )
    kept = {name: [each for each in split if each.name not in odd] for name, split in splits.items()}
    splits = {name: split for name, split in kept.items() if split}
    return replace(dataset, splits=splits, problems=(*dataset.problems, problem))
