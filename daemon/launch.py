"""Running a private daemon as a child process, as the demo, the tests and the benchmarks do."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from textond.pipeline.errors import InputError


class LocalDaemon:
    """`textond serve` on ipc sockets of its own and a free HTTP port. `arguments` may override those."""

    def __init__(
        self, *arguments: str | Path, env: Mapping[str, str] | None = None, prefix: Sequence[str] = ()
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="textond-")
        self._log = Path(self._folder.name, "log")
        defaults = {
            f"--{name}": f"ipc://{self._folder.name}/{name}" for name in ("frames", "labels", "requests")
        }
        flags = [f"{flag}={value}" for flag, value in defaults.items() if flag not in arguments]
        command = [
            *prefix,
            sys.executable,
            "-Pm",
            "textond.daemon.cli.main",
            "serve",
            "--http=127.0.0.1:0",
            *flags,
        ]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen([*command, *arguments], stderr=log, env=env)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def address(self, name: str) -> str:
        """Where "frames", "labels", "requests", "imagezmq" or the "live page" is."""
        return self.wait_for(rf"{name}: (\S+)\s")[1]

    def wait_until_ready(self) -> Self:
        self.wait_for("ready after", timeout=1000)
        return self

    def wait_for(self, pattern: str, timeout: float = 60) -> re.Match[str]:
        """The first match in the daemon's log, as soon as there is one."""
        deadline = time.monotonic() + timeout
        while True:
            over = self.process.poll() is not None or time.monotonic() > deadline
            if found := re.search(pattern, self.log):
                return found
            if over:
                raise InputError(f"the daemon did not log {pattern!r}. Its log:\n{self.log}")
            time.sleep(0.01)

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(15)
        finally:
            self.process.kill()
            self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
