"""`textond send`: frames from a camera or from files, to the daemon."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.daemon.cli.peer_options import FILE, config_option, find_daemon, key_options
from textond.pipeline.errors import InputError
from textond.pipeline.host.commands import counted, silence_opencv
from textond.pipeline.host.threads import use_one_thread

if TYPE_CHECKING:
    from textond.daemon.config.schema import CameraConfig, Config
    from textond.pipeline.media.shots import Shot

_PATIENCE = 10.0  # seconds that files wait for a daemon
_NEWEST_AT_START = 30.0  # seconds; a followed folder's picture that is no older is sent at the start


@dataclass
class _Feed:
    """One camera's frames, not yet opened."""

    name: str
    frames: "Iterator[Shot]"
    is_live: bool = False
    is_endless: bool = True
    unreadable: set[Path] = field(default_factory=set)


@click.command()
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@click.option("--camera", help="The camera's name. Without INPUT, its source comes from --config.")
@config_option
@click.option("--frames", "endpoint", metavar="EP", help="The daemon's frames socket.")
@click.option(
    "--requests", metavar="EP", help="With --frames: its requests socket, to learn what size will do."
)
@click.option("--fps", type=click.FloatRange(0, min_open=True), help="At most this many frames a second.")
@click.option("--loop", is_flag=True, help="Play files again and again.")
@click.option("--follow", is_flag=True, help="Watch a folder, and send each new picture in it.")
@click.option(
    "--encoding", type=click.Choice(["bgr8", "jpeg", "png"]), default="bgr8", help="jpeg suits a network."
)
@click.option("--ca-file", type=FILE, help="An HTTPS or RTSPS camera's own certificate, or its CA's.")
@key_options
def send(
    inputs: tuple[str, ...],
    camera: str | None,
    config_path: Path | None,
    endpoint: str | None,
    requests: str | None,
    fps: float | None,
    loop: bool,
    follow: bool,
    encoding: str,
    ca_file: Path | None,
    key: Path | None,
    server_key: Path | None,
) -> None:
    """Send cameras' frames to the daemon.

    INPUT is one camera: a V4L2 device, an RTSP or HTTP stream, or any number of videos, pictures and
    folders. With neither INPUT nor --camera, every camera that has a source in --config is read.
    Streams are reopened when they stall. Keep their passwords in the config, where `ps` cannot see them.
    """
    use_one_thread()  # handing parts of a frame to other threads costs more CPU than it saves time
    silence_opencv()
    from textond.client import Sender
    from textond.client.sizing import SizeAdvice
    from textond.daemon.cli.forwarding import forward_shots
    from textond.daemon.config.reading import load_config
    from textond.daemon.logs import log, start_logging
    from textond.daemon.workers.allocator import keep_freed_buffers
    from textond.pipeline.sources.addresses import default_camera_name

    keep_freed_buffers()
    start_logging()
    config = load_config(config_path)
    if inputs:
        names = [camera or default_camera_name(inputs[0])]
    elif camera is not None:
        names = [_configured_name(config, camera)]
    elif not (names := [name for name, settings in config.cameras.items() if settings.source]):
        raise click.UsageError("give an INPUT, or a --config in which cameras have a source")
    given = {key: value for key, value in {"fps": fps, "loop": loop, "ca_file": ca_file}.items() if value}
    feeds = []
    for name in names:
        # With several cameras, one's password must not be offered to the others.
        credential = "camera-password" if inputs or camera else f"textond-camera-{name}"
        feeds.append(_feed(name, inputs, config.camera(name).model_copy(update=given), credential, follow))
    frames_only = endpoint is not None and requests is None  # the config may describe another daemon
    adviser = None if frames_only else find_daemon(config, "requests", requests, key, server_key)
    endpoint, keys = find_daemon(config, "frames", endpoint, key, server_key)

    def forward(feed: _Feed) -> None:
        # A stream must be read without pause, so it never waits for the daemon.
        with (
            Sender(feed.name, endpoint, keys=keys, timeout=0 if feed.is_live else _PATIENCE) as sender,
            SizeAdvice(feed.name, fps or config.camera(feed.name).fps, adviser[0], keys=adviser[1])
            if adviser
            else contextlib.nullcontext() as advice,
        ):
            log.info("connecting to %s as camera %r", endpoint, feed.name, extra={"kind": feed.name})
            count = forward_shots(feed.frames, sender, advice, encoding, endless=feed.is_endless)
        click.echo(f"Sent {counted(count, 'frame')}.")
        if feed.unreadable:
            raise InputError(f"{len(feed.unreadable)} of the inputs could not be read")

    if len(feeds) == 1:
        forward(feeds[0])
    else:
        _side_by_side(forward, feeds)


