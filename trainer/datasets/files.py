"""The files of a folder or a zip, behind one interface. A zip is read in place, never unpacked."""

import os
import unicodedata
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

from textond.pipeline.errors import InputError
from textond.pipeline.media.images import IMAGE_SUFFIXES, MAX_FILE_BYTES, is_hidden, natural_order, walk

MAX_ZIP_BYTES = 64 << 30  # unpacked
MAX_ZIP_FILES = 500_000
MAX_TEXT_BYTES = 16 << 20
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


def fold(text: str) -> str:
    """The form in which names are compared: case, and macOS's way of storing accents, make no difference."""
    return unicodedata.normalize("NFC", text).casefold()


@dataclass(frozen=True)
class File:
    """A file of a data set, on disk or in a zip."""

    name: str  # relative to the data set, with forward slashes
    location: Path  # of the file, or of the zip that holds it
    member: str | None = None  # its name in that zip

    @cached_property
    def folded(self) -> PurePosixPath:
        """Its name, in the form for comparing."""
        return PurePosixPath(fold(self.name))

    @property
    def is_picture(self) -> bool:
        """Whether its extension is a picture's, which a mask's is too."""
        return self.folded.suffix in IMAGE_SUFFIXES

    def read(self, limit: int = MAX_FILE_BYTES) -> bytes:
        """Its contents. The caller names the file in an error."""
        try:
            status = self.location.stat()
            if self.member is None:
                _check_length(status.st_size, limit)
                return self.location.read_bytes()
            archive = _open_zip(self.location, status.st_mtime_ns, os.getpid())
            length = archive.getinfo(self.member).file_size
            _check_length(length, limit)
            with archive.open(self.member) as stream:
                return stream.read(length + 1)  # bounded, in case the zip's index understates it
        except OSError as error:
            raise InputError(error.strerror or str(error)) from None
        except _ZIP_ERRORS as error:
            raise InputError(f"cannot be read from the zip: {error}") from None

    def text(self) -> str:
        """Its contents as UTF-8."""
        text = self.read(MAX_TEXT_BYTES).decode("utf-8-sig", errors="replace")
        if "\ufffd" in text or "\0" in text:
            raise InputError("not UTF-8 text; save it again with the encoding UTF-8")
        return text


def list_files(path: Path) -> list[File]:
    """Every visible file in a folder or a zip, in the same order for both."""
    path = path.absolute()
    try:
        if path.is_dir():
            files = [File(file.relative_to(path).as_posix(), file) for file in walk(path)]
        else:
            files = _list_zip(path)
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from None
    return sorted(files, key=lambda file: (natural_order(fold(file.name)), file.name))


def _list_zip(path: Path) -> list[File]:
    try:
        members = _open_zip(path, path.stat().st_mtime_ns, os.getpid()).infolist()
    except _ZIP_ERRORS:
        raise InputError(f"{path} is neither a folder nor a whole zip file") from None
    if len(members) > MAX_ZIP_FILES or sum(member.file_size for member in members) > MAX_ZIP_BYTES:
        raise InputError(
            f"{path} is over the limit for a zip ({MAX_ZIP_FILES:,} files, "
            f"{MAX_ZIP_BYTES >> 30} GiB unpacked); unpack it and give the folder"
        )
    visible = []
    for member in members:
        name = member.filename.replace("\\", "/")  # as some Windows tools write them
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()  # macOS writes UTF-8 without saying so
        parts = PurePosixPath(name.lstrip("/")).parts
        if not name.endswith("/") and not any(map(is_hidden, parts)):
            visible.append((parts, member.filename))
    # The folder that was zipped is no part of the names: it may well be called "test" or "labels".
    wrapper = len(os.path.commonprefix([parts[:-1] for parts, _ in visible]))  # noqa: RUF071 (of tuples)
    return [File("/".join(parts[wrapper:]), path, member) for parts, member in visible]


@lru_cache(maxsize=4)
def _open_zip(path: Path, _modified: int, _process: int) -> zipfile.ZipFile:
    # Reading the index again for each member would make a large zip quadratic. Threads may share
    # the handle; a forked process may not, and a rewritten zip needs a new one.
    return zipfile.ZipFile(path)


def _check_length(length: int, limit: int) -> None:
    if length > limit:
        raise InputError(f"{length:,} bytes is over the limit of {limit:,}")
