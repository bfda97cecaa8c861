"""`trainer paint`: label footage in a browser, and export a model and a config."""

import os
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from textond.pipeline.errors import InputError, require_extra
from textond.pipeline.host.threads import use_one_thread
from textond.trainer.cli.shared import EXISTING, EXISTING_FILE, NEW_FILE, parse_settings, reading_options, say

if TYPE_CHECKING:
    from textond.trainer.datasets import Reading
    from textond.trainer.paint.project import Project


@click.command()
@click.argument("folder", metavar="PROJECT", type=click.Path(path_type=Path))
@click.argument("footage", nargs=-1)
@click.option(
    "--labels", metavar="DATASET", multiple=True, type=EXISTING, help="A data set to copy in. Repeatable."
)
@click.option(
    "--config", type=NEW_FILE, help="The config to write or update. [default: PROJECT/textond.toml]"
)
@click.option("--camera", metavar="NAME", help="The camera's name in the config. [default: the project's]")
@click.option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1. [default: 7460, or any free one]")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="Change a training option.")
@click.option("--backbone", type=EXISTING_FILE, help="An ONNX network of your own, for the teacher's.")
@click.option("--weights", type=EXISTING_FILE, help="The teacher's safetensors file, in place of a download.")
@reading_options
def paint(
    folder: Path,
    footage: tuple[str, ...],
    labels: tuple[Path, ...],
    config: Path | None,
    camera: str | None,
    port: int | None,
    no_browser: bool,
    settings: tuple[str, ...],
    backbone: Path | None,
    weights: Path | None,
    reading: "Reading",
) -> None:
    """Paint labels on footage in a browser, draw zones and rules, and export a model and its config.

    PROJECT is a folder, new or from last time. FOOTAGE is videos, pictures, folders, or a camera's address
    to collect frames from. A data set in PROJECT's place is copied into a new project, and never changed.
    """
    require_extra("train", "Painting", "sklearn", "tomlkit")
    from textond.pipeline.sources.addresses import is_live
    from textond.trainer.paint import opening, server
    from textond.trainer.paint.changes import Changes
    from textond.trainer.paint.project import Project
    from textond.trainer.paint.session import Session, Training

    training = Training(parse_settings(settings), backbone, weights)
    training.options("best")
    cameras = [source for source in footage if is_live(source) and not _is_file_or_folder(source)]
    paths = [Path(source) for source in footage if source not in cameras]
    if "://" in str(folder) or ":/" in str(folder):
        raise click.UsageError("name a folder for the project first: trainer paint PROJECT ADDRESS")
    if len(cameras) > 1:
        raise click.UsageError("a project is for one camera; give one address")
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]}: no such file or folder")
    if not opening.is_free_for_project(folder):
        if opening.has_labels(folder, reading):
            labels = (folder, *labels)
        else:
            paths.insert(0, folder)
        material, folder = folder, opening.folder_for(folder)
        say([f"{material} stays as it is. The project is {folder}."])
    dataset = opening.read_dataset(labels, reading) if labels else None

    with opening.locked(folder := folder.resolve()), server.listen(port) as listener:
        project = Project(folder, changes := Changes())
        _remember(project, paths, config, camera)
        if dataset:
            say([*(f"Note: {note}" for note in dataset.notes), opening.import_labels(project, dataset)])
        with closing(Session(project, changes, training, next(iter(cameras), None))) as session:
            _limit_threads()
            session.start()
            address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
            say([f"Painting {folder} at {address}", "Every stroke is saved at once. Press Ctrl+C to stop."])
            if not no_browser and _has_desktop():
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            with suppress(KeyboardInterrupt):
                server.serve(session, listener)


def _limit_threads() -> None:
    """A stroke's arithmetic is small, and the other core is busy with the backbone."""
    from threadpoolctl import threadpool_limits

    use_one_thread()  # for the libraries that are still to be loaded
    threadpool_limits(1)


def _is_file_or_folder(source: str) -> bool:
    return "://" not in source and (Path(source).is_file() or Path(source).is_dir())


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return os.uname().sysname == "Darwin" or bool(
        {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    )


def _remember(project: "Project", paths: Sequence[Path], config: Path | None, camera: str | None) -> None:
    """Keep the command's footage, config and camera in the project, so that next time its name is enough."""
    from textond.trainer.datasets.formats.documents import validate
    from textond.trainer.datasets.formats.painted import MANIFEST, Setup
    from textond.trainer.paint.export.config_file import ConfigFile
    from textond.trainer.paint.footage import caption_of

    manifest, is_new = project.manifest, not (project.folder / MANIFEST).exists()
    config_name = str(config.absolute()) if config else manifest.config
    if camera is None and (is_new or config_name != manifest.config):
        listed = list(ConfigFile(project.folder / config_name, "").cameras)
        if len(listed) > 1 and manifest.setup.camera not in listed:
            raise InputError(f"{config} has several cameras; choose one, or a new name, with --camera")
        own_name = caption_of(project.folder).removesuffix("-painted")[:60] if is_new else None
        camera = listed[0] if len(listed) == 1 else own_name
    if unstorable := [
        path for path in paths if str(path.resolve()) != os.fsencode(path.resolve()).decode(errors="replace")
    ]:
        raise InputError(f"{unstorable[0]}: the path is not valid UTF-8; give its folder, or rename it")
    setup = validate(Setup, dict(manifest.setup) | {"camera": camera or manifest.setup.camera})
    project.update(
        setup=setup,
        footage=tuple(dict.fromkeys([*manifest.footage, *(str(path.resolve()) for path in paths)])),
        config=config_name,
    )
    if gone := [path for path in manifest.footage if not Path(path).exists()]:
        say([f"Note: footage from last time is not there now: {', '.join(gone[:3])}"])
