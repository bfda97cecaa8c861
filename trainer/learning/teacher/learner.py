"""Learns the teacher from the user's labels, and has it label the rest."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from textond.pipeline.arrays import F32, F64
from textond.pipeline.model.schema import Backbone, Heads, Teacher
from textond.pipeline.terms.evidence import Evidence, PixelScores
from textond.pipeline.terms.network.backbone import Extractor
from textond.pipeline.terms.teacher.heads import apply_heads
from textond.pipeline.terms.teacher.tokens import Tokeniser, raw_tokens
from textond.trainer.learning.augment import Augmenter
from textond.trainer.learning.lesson import Lesson
from textond.trainer.learning.pictures import Picture, evenly
from textond.trainer.learning.progress import map_reported
from textond.trainer.learning.teacher.completion import completed, guess, is_unfinished, prior_shift, taught
from textond.trainer.learning.teacher.encoder import fit_encoder
from textond.trainer.learning.teacher.examples import Example, make_example
from textond.trainer.learning.teacher.heads import Effort, FittedHeads, fit_heads, shifted, unbalanced

STUDENT_WEIGHT = 0.15
_VARIATIONS = 32  # in all, and at most six of a picture; many pictures need none
_MOST_PICTURES = 1500
_ENCODER_PICTURES = 128
_SAMPLED_PIXELS = 120_000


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
        pictures, folds = [picture for picture, _ in pairs], [fold for _, fold in pairs]
        examples, effort = self._examples(pictures, pictures, rng), Effort.deserved(len(own), lesson.classes)
        map_reported(lesson.progress, "Footage", lesson.threads, self.tokens, list(self._footage))
        for _ in lesson.steps("Heads", 0, 1):
            first = last = fit_heads(examples, folds, options.balance, effort, rng, lesson.threads.map)
            shift = last_shift = self._prior_shift(first, pictures, pictures)
            if shift.any():  # one round of self-training, which the folds' teachers forgo, as it would leak
                heads = shifted(unbalanced(first.whole, first.class_weights), shift)
                filled = list(lesson.threads.map(partial(self._complete, heads), pictures))
                examples, share = self._examples(filled, pictures, rng), heads.fine_share
                last = fit_heads(examples, folds, options.balance, effort, rng, lesson.threads.map, share)
                last_shift = self._prior_shift(last, filled, pictures)
        return Teachers(
            self._term(last.whole, last.class_weights, last_shift),
            [self._term(heads, first.class_weights, shift) for heads in first.without_fold],
        )

    def _examples(
        self, labelled: list[Picture], originals: list[Picture], rng: np.random.Generator
    ) -> list[Example]:
        """Of pictures that show the `originals`, perhaps with more labels."""
        lesson, options = self._lesson, self._lesson.options
        count = int(np.clip(_SAMPLED_PIXELS // len(labelled), 400, 6000))
        relighting = options.augment * min(options.relighting, 1.0)

        def example(work: tuple[Picture, Picture, np.random.Generator]) -> Example:
            picture, original, rng = work
            tokens = self.tokens(original)
            return make_example(picture, tokens, options.delta, lesson.classes, count, relighting, rng)

        work = list(zip(labelled, originals, rng.spawn(len(labelled)), strict=True))
        return map_reported(lesson.progress, "Tokens", lesson.threads, example, work)

    def _prior_shift(self, fitted: FittedHeads, labelled: list[Picture], originals: list[Picture]) -> F64:
        """Zero unless most pictures are unfinished."""
        if 2 * sum(map(is_unfinished, originals)) <= len(originals):
            return np.zeros(self._lesson.classes)
        heads = unbalanced(fitted.whole, fitted.class_weights)
        guesses = self._lesson.threads.map(
            lambda picture: self._guess(heads, picture) if is_unfinished(picture) else None,
            evenly(originals, _ENCODER_PICTURES),
        )
        return prior_shift(evenly(labelled, _ENCODER_PICTURES), list(guesses), self._lesson.classes)

    def _complete(self, heads: Heads, picture: Picture) -> Picture:
        return completed(picture, self._guess(heads, picture)) if is_unfinished(picture) else picture

    def _guess(self, heads: Heads, picture: Picture) -> PixelScores:
        return guess(heads, self.tokens(picture), picture.frame(self._lesson.options.delta))

    def _term(self, heads: Heads, class_weights: F64, shift: F64) -> Teacher:
        # The heads' scores are brought to the lesson's own class balance, which the CRF's bias undoes.
        ratio = np.maximum(self._lesson.class_weights, 1) / np.maximum(class_weights, 1)
        heads = shifted(heads, shift + np.log(ratio[: len(shift)]))
        return Teacher(student_weight=STUDENT_WEIGHT, encoder=self._tokeniser.encoder, heads=heads)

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
        return taught(picture, self._guess(unbalanced(teacher.heads, self._lesson.class_weights), picture))
