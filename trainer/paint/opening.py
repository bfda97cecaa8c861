"""From what was typed on the command line to a project: an old one, a new one, or one from a data set."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from textond.pipeline.errors import InputError
from textond.pipeline.frame import resize_labels, resize_picture
from textond.pipeline.media.depth import WHOLE_RANGE, to_8_bits
from textond.pipeline.media.images import fitted_size, is_hidden
from textond.trainer.datasets import Dataset, Reading, survey_dataset
from textond.trainer.datasets.class_list import class_key
from textond.trainer.datasets.formats.documents import validate
from textond.trainer.datasets.formats.painted import MANIFEST, PaintedClass, Setup
from textond.trainer.datasets.loading import unusable
from textond.trainer.paint.footage import caption_of, frame_id
from textond.trainer.paint.project import LONGEST_SIDE, MOST_FRAMES, Project


def is_free_for_project(path: Path) -> bool:
    """Whether a path is a project already, or holds no more than a config and models."""
    if path.is_dir():
        others = (each for each in path.iterdir() if each.suffix not in (".toml", ".model"))
        return (path / MANIFEST).exists() or all(is_hidden(each.name) for each in others)
    return not path.exists()


def folder_for(material: Path) -> Path:
    """Where the project goes when a data set or footage was named in its place: never inside that."""
    material = material.resolve()
    parent = material.parent if Path.cwd().is_relative_to(material) else Path.cwd()
    folder = parent / f"{material.stem}-painted"
    if not is_free_for_project(folder):
        raise InputError(f"{material} is no project, and {folder} is taken; name a new folder first")
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other processes out: they would overwrite each other's edits."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{folder} is open in another `trainer paint`; use its page, or stop it"
            ) from None
        yield
    finally:
        os.close(descriptor)


def read_dataset(paths: Sequence[Path], reading: Reading) -> Dataset:
    """The data sets to import. One class is enough, as the rest can be painted."""
    dataset = survey_dataset(*paths, reading=reading, scoring="all")
    if dataset.problems:
        raise unusable(dataset, paths)
    return dataset


def has_labels(path: Path, reading: Reading) -> bool:
    """Whether a path is a data set, even a faulty one, and not bare footage."""
    with suppress(InputError):
        return survey_dataset(path, reading=reading).format != "unknown"
    return False


def import_labels(project: Project, dataset: Dataset) -> str:
    """Copy in the pictures that the project lacks, with their labels. Returns what to tell the user.

    The test split stays out, so that it can still measure the model.
    """
    samples = [sample for split, own in dataset.splits.items() if split != "test" for sample in own]
    known = project.manifest.frames
    new = {
        frame: sample
        for sample in samples
        if (frame := frame_id(Path(sample.name).stem, sample.checksum)) not in known
    }
    if len(known) + len(new) > MOST_FRAMES:
        raise InputError(
            f"that makes {len(known) + len(new):,} frames, and a project holds up to {MOST_FRAMES}. Paint "
            "in a project of its own, then join the two: trainer export DATASET PROJECT"
        )
    if not new:
        return "The project has all of those pictures already."
    levels = dataset.levels
    if not known:
        project.update(levels=levels)
    elif project.manifest.is_deep != (levels not in (None, WHOLE_RANGE)):
        raise InputError("of the project and the data set, one has 8-bit pictures and the other deeper ones")
    classes, free = (
        {class_key(each.name): each for each in project.setup.classes},
        project.manifest.next_value,
    )
    if free + len({*map(class_key, dataset.classes)} - classes.keys()) > 255:
        raise InputError("a project can have had 255 classes at most")
    for name, rgb in zip(dataset.classes, dataset.colours, strict=True):
        if class_key(name) not in classes:
            classes[class_key(name)] = validate(
                PaintedClass, {"name": name, "colour": f"#{bytes(rgb).hex()}", "values": [free]}
            )
            free += 1
    project.update(setup=validate(Setup, dict(project.setup) | {"classes": list(classes.values())}))
    table = bytes(classes[class_key(name)].values[0] for name in dataset.classes).ljust(256, b"\xff")
    for frame, sample in new.items():
        pixels, labels = sample.load_for(levels)
        if not project.manifest.is_deep:
            shape = fitted_size(*sample.size, LONGEST_SIDE)[::-1]
            pixels, labels = resize_picture(to_8_bits(pixels, levels), *shape), resize_labels(labels, *shape)
        project.store_frame(frame, pixels, np.frombuffer(table, np.uint8)[labels])
    project.update(frames=known | {frame: caption_of(Path(sample.name)) for frame, sample in new.items()})
    left_out = " Its test split stays out, to measure the model with." if "test" in dataset.splits else ""
    return f"Copied {len(new)} labelled pictures into the project.{left_out}"
