"""What segmenting a frame gives."""

from dataclasses import dataclass

from textond.pipeline.arrays import F32, U8

UNFAMILIAR_ABOVE = 1.0


def is_unfamiliar(novelty: float, max_novelty: float = UNFAMILIAR_ABOVE) -> bool:
    """Whether not to act on a frame's shares. A config may move the limit."""
    return novelty > max_novelty


@dataclass(frozen=True)
class Segmentation:
    """One frame's labels, and how far to believe them. docs/python.md describes each field."""

    labels: U8  # class ids at the frame's size, or at working size if that was asked for
    working_labels: U8
    timings: dict[str, float]  # seconds in each stage
    novelty: float  # above 1, do not act on this frame
    reason: str  # for the novelty, in words; worth showing once the frame is unfamiliar
    margin: float  # nine times in ten, every class's share of the frame is within this of the truth
    margins: F32  # a coarse map over the frame; its mean over a zone, up to 1, is that zone's margin
    confidence: U8 | None = None  # 0 to 255 for each of `labels`
    recomputed: float = 1.0  # the share of the grid's cells that a stream worked on
    teacher_age: float | None = (
        None  # seconds since the frame that the teacher last checked; None without one
    )
    teacher_seconds: float = 0.0  # what that check took, given once, with the first frame that uses it

    @property
    def unfamiliar(self) -> bool:
        """Whether the novelty is over the limit that the model was calibrated for."""
        return is_unfamiliar(self.novelty)
