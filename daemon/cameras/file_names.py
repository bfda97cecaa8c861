"""Names for the files and folders that hold a camera's frames."""

import hashlib
import re
import time

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]+')
_MOST_BYTES = 120
_YEAR_2000, _DAY = 946_684_800, 86_400


def camera_stem(camera: str) -> str:
    """The name, in any script, as every file system takes it. One that had to change gets a hash."""
    safe = _UNSAFE.sub("_", camera).encode()[:_MOST_BYTES].decode(errors="ignore").strip(". ")
    return camera if safe == camera else f"{safe}-{hashlib.sha256(camera.encode()).hexdigest()[:8]}"


def time_taken(sent: float | None, now: float) -> float:
    """Unix seconds: the sender's `ts`, unless that is no date, as from a clock that counts from boot."""
    return sent if sent is not None and _YEAR_2000 < sent < now + _DAY else now


def time_stem(seconds: float) -> str:
    """Local time in a form that sorts, and that archives and footage read as a capture time."""
    return time.strftime("%Y%m%d-%H%M%S", time.localtime(seconds))
