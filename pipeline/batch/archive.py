"""Labels an archive of pictures and videos into a folder, doing only what an earlier run has not."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from textond.pipeline.batch.coverage_table import write_coverage
from textond.pipeline.batch.journal import Journal
from textond.pipeline.batch.names import choose_names
from textond.pipeline.batch.outputs import EarlierOutputs, OutputFolder
from textond.pipeline.batch.records import (
    COVERAGE_FILE,
    PLOT_FILE,
    ArchiveOptions,
    Source,
    file_stamp,
    recipe_digest,
)
from textond.pipeline.batch.runner import Crashed, Runner
from textond.pipeline.batch.series import Rules, observations
from textond.pipeline.batch.work import Piece, PieceResult, label_pieces
from textond.pipeline.errors import InputError, require_extra
from textond.pipeline.host.commands import counted
from textond.pipeline.media.images import natural_order
from textond.pipeline.media.inputs import Input, is_thumbnail, list_inputs
from textond.pipeline.media.video import read_contents

# A task is long enough to hide the cost of handing it over, and short enough to lose little in a crash.
_TASK_PICTURES = 16
_TASK_BYTES = 4 << 20
_SHORTEST_STRETCH, _LONGEST_STRETCH = 64, 512  # frames


@dataclass
class Summary:
    """What a run did, for its closing lines."""

    labelled: int = 0  # frames
    skipped: int = 0
    unfamiliar: int = 0
    outdated: int = 0  # label maps of these inputs that other settings left
    errors: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)  # files that are no inputs, by kind
    renamed: list[Source] = field(default_factory=list)  # new inputs whose plain name was taken
    beside: dict[str, str] = field(default_factory=dict)  # see OutputFolder


def label_archive(
    paths: Sequence[Path],
    options: ArchiveOptions,
    runner: Runner,
    on_error: Callable[[str], None] = lambda _: None,
    rules: Rules | None = None,
    on_note: Callable[[str], None] = lambda _: None,
) -> Summary:
    """Write each frame's label map, and the coverage table. An unreadable file does not stop the rest."""
    if options.plot:
        require_extra("train", "--plot", "matplotlib")
    summary = Summary()

    def fail(message: str) -> None:
        summary.errors.append(message)
        on_error(message)

    inputs = _gather(paths, options.folder, fail, summary.passed_over)
    if not inputs and not summary.errors:
        others = f"; passed over {describe_kinds(summary.passed_over)}" if summary.passed_over else ""
        raise InputError(f"no pictures or videos in {', '.join(map(str, paths))}{others}")
    if "teacher" in runner.info.terms and not options.reuse and any(item.is_video for item in inputs):
        on_note("This model's teacher checks every frame of a video, which is slow; see --reuse and --every.")
    options.folder.mkdir(parents=True, exist_ok=True)
    recipe = recipe_digest(runner.info.id, options.zones, options.min_confidence)
    with Journal(options.folder) as journal, tqdm(unit=" frames", disable=None, total=0) as bar:
        run = _Run(options, journal, summary, bar, fail)
        with run.outputs.drafting():
            run.label(run.claim(inputs, recipe), runner)
            run.report(recipe, runner.info.classes, rules)
        summary.beside = run.outputs.beside
    return summary


def describe_kinds(kinds: Counter[str]) -> str:
    """Such as "3 files (.txt: 2, thumbnails: 1)"."""
    listed = ", ".join(f"{kind}: {count}" for kind, count in kinds.most_common(8))
    return f"{counted(kinds.total(), 'file')} ({listed}{', ...' if len(kinds) > 8 else ''})"


def _gather(
    paths: Sequence[Path], folder: Path, fail: Callable[[str], None], passed_over: Counter[str]
) -> dict[Input, str]:
    """Each input once, under its absolute path, with the path as the user would write it."""
    inputs: dict[Path, tuple[Input, str]] = {}
    kinds: dict[Path, str] = {}
    earlier_outputs = EarlierOutputs()
    for path in paths:
        real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        if real == folder:
            raise InputError(f"{path} is also the output folder; give the results a folder of their own")
        others: list[Path] = []
        found = list_inputs([real], lambda e: fail(f"{e.filename}: {e.strerror}"), folder, others.append)
        for other in others:
            is_small_copy = is_thumbnail(other.relative_to(real))
            kinds[other] = "thumbnails" if is_small_copy else other.suffix.lower() or "no extension"
        for item in found:
            if item.path in earlier_outputs:
                kinds[item.path] = "earlier results"
            else:
                inputs.setdefault(item.path, (item, str(path / item.relative if item.path != real else path)))
    passed_over.update(kind for path, kind in kinds.items() if path not in inputs)
    return dict(inputs.values())


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


