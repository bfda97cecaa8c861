"""An output folder that textond 0.1.0 wrote, with `--every 2 --overlay` and the stored model."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

STORED = Path(__file__).parent / "stored/unversioned"
MODEL = Path(__file__).parents[1] / "model/stored/format-1.model"


@pytest.fixture
def run_again(segment, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    with closing(sqlite3.connect("out/.textond-journal")) as db, db:
        db.executescript(Path("journal.sql").read_text())
        for path in Path("in").iterdir():
            os.utime(path, (1_700_000_000,) * 2)
            for table in ("sources", "frames"):
                db.execute(
                    f"UPDATE {table} SET path = ? WHERE path = ?", (bytes(path.resolve()), bytes(path))
                )
    options = ["in", "--every", 2, "--overlay", "--config", "textond.toml"]
    return lambda model=MODEL, more=(): segment(*options, *more, model=model)


def test_it_opens_whole(contents, coverage, run_again):
    files, rows = contents("out"), coverage()
    assert "5 already done" in run_again()
    assert contents("out") | {"coverage.csv": b""} == files | {"coverage.csv": b""}
    assert [list(row.items())[:-3] for row in coverage()] == [list(row.items()) for row in rows]
    assert [coverage()[0][key] for key in ("time", "margin", "reason")] == ["2024-05-01", "", ""]
    run_again(more=["--plot"])
    assert Image.open("out/coverage.png").width > 1000


def test_only_its_unchanged_files_are_replaced(contents, run_again, tiny_model):
    table = Path("out/coverage.csv")
    table.write_bytes(table.read_bytes().replace(b'"in/b.jpg",0', b'"in/b.jpg",1'))
    Image.new("P", (64, 48)).save("out/b.png")
    before = contents("out")
    run_again(tiny_model)
    changed = {name for name, data in before.items() if contents("out")[name] != data}
    assert changed == {"2024-05-01.png", "clip/000000.png", "clip/000002.png", "clip/000004.png"}
    assert {"b (2).png", "coverage (2).csv"} < contents("out").keys()
