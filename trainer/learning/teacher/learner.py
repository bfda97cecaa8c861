"""Learns the teacher from the user's labels, and has it label the rest."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, NO_LABEL
from textond.pipeline.model.schema import Backbone, Heads, Teacher
from textond.pipeline.terms.evidence import Evidence
from textond.pipeline.terms.network.backbone import Extractor
from textond.pipeline.terms.teacher.heads import apply_heads
from textond.pipeline.terms.teacher.tokens import Tokeniser, raw_tokens
from textond.trainer.learning.augment import Augmenter
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.pictures import Picture, evenly
from textond.trainer.learning.progress import map_reported
from textond.trainer.learning.teacher.encoder import fit_encoder
from textond.trainer.learning.teacher.examples import make_example
from textond.trainer.learning.teacher.heads import Effort, fit_heads, shifted, unbalanced

STUDENT_WEIGHT = 0.15
_VARIATIONS = 32  # in all, and at most six of a picture; many pictures need none
_MOST_PICTURES = 1500
_ENCODER_PICTURES = 128
_SAMPLED_PIXELS = 120_000
_SURE = 0.7  # the teacher's labels below this probability are not taught


class Teachers(NamedTuple):
    """The teacher, and for each fold one that has not seen it."""

    whole: Teacher
    without_fold: list[Teacher]


class TeacherLearner:
    """Runs the backbone once on each picture, and keeps its tokens."""

    def __init__(self, backbone: Backbone, lesson: Lesson, footage: Sequence[Picture]) -> None:
        self._lesson, self._footage, options = lesson, footage, lesson.options
        extractor, pictures = Extractor(backbone), [*lesson.pictures, *footage]

        def run(picture: Picture) -> Any:
            frame = picture.frame(options.delta)
            return raw_tokens(extractor, backbone.stride, frame, options.teacher_tokens).astype(np.float16)

        chosen = evenly(pictures, _ENCODER_PICTURES)
        raw = map_reported(lesson.progress, "Backbone", lesson.threads, run, chosen)
        components = 256 if len(lesson.pictures) <= 50 else 512
        encoder = fit_encoder(backbone, options.teacher_tokens, raw, components, lesson.rng("encoder"))
        self._tokeniser = Tokeniser(encoder)
        self._tokens = {
            picture: self._tokeniser.project(own.astype(np.float32)).astype(np.float16)
            for picture, own in zip(chosen, raw, strict=True)
        }

    def learn(self, folds: Sequence[int]) -> Teachers:
        """`folds` numbers the fold of each of the lesson's pictures."""
        lesson, options, rng = self._lesson, self._lesson.options, self._lesson.rng("teacher")
        kept = np.sort(rng.permutation(len(folds))[:_MOST_PICTURES])
        own, folds = [lesson.pictures[index] for index in kept], [folds[index] for index in kept]
        copies = min(_VARIATIONS // len(own), 6) if options.augment else 0
        augmenter = Augmenter([], options.augment, 0.0, options.degrading, min(options.relighting, 1.0))
        varied = [augmenter.vary(picture, rng) for picture in own * copies]
        pairs = [pair for pair in zip(own + varied, list(folds) * (1 + copies), strict=True) if pair[0].mass]
        count = int(np.clip(_SAMPLED_PIXELS // len(pairs), 400, 6000))
        relighting = options.augment * min(options.relighting, 1.0)

        def example(work: tuple[Picture, np.random.Generator]) -> Any:
            picture, rng = work
            return make_example(
                picture, self.tokens(picture), options.delta, lesson.classes, count, relighting, rng
            )

        work = list(zip([picture for picture, _ in pairs], rng.spawn(len(pairs)), strict=True))
        examples = map_reported(lesson.progress, "Tokens", lesson.threads, example, work)
        map_reported(lesson.progress, "Footage", lesson.threads, self.tokens, list(self._footage))
        for _ in lesson.steps("Heads", 0, 1):
            effort = Effort.deserved(len(own), lesson.classes)
            fitted = fit_heads(
                examples, [fold for _, fold in pairs], options.balance, effort, rng, lesson.threads.map
            )

        # The heads' scores are brought to the lesson's own class balance, which the CRF's bias undoes.
        ratio = np.maximum(lesson.class_weights, 1) / np.maximum(fitted.class_weights, 1)
        shift = np.log(ratio[: lesson.classes])

        def term(heads: Heads) -> Teacher:
            return Teacher(
                student_weight=STUDENT_WEIGHT, encoder=self._tokeniser.encoder, heads=shifted(heads, shift)
            )

        return Teachers(term(fitted.whole), list(map(term, fitted.without_fold)))

    def tokens(self, picture: Picture) -> F32:
        """A picture's tokens, kept in half precision."""
        if picture not in self._tokens:
            frame = picture.frame(self._lesson.options.delta)
            self._tokens[picture] = self._tokeniser.tokens(frame).astype(np.float16)
        return self._tokens[picture]  # type: ignore[return-value]

    def evidence(self, teacher: Teacher, picture: Picture) -> Evidence:
        """What a teacher says about a picture."""
        tokens = self.tokens(picture).astype(np.float32)
        return Evidence(*apply_heads(teacher.heads, tokens, picture.frame(self._lesson.options.delta)))

    def label(self, teacher: Teacher, picture: Picture) -> Picture:
        """The teacher's labels wherever it is sure and the picture has none, weighted by probability."""
        lesson, frame = self._lesson, picture.frame(self._lesson.options.delta)
        heads = unbalanced(teacher.heads, lesson.class_weights)
        pixels = apply_heads(heads, self.tokens(picture).astype(np.float32), frame)[1]
        inside = np.s_[: frame.height, : frame.width]
        chances = pixels.both[inside] / (1 + np.exp(-pixels.lead[inside]))
        taught = (chances >= _SURE) & (picture.labels == NO_LABEL)
        return Picture(picture.bgr, np.where(taught, pixels.first[inside], np.uint8(NO_LABEL)), chances)
