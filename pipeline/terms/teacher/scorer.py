"""The teacher as a unary term."""

from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Teacher
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.evidence import Evidence, Update
from textond.pipeline.terms.network.backbone import TRIAL_FRAME
from textond.pipeline.terms.teacher.heads import apply_heads
from textond.pipeline.terms.teacher.tokens import Tokeniser


class TeacherScorer:
    """Runs the backbone on the whole frame, then both heads."""

    def __init__(self, teacher: Teacher) -> None:
        self._teacher, self._tokeniser = teacher, Tokeniser(teacher.encoder)
        apply_heads(teacher.heads, self._tokeniser.tokens(TRIAL_FRAME, 16), TRIAL_FRAME)

    def score(self, frame: Frame, watch: Stopwatch, update: Update | None = None) -> Evidence:
        tokens = self._tokeniser.tokens(frame)
        watch.lap("teacher")
        evidence = Evidence(*apply_heads(self._teacher.heads, tokens, frame))
        watch.lap("heads")
        return evidence
