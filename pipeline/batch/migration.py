"""Upgrades a journal from textond 0.1.0, which had no version and kept no digests.

A label map or the coverage table counts as ours if it still agrees with what that journal recorded.
Nothing was recorded of overlays, so they count as done but are never replaced.
"""

import csv
import io
import math
import sqlite3
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from textond.pipeline.batch.coverage_table import as_text
from textond.pipeline.batch.journal import Journal
from textond.pipeline.batch.outputs import own_role
from textond.pipeline.batch.records import (
    COVERAGE_FILE,
    OVERLAY_SUFFIX,
    FrameRecord,
    Source,
    content_digest,
    file_stamp,
    recipe_digest,
)
from textond.pipeline.media.images import DECODE_ERRORS, open_image

_HALF = 16  # of a recipe
_UNKNOWN_DIGEST = b"?"  # matches no content, but lets the wreck of a file be replaced


def migrate_unversioned(db: sqlite3.Connection, journal: Journal, folder: Path) -> None:
    """Fill the new tables from `old_sources` and `old_frames`, and drop those."""
    db.execute("INSERT INTO sources SELECT path, name, shown, is_video, recipe, NULL, NULL FROM old_sources")
    for source in journal.sources():
        query = "SELECT number, seconds, file_bytes, novelty, shares, recipe FROM old_frames WHERE path = ?"
        rows = db.execute(query, [bytes(source.path)]).fetchall()
        recipe = _without_every(source, math.gcd(*(row[0] for row in rows if row[-1] == source.recipe)))
        db.execute("UPDATE sources SET recipe = ? WHERE path = ?", (recipe, bytes(source.path)))
        for number, seconds, size, novelty, shares, made_by in rows:
            labels, overlay = source.output(number), source.output(number, OVERLAY_SUFFIX)
            digest = _map_digest(folder / labels, size, shares)
            journal.note_written(labels, labels, digest)
            frame = FrameRecord(number, seconds, novelty, shares, labels, digest)
            frame = replace(frame, overlay=overlay if (folder / overlay).is_file() else None)
            journal.record([(replace(source, recipe=recipe if made_by == source.recipe else ""), frame)])
    with suppress(OSError, ValueError, LookupError, csv.Error):
        table = (folder / COVERAGE_FILE).read_bytes()
        if _table_agrees(table, journal):
            journal.note_written(own_role(COVERAGE_FILE), COVERAGE_FILE, content_digest(table))
    db.execute("DROP TABLE old_sources")
    db.execute("DROP TABLE old_frames")


def _without_every(source: Source, every: int) -> str:
    """The recipe in today's form. `--every` used to be part of it even without `--reuse`."""
    with suppress(OSError):
        status = source.path.stat()
        if source.recipe[_HALF:] == recipe_digest(status.st_size, status.st_mtime_ns, every, False):
            return source.recipe[:_HALF] + file_stamp(source.path, True, every, False)
    return source.recipe


def _map_digest(path: Path, size: int, shares: bytes) -> bytes:
    """The label map's digest, if it has the recorded size and the recorded share of each class."""
    with suppress(*DECODE_ERRORS):
        if path.stat().st_size == size:
            data = path.read_bytes()
            labels = np.asarray(open_image(data))
            counts = np.trim_zeros(np.bincount(labels.ravel(), minlength=256)[:255], "b")
            recorded = np.frombuffer(shares, np.float32)[: len(counts)]
            if np.allclose(counts / labels.size, recorded, rtol=2e-7, atol=0):
                return content_digest(data)
    return _UNKNOWN_DIGEST


def _table_agrees(table: bytes, journal: Journal) -> bool:
    """Whether the table has a row for all of one model's frames, with the journal's figures and no more."""
    text = io.StringIO(table.decode("utf-8-sig"), newline="")
    header, *rows = csv.reader(text, quoting=csv.QUOTE_NONNUMERIC)
    if header[:4] + header[-3:] != ["file", "frame", "seconds", "zone", "unknown", "novelty", "labels"]:
        return False

    def as_cell(name: str) -> str:
        return as_text(name).encode(errors="backslashreplace").decode()

    frames = {as_cell(f.labels): (source, f) for source in journal.sources() for f in journal.frames(source)}
    models = set()
    for labels, group in groupby(rows, key=lambda row: row[-1]):
        source, frame = frames.pop(labels)
        models.add(source.recipe[:_HALF])
        classes = len(header) - 7
        for row, shares in zip(group, frame.share_rows(classes).astype(float).round(6).tolist(), strict=True):
            if [*row[:2], row[-2]] != [as_cell(source.shown), frame.number, round(frame.novelty, 2)]:
                return False
            if list(row[4:-2]) not in (shares, [*[""] * classes, 1.0]):
                return False
    return not any(source.recipe[:_HALF] in models for source, _ in frames.values())
