"""What the daemon remembers from one run to the next."""

import os
import socket
from pathlib import Path

from textond.daemon.logs import log
from textond.pipeline.host.atomic import replacing


def state_folder() -> Path:
    """systemd's StateDirectory, or else the user's. It may not exist yet."""
    if folder := os.environ.get("STATE_DIRECTORY"):
        return Path(folder)
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "textond")


def remembered_host_name() -> str:
    """The name that the host had when this was first called.

    Home Assistant's entities are named after it, and must survive a change of the host's name.
    """
    name = socket.gethostname()
    try:
        file = state_folder() / "mqtt-node"
        if file.exists() and (remembered := file.read_text(errors="replace").strip()):
            return remembered
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:
            draft.write(f"{name}\n".encode())
    except (OSError, RuntimeError) as error:  # RuntimeError: the user has no home folder
        log.warning("cannot remember the MQTT node %r (%s): set mqtt.node in the config", name, error)
    return name
