"""Labelled pictures, read from the folders and zips that labelling tools export."""

from textond.trainer.datasets.dataset import Dataset, Reading, Sample
from textond.trainer.datasets.loading import load_dataset, survey_dataset

__all__ = ["Dataset", "Reading", "Sample", "load_dataset", "survey_dataset"]
