"""Labels an archive of pictures and videos into a folder, doing only what an earlier run has not."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from textond.pipeline.batch.coverage_table import write_coverage
from textond.pipeline.batch.journal import Journal
from textond.pipeline.batch.names import COVERAGE_FILE, choose_names
from textond.pipeline.batch.runner import Crashed, Runner
from textond.pipeline.batch.work import OVERLAY_SUFFIX, Outcome, Piece, Settings, Source, label_pieces
from textond.pipeline.errors import InputError
from textond.pipeline.media.images import natural_order
from textond.pipeline.media.inputs import Input, list_inputs
from textond.pipeline.media.video import read_contents

# A task is long enough to hide the cost of handing it over, and short enough to lose little in a crash.
_TASK_PICTURES = 16
_TASK_BYTES = 4 << 20
_STRETCH_FRAMES = (64, 512)


@dataclass
class Summary:
    labelled: int = 0  # frames
    skipped: int = 0
    unfamiliar: int = 0
    errors: list[str] = field(default_factory=list)
    renamed: list[Source] = field(default_factory=list)  # new inputs whose plain name was taken


def label_archive(
    paths: Sequence[Path],
    settings: Settings,
    runner: Runner,
    on_error: Callable[[str], None] = lambda _: None,
) -> Summary:
    """Write each frame's label map, and the coverage table. An unreadable file does not stop the rest."""
    unreadable: list[OSError] = []
    inputs = _gather(paths, settings.folder, unreadable.append)
    if not inputs and not unreadable:
        raise InputError(f"no pictures or videos in {', '.join(map(str, paths))}")
    settings.folder.mkdir(parents=True, exist_ok=True)
    recipe = _digest(runner.info.id, settings.zones, settings.min_confidence)
    with Journal(settings.folder) as journal, tqdm(unit=" frames", disable=None, total=0) as bar:
        run = _Run(settings, journal, bar, on_error)
        for error in unreadable:
            run.fail(None, f"{error.filename}: {error.strerror}")
        run.label(run.claim(inputs, recipe), runner)
        # Also what earlier runs with other inputs left in this folder, if they used the same model and zones.
        listed = [source for source in journal.sources() if source.recipe.startswith(recipe)]
        listed.sort(key=lambda source: (natural_order(source.name), source.name))
        frames = ((source, frame) for source in listed for frame in journal.frames(source))
        write_coverage(settings.folder / COVERAGE_FILE, runner.info.classes, settings, frames)
    return run.summary


