"""sd_notify(3): telling systemd how the service is doing. Outside systemd, this does nothing."""

import os
import socket
import time

from textond.daemon.logs import log


class Notifier:
    """Sends to the socket in NOTIFY_SOCKET, if there is one."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._watchdog_seconds = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 if watched else 0
        self._next_feed = self._next_extension = 0.0

    def warming_up(self, now: float) -> None:
        """Call repeatedly: a first compilation can outlast the unit's time-out for a start or a reload."""
        if now >= self._next_extension:
            self._next_extension = now + 5
            self._send("EXTEND_TIMEOUT_USEC=30000000", "STATUS=Warming up")

    def ready(self, status: str) -> None:
        """A start or a reload is over. `status` shows in `systemctl status`."""
        self._send("READY=1", "STATUS=" + " ".join(status.split()))

    def reloading(self) -> None:
        """A reload has begun; `ready` must follow, even if it fails."""
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        """The daemon is on its way out."""
        self._send("STOPPING=1")

    def feed_watchdog(self, now: float) -> None:
        """Call repeatedly while all is well."""
        if self._watchdog_seconds and now >= self._next_feed:
            self._next_feed = now + self._watchdog_seconds / 4
            self._send("WATCHDOG=1")

    def _send(self, *lines: str) -> None:
        if not self._address:
            return
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(0.1)
            try:
                channel.sendto("\n".join(lines).encode(errors="replace"), self._address)
            except OSError as error:
                log.warning("cannot notify systemd: %s", error)
