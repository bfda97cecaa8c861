"""From the terms' evidence to the label of each pixel."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, U8
from textond.pipeline.crf.borders import label_pixels
from textond.pipeline.crf.grid import label_grid
from textond.pipeline.crf.pixel_scores import label_from_cells, label_from_pixels, with_labels_leading
from textond.pipeline.crf.regions import label_regions
from textond.pipeline.frame import Frame, resize_labels
from textond.pipeline.model.schema import Crf, PixelStumps, Teacher, Term
from textond.pipeline.scores import IMPOSSIBLE, accumulate, new_scores
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Evidence


class Unaries(NamedTuple):
    """The weighted sum of the terms' scores, with what else the terms have to say."""

    scores: F32
    pixel_stumps: list[PixelStumps]
    co_occurrence: F32 | None = None
    teacher: tuple[float, Evidence] | None = None  # with its weight


class Labels(NamedTuple):
    """The CRF's answer."""

    pixels: U8  # at working size, without the padding
    cells: U8  # (rows, columns)
    leads: F32 | None = None  # of each pixel's label over its runner-up, where a term scored pixels


def sum_evidence(
    terms: Sequence[Term], evidence: Sequence[Evidence | None], crf: Crf, frame: Frame
) -> Unaries:
    """The unary part of TextonBoost's eq. 1. A term that scores no cell has None for its evidence."""
    student_weight = next((term.student_weight for term in terms if isinstance(term, Teacher)), None)
    scores = new_scores(frame.rows, frame.columns, crf.class_bias, IMPOSSIBLE)
    co_occurrence = teacher = None
    for term, said in zip(terms, evidence, strict=True):
        if said is None:
            continue
        weight = term.weight
        if term.kind == "stumps" and student_weight is not None:
            weight *= student_weight
        elif term.kind == "teacher":
            teacher = weight, said
        accumulate(scores, said.scores, weight)
        co_occurrence = co_occurrence if said.co_occurrence is None else said.co_occurrence
    stumps = [term for term in terms if isinstance(term, PixelStumps)]
    return Unaries(scores, stumps, co_occurrence, teacher)


def infer(frame: Frame, unaries: Unaries, crf: Crf, watch: Stopwatch, start: U8 | None = None) -> Labels:
    """Minimise the CRF's energy, and bring its labels to the pixels. See `label_grid` for `start`."""
    if crf.regions:
        pixels = label_regions(frame, unaries.scores, crf, watch, unaries.co_occurrence)
        return Labels(pixels, resize_labels(pixels, frame.rows, frame.columns))
    grid = label_grid(frame, unaries.scores, crf, watch, unaries.co_occurrence, start)
    cells, leads = grid.labels.reshape(frame.rows, frame.columns), None
    picture = np.s_[: frame.height, : frame.width]
    if crf.borders != "scores":
        pixels = label_pixels(frame, grid, crf)[picture]
    elif unaries.teacher and (own := unaries.teacher[1].pixels):
        weight, teacher = unaries.teacher
        offsets, _ = with_labels_leading(unaries.scores, cells, crf.least_lead)
        accumulate(offsets, teacher.scores, -weight)
        pixels, leads = label_from_pixels(own, weight, offsets)
        pixels, leads = pixels[picture], leads[picture]
    else:
        pixels = label_from_cells(frame, unaries.scores, cells, crf.least_lead, unaries.pixel_stumps)[picture]
    watch.lap("borders")
    return Labels(np.ascontiguousarray(pixels), cells, leads)