def _gather(paths: Sequence[Path], folder: Path, on_error: Callable[[OSError], None]) -> dict[Input, str]:
    """Each input once, under its absolute path, with the path as the user would write it."""
    inputs: dict[Path, tuple[Input, str]] = {}
    for path in paths:
        real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        if real == folder:
            raise InputError(f"{path} is also the output folder; the next run would label the label maps")
        for item in list_inputs([real], on_error, without=folder):
            shown = path / item.relative if item.path != real else path
            inputs.setdefault(item.path, (item, str(shown)))
    return dict(inputs.values())


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _size(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_size
    return None


class _Run:
    def __init__(
        self, settings: Settings, journal: Journal, bar: tqdm, on_error: Callable[[str], None]
    ) -> None:
        self.summary = Summary()
        self._settings, self._journal, self._bar, self._on_error = settings, journal, bar, on_error
        self._failed: set[Source | None] = set()

    def fail(self, source: Source | None, message: str) -> None:
        self._failed.add(source)
        self.summary.errors.append(message)
        self._on_error(message)

    def claim(self, inputs: dict[Input, str], recipe: str) -> list[Source]:
        earlier = self._journal.sources()
        known = {source.path for source in earlier}
        stamps = {}
        for item in inputs:
            try:
                status = item.path.stat()
                for_video = (self._settings.every, self._settings.reuse) if item.is_video else ()
                stamps[item] = _digest(status.st_size, status.st_mtime_ns, *for_video)
            except OSError as error:
                self.fail(None, f"{inputs[item]}: {error.strerror}")
        names = choose_names(list(stamps), earlier, self._settings.folder)
        sources = []
        for item, stamp in stamps.items():
            sources.append(
                source := Source(item.path, inputs[item], names[item.path], item.is_video, recipe + stamp)
            )
            if item.path not in known and source.name != item.relative.with_suffix("").as_posix():
                self.summary.renamed.append(source)
        self._journal.claim(sources)
        return sources

    def label(self, sources: Sequence[Source], runner: Runner) -> None:
        tasks = ((self._settings, pieces) for pieces in self._plan(sources))
        for (_, pieces), outcomes in runner.run(label_pieces, tasks):
            if isinstance(outcomes, Crashed):
                outcomes = [Outcome(error=f"{piece.source.shown}: {outcomes.reason}") for piece in pieces]
            finished = []
            for piece, outcome in zip(pieces, outcomes, strict=True):
                finished += [(piece.source, frame) for frame in outcome.frames]
                if outcome.error:
                    self.fail(piece.source, outcome.error)
                self._bar.update(len(piece.stretch) if piece.stretch else 1)
            self._journal.record(finished)
            self.summary.labelled += len(finished)
            self.summary.unfamiliar += sum(
                frame.novelty > self._settings.max_novelty for _, frame in finished
            )
        self._tidy(sources)

    def _plan(self, sources: Sequence[Source]) -> Iterator[list[Piece]]:
        """Tasks for the unfinished frames. A video is opened when the workers are nearly ready for it."""
        pictures = [source for source in sources if not source.is_video]
        waiting = [source for source in pictures if not self._finished(source)]
        self.summary.skipped += len(pictures) - len(waiting)
        self._bar.total += len(waiting)
        for source in sources:
            if source.is_video:
                yield from ([piece] for piece in self._stretches(source))
        task, task_bytes = [], 0
        for source in waiting:
            task.append(Piece(source))
            task_bytes += _size(source.path) or 0
            if len(task) == _TASK_PICTURES or task_bytes >= _TASK_BYTES or source is waiting[-1]:
                yield task
                task, task_bytes = [], 0

    def _stretches(self, source: Source) -> list[Piece]:
        finished, every = self._finished(source), self._settings.every
        length = self._journal.length(source)
        if length is not None and finished.issuperset(range(0, length, every)):
            self.summary.skipped += len(finished)
            return []
        try:
            whole, fault = read_contents(source.path)
        except InputError as error:
            self.fail(source, str(error))
            return []
        if fault:
            self.fail(source, fault)
        # The cuts depend on the video alone, so that --reuse gives the same labels on any number of cores.
        wanted = whole[::every]
        pieces = []
        for stretch in wanted.cut(min(max(len(wanted) // 16, _STRETCH_FRAMES[0]), _STRETCH_FRAMES[1])):
            if finished.issuperset(stretch.numbers):
                self.summary.skipped += len(stretch)
            else:
                pieces.append(Piece(source, stretch))
                self._bar.total += len(stretch)
        return pieces

    def _finished(self, source: Source) -> set[int]:
        """The frames that the journal lists and whose files are still whole."""
        folder = self._settings.folder
        return {
            frame.number
            for frame in self._journal.frames(source)
            if _size(source.output(folder, frame.number)) == frame.file_bytes
            and (not self._settings.overlays or _size(source.output(folder, frame.number, OVERLAY_SUFFIX)))
        }

    def _tidy(self, sources: Sequence[Source]) -> None:
        """Remove frames that other settings left in a video's folder, and the drafts of killed workers."""
        folder = self._settings.folder
        for source in sources:
            if source.is_video and source not in self._failed:
                for number in self._journal.finish_video(source):
                    source.output(folder, number).unlink(missing_ok=True)
                    source.output(folder, number, OVERLAY_SUFFIX).unlink(missing_ok=True)
        for place in {source.output(folder, 0).parent for source in sources}:
            for draft in place.glob(f".{'[0-9a-f]' * 12}.part"):
                draft.unlink()
