"""Holds validation pictures out of the training set."""

from dataclasses import replace

import numpy as np

from textond.trainer.datasets.dataset import Dataset


def with_validation(dataset: Dataset, seed: int) -> Dataset:
    samples = dataset.splits["train"]
    if "validation" in dataset.splits or len(samples) < 6:
        return dataset
    held = set(np.random.default_rng(seed).permutation(len(samples))[: len(samples) // 5].tolist())
    train = [sample for index, sample in enumerate(samples) if index not in held]
    return replace(
        dataset, splits=dataset.splits | {"train": train, "validation": [samples[i] for i in sorted(held)]}
    )
