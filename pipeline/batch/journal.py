"""The record, kept in the output folder, of which input owns which name and which frames are finished."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from textond.pipeline.batch.work import Frame, Source
from textond.pipeline.errors import InputError

FILE_NAME = ".textond-journal"
# Paths are stored as bytes, since a file name need not be valid text.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;  -- held until the run ends, which keeps a second run out
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS sources (
    path BLOB PRIMARY KEY, name BLOB, shown BLOB, is_video INTEGER, recipe TEXT, length INTEGER
);
CREATE TABLE IF NOT EXISTS frames (
    path BLOB, number INTEGER, seconds REAL, file_bytes INTEGER, novelty REAL, shares BLOB, recipe TEXT,
    PRIMARY KEY (path, number)
);
COMMIT;
"""


class Journal:
    def __init__(self, folder: Path) -> None:
        self._db = sqlite3.connect(folder / FILE_NAME, timeout=0)
        try:
            self._db.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            self._db.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"another run is writing to {folder}") from None
            raise InputError(f"{folder / FILE_NAME}: {error}; choose another output folder") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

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
                "INSERT INTO sources VALUES (?, ?, ?, ?, ?, NULL) ON CONFLICT (path) DO UPDATE SET"
                " length = iif(recipe = excluded.recipe, length, NULL),"
                " shown = excluded.shown, recipe = excluded.recipe",
                (
                    (bytes(s.path), os.fsencode(s.name), os.fsencode(s.shown), s.is_video, s.recipe)
                    for s in sources
                ),
            )
            # Their files are about to be replaced, and must not pass for finished if the recipe changes back.
            self._db.execute(
                "UPDATE frames SET recipe = ''"
                " WHERE recipe != (SELECT recipe FROM sources WHERE path = frames.path)"
            )

    def length(self, source: Source) -> int | None:
        """One more than the number of a video's last labelled frame, once a run has reached its end."""
        (length,) = self._db.execute(
            "SELECT length FROM sources WHERE path = ?", [bytes(source.path)]
        ).fetchone()
        return None if length is None else int(length)

    def finish_video(self, source: Source) -> list[int]:
        """Note that the video was read to its end. Returns the frames left over from other settings."""
        key = bytes(source.path), source.recipe
        with self._db:
            self._db.execute(
                "UPDATE sources SET length ="
                " (SELECT max(number) + 1 FROM frames WHERE path = ?1 AND recipe = ?2) WHERE path = ?1",
                key,
            )
            stale = self._db.execute(
                "DELETE FROM frames WHERE path = ? AND recipe != ? RETURNING number", key
            )
            return [number for (number,) in stale]

    def frames(self, source: Source) -> Iterator[Frame]:
        """The frames that were made by the source's present recipe, in order."""
        rows = self._db.execute(
            "SELECT number, seconds, file_bytes, novelty, shares FROM frames"
            " WHERE path = ? AND recipe = ? ORDER BY number",
            (bytes(source.path), source.recipe),
        )
        return (Frame(*row) for row in rows)

    def record(self, finished: Iterable[tuple[Source, Frame]]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT OR REPLACE INTO frames VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    (bytes(s.path), f.number, f.seconds, f.file_bytes, f.novelty, f.shares, s.recipe)
                    for s, f in finished
                ),
            )
