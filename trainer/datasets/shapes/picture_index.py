"""Finds the pictures that label files name."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from textond.pipeline.errors import InputError
from textond.trainer.datasets.files import File, fold
from textond.trainer.datasets.findings import Findings, some


def _as_path(written: str) -> PurePosixPath:
    return PurePosixPath(fold(written).replace("\\", "/"))


class PictureIndex:
    """Finds the picture that a label file names, though the files have often been moved since."""

    def __init__(self, files: Sequence[File]) -> None:
        self._by_path = {file.name: file for file in files if file.is_picture}
        self._by_stem = defaultdict(list)
        for file in self._by_path.values():
            self._by_stem[file.folded.stem].append(file)

    def find(self, written: str, labels: File, prefer_folder: str = "") -> File | None:
        """The picture whose path is most like the one `written` in the file `labels`."""
        written = written.replace("\\", "/")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(labels.name), written))
        if path in self._by_path:
            return self._by_path[path]
        if path.startswith("../") and labels.member is None:  # the labels were saved in a folder of their own
            outside = File(path, (labels.location.parent / written).resolve())
            if outside.is_picture and outside.location.is_file():
                return outside

        wanted = _as_path(written)

        def likeness(file: File) -> tuple[object, ...]:
            shared_ending = posixpath.commonprefix(
                [file.folded.parent.parts[::-1], wanted.parent.parts[::-1]]
            )
            shared_start = posixpath.commonprefix([file.folded.parent.parts, labels.folded.parent.parts])
            in_folder = bool(prefer_folder) and prefer_folder in str(file.folded.parent)
            return len(shared_ending), len(shared_start), in_folder, file.folded.name == wanted.name

        candidates = self._by_stem.get(wanted.stem, [])
        best = max(map(likeness, candidates), default=None)
        found = [file for file in candidates if likeness(file) == best]
        if len(found) > 1:
            raise InputError(f"the picture {written!r} could be any of {some([file.name for file in found])}")
        return found[0] if found else None

    def names_like(self, written: str) -> list[str]:
        """Every picture with that file name, whatever its folder and extension."""
        return [file.name for file in self._by_stem.get(_as_path(written).stem, [])]

    def note_unlabelled(self, labelled: set[str], findings: Findings) -> None:
        """Tell the user of the pictures whose names are not in `labelled`."""
        names = (name for name in self._by_path if name not in labelled)
        findings.note_files("Left out, because they have no labels", names)
