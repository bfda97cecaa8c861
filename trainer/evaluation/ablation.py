"""A model with terms switched off, run without scoring any term twice."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from textond.pipeline.host.threads import serial_opencv
from textond.pipeline.media.depth import Pixels
from textond.pipeline.result import Segmentation
from textond.pipeline.stopwatch import Stopwatch

if TYPE_CHECKING:
    from textond.pipeline import Segmenter

Without = tuple[str, ...]
_CANNOT_STAND_ALONE = {"location", "detail"}


def ablations(segmenter: "Segmenter") -> list[Without]:
    """Each term switched off in turn, and then all but the first."""
    switches = segmenter.switches
    optional = switches[1:] if len(set(segmenter.info.terms) - _CANNOT_STAND_ALONE) == 1 else switches
    singly: list[Without] = [(name,) for name in optional]
    return [*singly, tuple(switches[1:])] if len(switches) > 2 else singly


def segment_with_each(
    whole: "Segmenter", variants: Sequence["Segmenter"], bgr: Pixels
) -> Iterator[Segmentation]:
    """What each variant's `segment` gives. They are `whole`, or were made by its `without`."""
    # Only where the work is done, as numba is slow to import.
    from textond.pipeline.crf.inference import sum_evidence
    from textond.pipeline.stages import OutputForm

    with serial_opencv:
        frame = whole.stages.prepare(bgr, watch := Stopwatch())
        evidence = list(zip(whole.info.terms, whole.stages.evidence(frame, watch), strict=True))
    for variant in variants:
        kept = [said for kind, said in evidence if kind in variant.info.terms]
        with serial_opencv:
            unaries = sum_evidence(variant.model.terms, kept, variant.model.crf, frame)
            prediction = variant.stages.predict(frame, unaries, watch)
            result = variant.stages.finish(frame, prediction, bgr.shape, OutputForm(), watch)
        yield result
