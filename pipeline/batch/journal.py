"""The record, kept in the output folder, of the inputs' names, the finished frames and the files written."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Self

from textond.pipeline.batch.records import FrameRecord, Source
from textond.pipeline.errors import InputError

JOURNAL_FILE = ".textond-journal"
_VERSION = 1  # SQLite's user_version
_LOCK = """
PRAGMA locking_mode = EXCLUSIVE;  -- held until the run ends, which keeps a second run out
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
COMMIT;
"""
# Paths are stored as bytes, since a file name need not be valid text.
_TABLES = (
    """CREATE TABLE sources (
        path BLOB PRIMARY KEY, name BLOB, shown BLOB, is_video INTEGER, recipe TEXT, length INTEGER,
        captured TEXT)""",
    """CREATE TABLE frames (
        path BLOB, recipe TEXT, number INTEGER, seconds REAL, novelty REAL, shares BLOB, labels BLOB,
        digest BLOB, overlay BLOB, margins BLOB, reason TEXT, PRIMARY KEY (path, number))""",
    # A file's role is the name that it should have. Each version of it that we wrote has a row.
    "CREATE TABLE files (role BLOB, name BLOB, digest BLOB, PRIMARY KEY (role, name, digest)) WITHOUT ROWID",
)


class Journal:
    """An output folder's journal, locked against other runs while it is open."""

    def __init__(self, folder: Path) -> None:
        self._db = sqlite3.connect(folder / JOURNAL_FILE, timeout=0)
        try:
            self._db.executescript(_LOCK)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version < _VERSION:
                self._create(folder)
        except sqlite3.DatabaseError as error:
            self._db.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"another run is writing to {folder}") from None
            raise InputError(f"{folder / JOURNAL_FILE}: {error}; choose another output folder") from None
        if version > _VERSION:
            self._db.close()
            raise InputError(f"{folder} was written by a newer textond; upgrade, or choose another folder")

    def _create(self, folder: Path) -> None:
        from textond.pipeline.batch.migration import migrate_unversioned

        with self._db:  # one transaction, so that an interrupted migration leaves the old journal
            self._db.execute("BEGIN")
            old = [
                name for (name,) in self._db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            ]
            for table in old:
                self._db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
            for statement in _TABLES:
                self._db.execute(statement)
            if old:
                migrate_unversioned(self._db, self, folder)
            self._db.execute(f"PRAGMA user_version = {_VERSION}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def transaction(self) -> AbstractContextManager[object]:
        """Commits the calls to `record`, `note_written` and `note_capture_time` that it encloses."""
        return self._db

    def sources(self) -> list[Source]:
        """Every input of this and earlier runs."""
        rows = self._db.execute("SELECT path, shown, name, is_video, recipe FROM sources")
        return [
            Source(Path(os.fsdecode(path)), os.fsdecode(shown), os.fsdecode(name), bool(is_video), recipe)
            for path, shown, name, is_video, recipe in rows
        ]

    def claim(self, sources: Iterable[Source]) -> None:
        """Record the names before any file is written, so that a crash leaves none without an owner."""
        with self._db:
            self._db.executemany(
                "INSERT INTO sources VALUES (?, ?, ?, ?, ?, NULL, NULL) ON CONFLICT (path) DO UPDATE SET"
                " length = iif(recipe = excluded.recipe, length, NULL),"
                " captured = iif(recipe = excluded.recipe, captured, NULL),"
                " shown = excluded.shown, recipe = excluded.recipe, is_video = excluded.is_video",
                (
                    (bytes(s.path), os.fsencode(s.name), os.fsencode(s.shown), s.is_video, s.recipe)
                    for s in sources
                ),
            )
        self._db.execute("PRAGMA wal_checkpoint")  # `claimed_names` does not read the log

    def length(self, source: Source) -> int | None:
        """A video's count of frames, if a run has found it whole."""
        row = self._db.execute("SELECT length FROM sources WHERE path = ?", [bytes(source.path)]).fetchone()
        return None if row[0] is None else int(row[0])

    def note_length(self, source: Source, length: int) -> None:
        """Record a video's count of frames, so that a later run need not open it."""
        with self._db:
            self._db.execute("UPDATE sources SET length = ? WHERE path = ?", (length, bytes(source.path)))

    def capture_time(self, source: Source) -> str | None:
        """A picture's capture time: empty if it has none, None if no run has looked."""
        row = self._db.execute("SELECT captured FROM sources WHERE path = ?", [bytes(source.path)]).fetchone()
        return None if row[0] is None else str(row[0])

    def note_capture_time(self, source: Source, time: str) -> None:
        """Record a picture's capture time, which then outlasts the picture."""
        self._db.execute("UPDATE sources SET captured = ? WHERE path = ?", (time, bytes(source.path)))

    def frames(self, source: Source) -> Iterator[FrameRecord]:
        """The frames that were made by the source's present recipe, in order."""
        rows = self._db.execute(
            "SELECT number, seconds, novelty, shares, labels, digest, overlay, margins, reason FROM frames"
            " WHERE path = ? AND recipe = ? ORDER BY number",
            (bytes(source.path), source.recipe),
        )
        for number, seconds, novelty, shares, labels, digest, overlay, margins, reason in rows:
            files = os.fsdecode(labels), digest, overlay and os.fsdecode(overlay)
            yield FrameRecord(number, seconds, novelty, shares, *files, margins, reason)

    def count_outdated(self, source: Source) -> int:
        """How many of a source's frames were made by another recipe."""
        query = "SELECT count(*) FROM frames WHERE path = ? AND recipe != ?"
        return int(self._db.execute(query, (bytes(source.path), source.recipe)).fetchone()[0])

    def record(self, finished: Iterable[tuple[Source, FrameRecord]]) -> None:
        """Record frames as made by their source's recipe."""
        for source, frame in finished:
            measured = frame.number, frame.seconds, frame.novelty, frame.shares
            files = os.fsencode(frame.labels), frame.digest, frame.overlay and os.fsencode(frame.overlay)
            self._db.execute(
                "INSERT OR REPLACE INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (bytes(source.path), source.recipe, *measured, *files, frame.margins, frame.reason),
            )

    def written(self, role: str) -> dict[str, set[bytes]]:
        """The names under which we wrote the file of that role, each with the digests that it has had."""
        found: dict[str, set[bytes]] = {}
        rows = self._db.execute("SELECT name, digest FROM files WHERE role = ?", [os.fsencode(role)])
        for name, digest in rows:
            found.setdefault(os.fsdecode(name), set()).add(digest)
        return found

    def note_written(self, role: str, name: str, digest: bytes) -> None:
        """Record a file that is about to get its name."""
        row = os.fsencode(role), os.fsencode(name), digest
        self._db.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", row)


def claimed_names(folder: Path) -> set[tuple[str, bool]]:
    """The output names in any folder's journal, and which are videos'. Takes no lock and changes nothing."""
    address = (folder / JOURNAL_FILE).as_uri() + "?immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as db:
        rows = db.execute("SELECT name, is_video FROM sources")
        return {(os.fsdecode(name), bool(is_video)) for name, is_video in rows}
    return set()
