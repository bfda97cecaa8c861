"""Labelled pictures, read from the folders and zips that labelling tools export.

`loading` lists the files, `formats` pairs each picture with its labels, which are `shapes` or `masks`, and
`loading` checks every pair and returns a `Dataset`.
"""

from textond.trainer.datasets.dataset import Dataset, Reading, Sample
from textond.trainer.datasets.loading import load_dataset, mask_files, survey_dataset

__all__ = ["Dataset", "Reading", "Sample", "load_dataset", "mask_files", "survey_dataset"]
