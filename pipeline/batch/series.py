"""An archive's labelled frames as time series, with the states of rules over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import repeat
from typing import Protocol

from textond.pipeline.batch.journal import Journal
from textond.pipeline.batch.records import ArchiveOptions, FrameRecord, Source
from textond.pipeline.media.capture_time import capture_time
from textond.pipeline.zones.polygons import Shares

# A frame's time in seconds, and the shares in each zone and (under None) in the whole frame.
# An unfamiliar frame has no shares.
TimedShares = tuple[float, dict[str | None, Shares] | None]


class Rules(Protocol):
    """A camera's rules. `pipeline.rules` has their logic."""

    @property
    def names(self) -> Sequence[str]: ...

    def states(self, readings: Iterable[TimedShares]) -> Iterator[list[str]]:
        """Each rule's state after each reading of one series, which comes in order of time."""


@dataclass(frozen=True)
class Observation:
    """A labelled frame, its capture time (ISO 8601, or empty) and each rule's state (or empty)."""

    source: Source
    frame: FrameRecord
    time: str
    states: Sequence[str]


def observations(
    journal: Journal, sources: Sequence[Source], options: ArchiveOptions, classes: int, rules: Rules | None
) -> Callable[[], Iterator[Observation]]:
    """A function that goes through the sources' frames, in the sources' order.

    For rules, each video is a series, and all the pictures with a capture time are one more.
    """

    def states(series: Iterable[tuple[float, FrameRecord]]) -> Iterator[Sequence[str]]:
        if rules is None:
            return repeat(())
        return rules.states((seconds, _shares(frame, options, classes)) for seconds, frame in series)

    times = _capture_times(journal, [source for source in sources if not source.is_video])
    dated = sorted(
        (
            (_seconds(time), frame)
            for source, time in times.items()
            if time
            for frame in journal.frames(source)
        ),
        key=lambda pair: pair[0],
    )
    of_pictures = {frame.labels: state for (_, frame), state in zip(dated, states(dated), strict=False)}
    undated = [""] * len(rules.names) if rules else []

    def walk() -> Iterator[Observation]:
        for source in sources:
            if source.is_video:
                series = states((frame.seconds or 0, frame) for frame in journal.frames(source))
                for frame, state in zip(journal.frames(source), series, strict=False):
                    yield Observation(source, frame, "", state)
            else:
                for frame in journal.frames(source):
                    yield Observation(source, frame, times[source], of_pictures.get(frame.labels, undated))

    return walk


def _capture_times(journal: Journal, pictures: Sequence[Source]) -> dict[Source, str]:
    times = {}
    with journal.transaction():
        for source in pictures:
            if (time := journal.capture_time(source)) is None:
                journal.note_capture_time(source, time := capture_time(source.path))
            times[source] = time
    return times


def _seconds(time: str) -> float:
    parsed = datetime.fromisoformat(time)
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()  # not this host's zone: it may be another


def _shares(frame: FrameRecord, options: ArchiveOptions, classes: int) -> dict[str | None, Shares] | None:
    if options.withholds(frame):
        return None
    rows = frame.share_rows(classes).tolist()
    return {area: Shares(row[:-1], row[-1]) for area, row in zip([None, *options.zones], rows, strict=True)}
