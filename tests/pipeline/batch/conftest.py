"""`textond segment` in a scratch folder, its inputs, and readers of its results."""

import csv
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from textond.daemon.cli.main import main
from textond.pipeline import Segmenter
from textond.pipeline.batch.runner import Runner


@pytest.fixture
def segment(tiny_model, tmp_path, monkeypatch):
    """With one worker, it labels in the test's process, which saves a second for each run."""
    monkeypatch.chdir(tmp_path)
    run = Runner.run
    monkeypatch.setattr(
        Runner, "run", lambda self, *rest: run(replace(self, isolated=self.workers > 1), *rest)
    )

    def segment(*arguments, model=tiny_model, status=0):
        options = ["--model", model, "-o", "out", "--workers", "1"]
        result = CliRunner().invoke(
            main, ["segment", *map(str, [*options, *arguments])], catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.output

    return segment


@pytest.fixture
def pictures(scene, tmp_path):
    def pictures(*names):
        for seed, name in enumerate(names):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(tmp_path / name, scene(seed, 96, 128)[0])

    return pictures


@pytest.fixture
def clip(scene, tmp_path):
    def clip(name, frames, pan=1):
        panorama = scene(0, 96, 128 + pan * frames)[0]
        writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*"mp4v"), 10, (128, 96))
        for number in range(frames):
            writer.write(panorama[:, pan * number : pan * number + 128])
        writer.release()

    return clip


def coverage(folder="out"):
    with Path(folder, "coverage.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".textond-journal")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def assert_each_row_has_its_own_labels(model):
    segmenter = Segmenter.load(model)
    for row in coverage():
        expected = segmenter.segment(cv2.imread(row["file"])).labels
        np.testing.assert_array_equal(Image.open(Path("out", row["labels"])), expected)


@pytest.fixture(name="coverage")
def coverage_fixture():
    return coverage


@pytest.fixture(name="contents")
def contents_fixture():
    return contents


@pytest.fixture(name="assert_each_row_has_its_own_labels")
def assert_each_row_has_its_own_labels_fixture():
    return assert_each_row_has_its_own_labels
