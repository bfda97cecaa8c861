"""Logs for the journal: one line for each record, and no floods."""

import logging
import os
import time
from collections.abc import Callable, Hashable

log = logging.getLogger("textond")

_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


def printable(text: str) -> str:
    """Escape control characters, so that a name can neither forge a line nor drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class RateLimit(logging.Filter):
    """Passes `burst` records of each kind in each period, and later says how many were left out.

    A record's kind is its format string, and `extra={"kind": ...}` if that is given. Records
    about a camera give its name there, so that no camera can use up another's share.
    """

    def __init__(self, burst: int = 10, period: float = 60, clock: Callable[[], float] = time.monotonic):
        self._burst, self._period, self._clock = burst, period, clock
        self._windows: dict[Hashable, tuple[float, int]] = {}  # each kind's start and count
        self._next_sweep = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        """Whether the record is within its kind's budget."""
        kind, now = (record.msg, getattr(record, "kind", None)), self._clock()
        if now >= self._next_sweep:
            self._sweep(now)
        start, count = self._windows.get(kind, (now, 0))
        if now - start >= self._period:
            if count > self._burst:
                record.msg = f"{record.msg} [{count - self._burst} more like this were not logged]"
            start, count = now, 0
        self._windows[kind] = start, count + 1
        return count < self._burst

    def _sweep(self, now: float) -> None:
        """Forget old kinds, as camera names come and go. One with a count to report is kept longer."""
        self._next_sweep = now + self._period
        self._windows = {
            kind: (start, count)
            for kind, (start, count) in self._windows.items()
            if now - start < self._period * (60 if count > self._burst else 1)
        }


class _OneLine(logging.Formatter):
    def __init__(self, *, journal: bool) -> None:
        super().__init__("%(message)s" if journal else "%(asctime)s %(levelname)s %(message)s", "%H:%M:%S")
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        line = printable(super().format(record))
        return f"<{_SYSLOG_PRIORITY.get(record.levelno, 3)}>{line}" if self._journal else line


def start_logging() -> None:
    """Log to standard error. The journal adds its own times, and reads levels from a prefix."""
    stderr = os.fstat(2)
    handler = logging.StreamHandler()
    handler.setFormatter(
        _OneLine(journal=os.environ.get("JOURNAL_STREAM") == f"{stderr.st_dev}:{stderr.st_ino}")
    )
    handler.addFilter(RateLimit())
    logging.basicConfig(handlers=[handler], force=True)
    log.setLevel(logging.INFO)
