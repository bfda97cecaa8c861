"""Command-line options for reaching a daemon, shared by `send` and `watch`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from textond.pipeline.errors import InputError

if TYPE_CHECKING:
    from textond.client import Keys
    from textond.daemon.config.schema import Config

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, readable=False, path_type=Path)

config_option = click.option("--config", "config_path", type=FILE, help="The daemon's textond.toml.")


def key_options(command: Command) -> Command:
    """Add --key and --server-key to a command."""
    click.option("--server-key", type=FILE, help="For CURVE: the daemon's .key file.")(command)
    return click.option("--key", type=FILE, help="For CURVE: this client's .key_secret file.")(command)


def find_daemon(
    config: "Config", socket: str, endpoint: str | None, key: Path | None, server_key: Path | None
) -> tuple[str, "Keys | None"]:
    """The endpoint and keys for one of the daemon's sockets: from the flags, or else from its config."""
    from textond.client import Keys
    from textond.daemon.config import addresses

    if (key is None) != (server_key is None):
        raise click.UsageError("CURVE needs both --key and --server-key")
    try:
        if endpoint is None:
            endpoint = addresses.to_connect(getattr(config.sockets, socket))
            if key is None and endpoint.startswith("tcp://"):
                key = server_key = config.sockets.secret_key  # a daemon admits its own key
        return addresses.check_endpoint(endpoint), Keys.load(key, server_key) if key and server_key else None
    except ValueError as error:
        raise InputError(str(error)) from None
