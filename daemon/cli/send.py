"""`textond send`: frames from a camera or from files, to the daemon."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.daemon.cli.peer_options import config_option, find_daemon, key_options
from textond.pipeline.errors import InputError
from textond.pipeline.host.commands import counted, silence_opencv

if TYPE_CHECKING:
    from textond.client import Sender
    from textond.daemon.config.schema import Config
    from textond.pipeline.arrays import U8

_PATIENCE = 10.0  # seconds that files wait for a daemon


@click.command()
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@click.option("--camera", help="The camera's name. Without INPUT, its source comes from --config.")
@config_option
@click.option("--frames", "endpoint", metavar="EP", help="The daemon's frames socket.")
@click.option("--fps", type=click.FloatRange(0, min_open=True), help="At most this many frames a second.")
@click.option("--loop", is_flag=True, help="Play files again and again.")
@click.option("--follow", is_flag=True, help="Watch a folder, and send each new picture in it.")
@click.option(
    "--encoding", type=click.Choice(["bgr8", "jpeg", "png"]), default="bgr8", help="jpeg suits a network."
)
@key_options
def send(
    inputs: tuple[str, ...],
    camera: str | None,
    config_path: Path | None,
    endpoint: str | None,
    fps: float | None,
    loop: bool,
    follow: bool,
    encoding: str,
    key: Path | None,
    server_key: Path | None,
) -> None:
    """Send one camera's frames to the daemon.

    INPUT is a V4L2 device, an RTSP or HTTP stream, or any number of videos, pictures and folders.
    Streams are reopened when they stall. Keep their passwords in the config, where `ps` cannot see them.
    """
    silence_opencv()
    from textond.client import Sender, protocol
    from textond.daemon.config.reading import load_config
    from textond.daemon.config.schema import password
    from textond.daemon.logs import log, start_logging
    from textond.daemon.sources import frames as sources

    start_logging()
    config = load_config(config_path)
    if inputs:
        name = camera or _default_name(inputs[0])
    else:
        name, source = _configured_source(config, camera)
        inputs = (source,)
        follow = follow or (Path(source).is_dir() and not (loop or config.cameras[name].loop))
    if not protocol.is_camera_name(name):
        raise InputError(f"give --camera a name of 1 to {protocol.MAX_CAMERA_BYTES} bytes")
    settings = config.camera(name)
    fps, loop = fps or settings.fps, loop or settings.loop
    live = any(map(sources.is_live, inputs))
    if (live or follow) and len(inputs) > 1:
        raise click.UsageError("each device, stream or followed folder needs a `textond send` of its own")

    unreadable: set[Path] = set()
    if live:
        login = settings.username, password(settings.password, "camera-password")
        frames = sources.live_frames(sources.with_login(inputs[0], *login), fps)
    elif follow:
        if not Path(inputs[0]).is_dir():
            raise InputError(f"{inputs[0]} is not a folder")
        frames = sources.arriving_frames(Path(inputs[0]), fps, settings.silent_after or 30)
    else:
        frames = sources.recorded_frames([Path(each) for each in inputs], fps, unreadable, loop=loop)
    endpoint, keys = find_daemon(config, "frames", endpoint, key, server_key)
    # A stream must be read without pause, so it never waits for the daemon.
    with Sender(name, endpoint, keys=keys, timeout=0 if live else _PATIENCE) as sender:
        log.info("connecting to %s as camera %r", endpoint, name)
        count = _pump(frames, sender, encoding, endless=live or follow or loop)
    click.echo(f"Sent {counted(count, 'frame')}.")
    if unreadable:
        raise InputError(f"{len(unreadable)} of the inputs could not be read")


def _pump(frames: "Iterator[U8]", sender: "Sender", encoding: str, *, endless: bool) -> int:
    import cv2

    from textond.daemon.logs import log

    count = misses = 0
    for frame in frames:
        if sender.send(
            frame if encoding == "bgr8" else cv2.imencode(f".{encoding}", frame)[1].data, encoding
        ):
            count, misses = count + 1, 0
            continue
        misses += 1
        if not endless:
            raise InputError(f"no daemon takes frames at {sender.endpoint}: is `textond serve` running?")
        if misses == 10:  # a few go missing whenever a connection is being made
            log.warning("no daemon takes frames at %s; they are discarded until one does", sender.endpoint)
    return count


def _default_name(source: str) -> str:
    from textond.daemon.sources.frames import public_name

    return public_name(source) if "://" in source else Path(source).resolve().stem


def _configured_source(config: "Config", wanted: str | None) -> tuple[str, str]:
    from textond.daemon.config.reading import key_path, suggestion

    if wanted is None:
        raise click.UsageError("give an INPUT, or --config and --camera")
    # A unit's instance name may be the camera's own, or what `systemd-escape` makes of it.
    unescaped = re.sub(
        rb"\\x([0-9a-f]{2})", lambda code: bytes([int(code[1], 16)]), wanted.replace("-", "/").encode()
    )
    name = wanted if wanted in config.cameras else unescaped.decode(errors="replace")
    if name not in config.cameras:
        raise InputError(f"the config has no camera {wanted!r}; {suggestion(wanted, config.cameras)}")
    if (source := config.cameras[name].source) is None:
        raise InputError(f"{key_path('cameras', name, 'source')} is not set")
    return name, source.get_secret_value()
