"""Running a private daemon as a child process, as the demo, the tests and the benchmarks do."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from textond.pipeline.errors import InputError

_START_LIMIT = 1000  # seconds; a first start compiles the kernels


class LocalDaemon:
    """`textond serve` on ipc sockets of its own and a free HTTP port. `arguments` may override those."""

    def __init__(
        self, *arguments: str | Path, env: Mapping[str, str] | None = None, prefix: Sequence[str] = ()
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="textond-")
        folder = Path(self._folder.name)
        self._log, self._status_file = folder / "log", folder / "status.json"
        self._status: dict[str, Any] = {}
        defaults = {f"--{name}": f"ipc://{folder}/{name}" for name in ("frames", "labels", "requests")}
        flags = [f"{flag}={value}" for flag, value in defaults.items() if flag not in arguments]
        flags += ["--http=127.0.0.1:0", f"--status-file={self._status_file}"]
        command = [*prefix, sys.executable, "-Pm", "textond.daemon.cli.main", "serve", *flags, *arguments]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stderr=log, env=env)

    @property
    def log(self) -> str:
        """All that the daemon has logged so far."""
        return self._log.read_text()

    def addresses(self, name: str) -> list[str]:
        """The endpoints of "frames", "labels", "requests" or "imagezmq", or the URL of "http"."""
        self._await_status(ready=False)
        return list(self._status["addresses"][name])

    def address(self, name: str) -> str:
        """The first of `addresses`."""
        return self.addresses(name)[0]

    def wait_until_ready(self) -> Self:
        """Raises InputError, with the daemon's log, if it ends instead."""
        self._await_status(ready=True)
        return self

    def stop(self) -> None:
        """End the daemon, and remove its sockets and its log."""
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

    def _await_status(self, *, ready: bool) -> None:
        deadline = time.monotonic() + _START_LIMIT
        while not self._status or (ready and not self._status["ready"]):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise InputError(f"the daemon did not start. Its log:\n{self.log}")
            time.sleep(0.01)
            with contextlib.suppress(FileNotFoundError):
                self._status = json.loads(self._status_file.read_bytes())
