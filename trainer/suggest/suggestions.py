"""Picks the unlabelled frames that would teach a model most, and writes its predictions for correction."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from tqdm import tqdm

from textond.pipeline.arrays import F32, U8
from textond.pipeline.batch.runner import Crashed, Runner
from textond.pipeline.errors import InputError
from textond.pipeline.frame import resize_labels
from textond.pipeline.host.atomic import replacing
from textond.pipeline.media.depth import Pixels, for_display
from textond.pipeline.media.images import open_image, palette_png, read_pixels
from textond.pipeline.media.inputs import Input, list_inputs
from textond.pipeline.media.video import Stretch, Video, read_contents
from textond.trainer.datasets import mask_files
from textond.trainer.datasets.likeness import checksum, fingerprints, thumbnail
from textond.trainer.evaluation.seen import learnt_checksums
from textond.trainer.suggest.outlines import labelme_document

if TYPE_CHECKING:
    from textond.pipeline import Segmenter

_VIDEO_FRAMES = 200  # looked at in each video, evenly spaced
_TASK_FRAMES = 16
_UNRELATED = math.sqrt(2)  # the distance between frames that have nothing in common
_SAME = 0.01


@dataclass(frozen=True)
class _Look:
    """A picture, or some frames of a video."""

    item: Input
    stretch: Stretch | None = None

    def read(self) -> Iterator[tuple["_Look", Pixels]]:
        """Each frame, with a look at that frame alone."""
        if self.stretch is None:
            yield self, read_pixels(self.item.path)
            return
        with Video(self.item.path, threads=1) as video:
            for number, _, bgr in video.frames(self.stretch):
                index = self.stretch.numbers.index(number)
                yield _Look(self.item, self.stretch[index : index + 1]), bgr

    @property
    def number(self) -> int | None:
        return self.stretch.numbers[0] if self.stretch else None


@dataclass(frozen=True)
class _Candidate:
    look: _Look
    uncertainty: float
    margin: float
    novelty: float
    thumbnail: U8
    prediction: bytes  # a palette PNG at working size
    checksum: str | None  # of a picture's file


@dataclass(frozen=True)
class Suggestion:
    """A frame that was picked."""

    source: str
    frame: int | None  # in a video
    uncertainty: float  # 1 less the mean confidence
    margin: float  # of its shares, from 0 to 1
    novelty: float
    file: str  # the LabelMe file that was written


def suggest(
    runner: Runner, inputs: Sequence[Path], folder: Path, most: int
) -> tuple[list[Suggestion], list[str]]:
    """Write the best frames into `folder`, best first. Also returns the errors of unreadable files.

    Labelled frames are not picked, and count as covered: those that the model learnt from, and those with a
    LabelMe file, beside them or from an earlier call.
    """
    masks = mask_files(inputs)
    items = [item for item in list_inputs(inputs, without=folder.resolve()) if item.path not in masks]
    if not items:
        raise InputError(f"no pictures or videos in {', '.join(map(str, inputs))}")
    earlier = list_inputs([folder]) if folder.is_dir() else []
    errors: list[str] = []
    tasks = _tasks([item for item in items if not _is_labelled(item)], runner.task_size(_TASK_FRAMES), errors)
    candidates = []
    with tqdm(desc="ranking", total=len(tasks), leave=False, disable=None) as bar:
        for task, outcome in runner.run(_examine, tasks):
            if isinstance(outcome, Crashed):
                outcome = [], [f"{look.item.path}: {outcome.reason}" for look in task]
            candidates += outcome[0]
            errors += outcome[1]
            bar.update()
    candidates.sort(key=lambda candidate: (candidate.look.item.path, candidate.look.number))
    learnt = learnt_checksums(runner.info)
    covered = [candidate.thumbnail for candidate in candidates if candidate.checksum in learnt]
    for item in filter(_is_labelled, items + earlier):
        try:
            covered.append(thumbnail(for_display(read_pixels(item.path))))
        except InputError as error:
            errors.append(str(error))
    picked = _pick(candidates, covered, most)
    return [_write(candidate, runner.info.classes, folder) for candidate in picked], errors


def _is_labelled(item: Input) -> bool:
    return not item.is_video and item.path.with_suffix(".json").exists()


def _tasks(items: Sequence[Input], size: int, errors: list[str]) -> list[list[_Look]]:
    pictures = [_Look(item) for item in items if not item.is_video]
    tasks = [pictures[start : start + size] for start in range(0, len(pictures), size)]
    for item in (item for item in items if item.is_video):
        try:
            whole, _ = read_contents(item.path)
        except InputError as error:
            errors.append(str(error))
            continue
        wanted = whole[:: math.ceil(len(whole) / _VIDEO_FRAMES)]
        length = _VIDEO_FRAMES // 4 if whole.seekable else _VIDEO_FRAMES  # or each task would start over
        tasks += [[_Look(item, stretch)] for stretch in wanted.cut(length)]
    return tasks


def _examine(segmenter: "Segmenter", looks: list[_Look]) -> tuple[list[_Candidate], list[str]]:
    candidates, errors = [], []
    for look in looks:
        try:
            for single, bgr in look.read():
                result = segmenter.segment(bgr, full_size=False, confidence=True)
                assert result.confidence is not None
                doubt = 1 - float(result.confidence.mean()) / 255
                png = palette_png(result.labels, segmenter.colours)
                small = thumbnail(for_display(bgr))
                own = None if look.stretch else checksum(look.item.path.read_bytes())
                candidates.append(_Candidate(single, doubt, result.margin, result.novelty, small, png, own))
        except InputError as error:
            errors.append(str(error))
    return candidates, errors


def _features(thumbnails: Sequence[U8]) -> F32:
    # Unlike for near-duplicates, the light matters: the same view at dusk has something new to teach.
    light = np.mean(thumbnails, axis=(1, 2)) / 255
    return np.hstack([fingerprints(thumbnails), light]).astype(np.float32)


def _pick(candidates: Sequence[_Candidate], covered: Sequence[U8], most: int) -> list[_Candidate]:
    """Greedily, the frame with the highest need times distance to everything covered so far."""
    if not candidates:
        return []
    rows = _features([candidate.thumbnail for candidate in candidates])
    # A model can be sure and wrong about a frame unlike any that it has seen.
    need = np.array([0.01 + c.margin + 0.25 * np.clip(c.novelty - 1, 0, 1) for c in candidates])
    distance = np.full(len(rows), _UNRELATED)
    for row in _features(covered) if covered else ():
        distance = np.minimum(distance, np.linalg.norm(rows - row, axis=1))
    picked: list[_Candidate] = []
    while len(picked) < most and distance.max() > _SAME:
        best = int(np.where(distance > _SAME, need * distance, 0).argmax())
        picked.append(candidates[best])
        distance = np.minimum(distance, np.linalg.norm(rows - rows[best], axis=1))
    return picked


def _write(candidate: _Candidate, classes: Sequence[str], folder: Path) -> Suggestion:
    item, number = candidate.look.item, candidate.look.number
    _, bgr = next(candidate.look.read())
    stem = "_".join(item.relative.with_suffix("").parts)
    if item.is_video:
        stem, suffix, data = f"{stem}_{number:06d}", ".png", cv2.imencode(".png", bgr)[1].tobytes()
    else:
        suffix, data = item.path.suffix, item.path.read_bytes()

    folder.mkdir(parents=True, exist_ok=True)
    if item.is_video or not item.path.parent.samefile(folder):
        taken = {path.stem.casefold() for path in folder.iterdir()}  # these may hold hours of corrections
        stem = next(
            name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem).casefold() not in taken
        )
        with replacing(folder / f"{stem}{suffix}") as file:
            file.write(data)
    else:
        stem = item.path.stem
    labels = resize_labels(np.asarray(open_image(candidate.prediction)), *bgr.shape[:2])
    path = folder / f"{stem}.json"
    with replacing(path) as file:
        file.write(json.dumps(labelme_document(labels, classes, stem + suffix), indent=1).encode())
    return Suggestion(
        str(item.path), number, candidate.uncertainty, candidate.margin, candidate.novelty, str(path)
    )
