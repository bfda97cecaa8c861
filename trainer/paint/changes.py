"""How the app's threads tell each other, and the page, that something has changed."""

import logging
import threading
import time
from collections.abc import Callable

from textond.pipeline.errors import InputError

log = logging.getLogger(__name__)

_PATIENCE = 3.0  # seconds for the threads to end


class Changes:
    """One counter for every change, and the problems that the page should show."""

    def __init__(self) -> None:
        # From the clock, so that a page which outlives a restart never takes the new state for an older one.
        self.revision, self.closed = time.time_ns() // 1000, False
        self.problems: dict[str, str] = {}  # by topic
        self._condition = threading.Condition()
        self._threads: list[threading.Thread] = []

    def announce(self) -> None:
        """Wake all who wait."""
        with self._condition:
            self.revision += 1
            self._condition.notify_all()

    def wait(self, seen: int, timeout: float | None = None) -> None:
        """Return once the revision is not `seen`."""
        self.wait_for(lambda: self.revision != seen, timeout)

    def wait_for(self, condition: Callable[[], bool], timeout: float | None = None) -> None:
        """Return once a change has made `condition` true."""
        with self._condition:
            self._condition.wait_for(lambda: self.closed or condition(), timeout)

    def report(self, topic: str, message: str | None) -> None:
        """Show a problem until its topic gets another message, or None."""
        with self._condition:
            if self.problems.get(topic) != message:
                others = {key: text for key, text in self.problems.items() if key != topic}
                self.problems = others | ({topic: message} if message else {})
                self.announce()

    def keep_up(self, topic: str, step: Callable[[], bool]) -> None:
        """Call `step` in a thread of its own: at once while it returns True, else after the next change."""

        def run() -> None:
            while not self.closed:
                seen = self.revision
                try:
                    is_busy = step()
                    self.report(topic, None)
                except Exception as error:  # painting and saving go on without this thread's work
                    is_busy = False
                    if not isinstance(error, InputError | OSError) and topic not in self.problems:
                        log.exception("%s failed", topic)
                    self.report(topic, f"{topic}: {error}")
                if not is_busy:
                    self.wait(seen)

        self._threads.append(threading.Thread(target=run, name=topic, daemon=True))
        self._threads[-1].start()

    def close(self) -> None:
        """End the threads. One that is stuck in a download or a slow disk is left behind."""
        self.closed = True
        self.announce()
        deadline = time.monotonic() + _PATIENCE
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
