"""The `textond` command. Heavy modules are imported inside each command, so that `--help` is quick."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from textond.client import endpoints
from textond.daemon.cli.demo import demo
from textond.daemon.cli.peer_options import FILE, Command, config_option
from textond.daemon.cli.segment import segment
from textond.daemon.cli.send import send
from textond.daemon.cli.watch import watch
from textond.pipeline.errors import InputError
from textond.pipeline.host.commands import PlainErrors, counted
from textond.pipeline.host.threads import use_one_thread

if TYPE_CHECKING:
    from textond.daemon.config.settings import Settings


def _socket(meaning: str) -> dict[str, Any]:
    return {"metavar": "EP", "multiple": True, "help": meaning}


# Each flag of `serve` and `check`, with the config key that it overrides.
_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "model": ("model", {"type": FILE, "help": "A model from `trainer export`."}),
    "frames": ("sockets.frames", _socket(f"Live frames in.  [default: {endpoints.FRAMES}]")),
    "labels": ("sockets.labels", _socket(f"Live results out.  [default: {endpoints.LABELS}]")),
    "requests": ("sockets.requests", _socket(f"Requests.  [default: {endpoints.REQUESTS}]")),
    "imagezmq": ("sockets.imagezmq", _socket("Frames from imagezmq senders.  [default: off]")),
    "http": (
        "http.listen",
        {
            "metavar": "HOST:PORT",
            "help": f"Metrics and the live page, or 'off'.  [default: {endpoints.HTTP}]",
        },
    ),
    "workers": ("workers", {"type": click.IntRange(1), "help": "Processes.  [default: one for each core]"}),
    "insecure": (
        "sockets.insecure",
        {"is_flag": True, "help": "Allow sockets on the network without CURVE."},
    ),
}


@click.group(cls=PlainErrors, commands=[demo, segment, send, watch])
@click.version_option(package_name="textond")
def main() -> None:
    """Label every pixel of a camera's frames, live, on a CPU."""


def _daemon_options(command: Command) -> Command:
    for flag, (_, details) in reversed(_FLAGS.items()):
        click.option(f"--{flag}", **details)(command)
    return config_option(command)


def _loader(config_path: Path | None, flags: dict[str, Any]) -> Callable[[], "Settings"]:
    from textond.daemon.config.settings import load_settings

    overrides = {_FLAGS[flag][0]: value for flag, value in flags.items() if value}
    if flags["model"]:
        overrides["model"] = flags["model"].absolute()  # paths in the config start from its own folder
    return lambda: load_settings(config_path, overrides)


@main.command()
@_daemon_options
@click.option("--status-file", type=FILE, help="Write the addresses in use and the readiness here, as JSON.")
def serve(config_path: Path | None, status_file: Path | None, **flags: Any) -> None:
    """Run the daemon. Flags override the config; SIGHUP reloads the config and the models."""
    use_one_thread()  # workers inherit the limits before they import anything
    from textond.daemon.logs import start_logging
    from textond.daemon.server import service

    start_logging()
    service.serve(_loader(config_path, flags), status_file)


@main.command()
@_daemon_options
def check(config_path: Path | None, **flags: Any) -> None:
    """Check a config and its models as `serve` would, without touching a running daemon."""
    from textond.daemon.logs import printable
    from textond.pipeline import Segmenter

    settings = _loader(config_path, flags)()
    for model in settings.models.values():
        Segmenter.from_bytes(model.data)  # finds a missing extra, too
        click.echo(printable(f"model {model.info.id} ({model.path}): {', '.join(model.info.classes)}"))
    for name, plan in settings.plans.items():
        camera = plan.camera
        click.echo(
            f"camera {name!r}: {counted(len(camera.zones), 'zone')}, {counted(len(camera.rules), 'rule')}"
        )
    click.echo(f"config {settings.id} is good")


@main.command()
@click.argument("name", type=click.Path(dir_okay=False, path_type=Path))
def keygen(name: Path) -> None:
    """Make a CURVE key pair: NAME.key to hand out, and NAME.key_secret to keep."""
    from zmq.auth.certs import create_certificates

    public, secret = (Path(f"{name}.{suffix}") for suffix in ("key", "key_secret"))
    if public.exists() or secret.exists():
        raise InputError(f"{public} or {secret} exists already, and a key that is overwritten is lost")
    name.parent.mkdir(parents=True, exist_ok=True)
    secret.touch(0o600, exist_ok=False)  # private before the key is in it
    create_certificates(name.parent, name.name)
    click.echo(f"Public key: {public}\nSecret key: {secret}")


@main.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def files(folder: Path) -> None:
    """Copy the systemd units, the annotated config and the dashboards to FOLDER."""
    from importlib import resources

    for package in ("config", "systemd"):
        (folder / package).mkdir(parents=True, exist_ok=True)
        for source in sorted(resources.files(f"textond.{package}").iterdir(), key=str):
            if source.name.startswith("__"):
                continue
            copy = folder / package / source.name
            if copy.exists() and copy.read_bytes() != source.read_bytes():
                click.echo(f"{copy} differs, and was left as it is")
            else:
                copy.write_bytes(source.read_bytes())
                click.echo(copy)


if __name__ == "__main__":
    main()