class _Run:
    """One run's steps: claim names, label what is unfinished, and report on all that is finished."""

    def __init__(
        self,
        options: ArchiveOptions,
        journal: Journal,
        summary: Summary,
        bar: tqdm,
        fail: Callable[[str], None],
    ) -> None:
        self.outputs = OutputFolder(options.folder, journal)
        self._options, self._journal, self._summary = options, journal, summary
        self._bar, self._fail = bar, fail

    def claim(self, inputs: dict[Input, str], recipe: str) -> list[Source]:
        earlier = self._journal.sources()
        known = {source.path for source in earlier}
        stamps = {}
        for item in inputs:
            try:
                stamps[item] = file_stamp(item.path, item.is_video, self._options.every, self._options.reuse)
            except OSError as error:
                self._fail(f"{inputs[item]}: {error.strerror}")
        names = choose_names(list(stamps), earlier, self._options.folder)
        sources = []
        for item, stamp in stamps.items():
            sources.append(
                source := Source(item.path, inputs[item], names[item.path], item.is_video, recipe + stamp)
            )
            if item.path not in known and source.name != item.relative.with_suffix("").as_posix():
                self._summary.renamed.append(source)
        self._journal.claim(sources)
        return sources

    def label(self, sources: Sequence[Source], runner: Runner) -> None:
        runner = replace(runner, isolated=True)  # the kernel ends a process that takes too much memory
        # One picture that kills its worker must not cost the others of its task their labels.
        if suspects := self._run_tasks(self._plan(sources, runner), runner):
            self._run_tasks(([piece] for piece in suspects), runner)
        self._summary.outdated = sum(self._journal.count_outdated(s) for s in sources if s.is_video)

    def report(self, recipe: str, classes: Sequence[str], rules: Rules | None) -> None:
        """Also lists what earlier runs with other inputs left, if they used the same model and zones."""
        listed = [source for source in self._journal.sources() if source.recipe.startswith(recipe)]
        listed.sort(key=lambda source: (natural_order(source.name), source.name))
        observed = observations(self._journal, listed, self._options, len(classes), rules)
        with self.outputs.writing(COVERAGE_FILE) as file:
            write_coverage(file, classes, rules.names if rules else (), self._options, observed())
        if self._options.plot:
            from textond.pipeline.batch.plot import write_plot

            with self.outputs.writing(PLOT_FILE) as file:
                write_plot(file, classes, self._options, observed())

    def _run_tasks(self, tasks: Iterable[list[Piece]], runner: Runner) -> list[Piece]:
        """Returns the pieces that shared a task whose worker died."""
        suspects = []
        for (_, pieces), results in runner.run(label_pieces, ((self._options, task) for task in tasks)):
            if isinstance(results, Crashed):
                if len(pieces) > 1:
                    suspects += pieces
                    continue
                results = [PieceResult(error=f"{pieces[0].source.shown}: {results.reason}")]
            finished = []
            for piece, result in zip(pieces, results, strict=True):
                finished += [(piece.source, frame) for frame in result.frames]
                if result.error:
                    self._fail(result.error)
                self._bar.update(len(piece.stretch) if piece.stretch else 1)
            self.outputs.keep_frames(finished)
            self._summary.labelled += len(finished)
            self._summary.unfamiliar += sum(self._options.withholds(frame) for _, frame in finished)
        return suspects

    def _plan(self, sources: Sequence[Source], runner: Runner) -> Iterator[list[Piece]]:
        """Tasks for the unfinished frames. A video is opened when the workers are nearly ready for it."""
        pictures = [source for source in sources if not source.is_video]
        waiting = [source for source in pictures if not self._finished(source)]
        self._summary.skipped += len(pictures) - len(waiting)
        self._bar.total += len(waiting)
        is_slow = "teacher" in runner.info.terms and not self._options.reuse
        longest = _SHORTEST_STRETCH if is_slow else _LONGEST_STRETCH
        for source in sources:
            if source.is_video:
                yield from ([piece] for piece in self._stretches(source, longest))
        size, task, task_bytes = runner.task_size(_TASK_PICTURES), [], 0
        for source in waiting:
            task.append(Piece(source))
            task_bytes += _size(source.path)
            if len(task) == size or task_bytes >= _TASK_BYTES or source is waiting[-1]:
                yield task
                task, task_bytes = [], 0

    def _stretches(self, source: Source, longest: int) -> list[Piece]:
        finished, every = self._finished(source), self._options.every
        length = self._journal.length(source)
        if length is not None and finished.issuperset(range(0, length, every)):
            self._summary.skipped += len(finished)
            return []
        try:
            whole, fault = read_contents(source.path)
        except InputError as error:
            self._fail(str(error))
            return []
        if fault:
            self._fail(fault)
        else:
            self._journal.note_length(source, len(whole))
        # The cuts depend on the video alone, so that --reuse gives the same labels on any number of cores.
        wanted = whole[::every]
        pieces = []
        for stretch in wanted.cut(min(max(len(wanted) // 16, _SHORTEST_STRETCH), longest)):
            if finished.issuperset(stretch.numbers):
                self._summary.skipped += len(stretch)
            else:
                pieces.append(Piece(source, stretch))
                self._bar.total += len(stretch)
        return pieces

    def _finished(self, source: Source) -> set[int]:
        """The frames that the journal lists, that this run wants, and whose files are still as written."""
        return {
            frame.number
            for frame in self._journal.frames(source)
            if frame.number % self._options.every == 0
            and self.outputs.is_complete(frame, self._options.overlays)
        }