def _feed(name: str, inputs: Sequence[str], settings: "CameraConfig", credential: str, follow: bool) -> _Feed:
    """The frames of `inputs`, or without any, of the camera's configured source."""
    from textond.client import protocol
    from textond.daemon.config.schema import password
    from textond.pipeline.sources.addresses import is_live, with_login

    if not protocol.is_camera_name(name):
        raise InputError(f"give --camera a name of 1 to {protocol.MAX_CAMERA_BYTES} bytes")
    configured = None if inputs or settings.source is None else settings.source.get_secret_value()
    if configured is not None:
        inputs, follow = [configured], follow or (Path(configured).is_dir() and not settings.loop)
    live = any(map(is_live, inputs))
    if (live or follow) and len(inputs) > 1:
        raise click.UsageError("each device, stream or followed folder is a camera of its own")
    if live:
        from textond.pipeline.sources.live import live_shots

        source = with_login(inputs[0], settings.username, password(settings.password, credential))
        frames = live_shots(source, settings.fps, ca_file=settings.ca_file, name=configured and name)
        return _Feed(name, frames, is_live=True)
    if follow:
        from textond.pipeline.sources.folder import arriving_frames

        if not (folder := Path(inputs[0])).is_dir():
            raise InputError(f"{folder} is not a folder")
        return _Feed(name, arriving_frames(folder, settings.fps, settings.silent_after or _NEWEST_AT_START))
    from textond.pipeline.sources.files import recorded_frames

    unreadable: set[Path] = set()
    recorded = recorded_frames([Path(each) for each in inputs], settings.fps, unreadable, loop=settings.loop)
    return _Feed(name, recorded, is_endless=settings.loop, unreadable=unreadable)


def _side_by_side(forward: Callable[[_Feed], None], feeds: Sequence[_Feed]) -> None:
    """A thread for each camera: waiting and decoding release the GIL. A failure ends only that one."""
    from textond.daemon.logs import log

    finished = []

    def run(feed: _Feed) -> None:
        try:
            forward(feed)
            finished.append(feed)
        except (InputError, OSError) as error:
            log.error("camera %r: %s", feed.name, error, extra={"kind": feed.name})

    threads = [threading.Thread(target=run, args=(feed,), daemon=True) for feed in feeds]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if len(finished) < len(feeds):
        raise InputError(f"{len(feeds) - len(finished)} of the cameras failed")


def _configured_name(config: "Config", wanted: str) -> str:
    from textond.daemon.config.reading import key_path, suggestion

    # A unit's instance name may be the camera's own, or what `systemd-escape` makes of it.
    unescaped = re.sub(
        rb"\\x([0-9a-f]{2})", lambda code: bytes([int(code[1], 16)]), wanted.replace("-", "/").encode()
    )
    name = wanted if wanted in config.cameras else unescaped.decode(errors="replace")
    if name not in config.cameras:
        raise InputError(f"the config has no camera {wanted!r}; {suggestion(wanted, config.cameras)}")
    if config.cameras[name].source is None:
        raise InputError(f"{key_path('cameras', name, 'source')} is not set")
    return name
