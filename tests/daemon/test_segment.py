"""`textond segment`, on this host and on a Dask cluster."""

import csv
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from PIL import Image

from textond.daemon.cli.main import main
from textond.pipeline import Segmenter
from textond.pipeline.batch.coverage_table import as_text
from textond.pipeline.batch.journal import Journal
from textond.pipeline.batch.runner import Crashed, Runner
from textond.pipeline.media.video import Video
from textond.pipeline.model import model_file

BIN = Path(sys.executable).parent


@pytest.fixture
def segment(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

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
    def clip(name, frames):
        panorama = scene(0, 96, 128 + frames)[0]
        writer = cv2.VideoWriter(str(tmp_path / name), cv2.VideoWriter.fourcc(*"mp4v"), 10, (128, 96))
        for left in range(frames):
            writer.write(panorama[:, left : left + 128])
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


def test_pictures_and_folders(segment, pictures, tiny_model):
    pictures("a.jpg", "in/b.PNG", "in/day 2/b.png")
    segment("a.jpg", "in", "in/b.PNG", "--overlay")
    assert [row["labels"] for row in coverage()] == ["a.png", "b.png", "day 2/b.png"]
    assert_each_row_has_its_own_labels(tiny_model)
    assert Image.open("out/a.png").mode == "P"
    assert Image.open("out/a.overlay.jpg").height > 96


def test_a_video_on_two_cores(segment, clip, tiny_model):
    clip("clip.mp4", 140)
    segment("clip.mp4", "--workers", 2)
    segmenter = Segmenter.load(tiny_model)
    with Video(Path("clip.mp4")) as video:
        for number, bgr in enumerate(video):
            np.testing.assert_array_equal(
                Image.open(f"out/clip/{number:06d}.png"), segmenter.segment(bgr).labels
            )
    assert [(row["frame"], row["seconds"]) for row in coverage()] == [
        (str(n), str(n / 10)) for n in range(140)
    ]
    assert "Labelled 0 frames" in segment("clip.mp4")
    segment("clip.mp4", "--every", 50, "--reuse")
    assert sorted(contents("out/clip")) == ["000000.png", "000050.png", "000100.png"]


def test_a_second_run_does_only_what_changed(segment, pictures, tiny_model):
    pictures(*(f"in/{name}.png" for name in "abcd"))
    segment("in")
    first = contents("out")
    assert "Labelled 0 frames" in segment("in")
    Path("out/a.png").unlink()
    Path("out/b.png").write_bytes(b"")
    assert "Labelled 2 frames" in segment("in")
    assert contents("out") == first
    shutil.copy("in/a.png", "in/d.png")
    assert "Labelled 1 frame in" in segment("in")
    assert "Labelled 4 frames" in segment("in", "--overlay")

    Path("other.model").write_bytes(model_file.encode(Segmenter.load(tiny_model).without("stumps").model))
    assert "Labelled 4 frames" in segment("in", model="other.model")
    assert_each_row_has_its_own_labels("other.model")
    assert contents("out").keys() == first.keys()  # the old model's overlays are gone


def test_unreadable_files_are_reported_and_the_rest_is_done(segment, pictures):
    pictures("in/a.jpg", "in/z.jpg")
    Path("in/cut.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:2000])
    Path("in/empty.mp4").touch()
    output = segment("in", "missing.png", status=1)
    assert all(name in output for name in ("cut.jpg", "empty.mp4", "missing.png"))
    assert sorted(contents("out")) == ["a.png", "coverage.csv", "z.png"]


def test_no_two_inputs_share_an_output(segment, pictures, tiny_model):
    names = ["one/a.jpg", "one/a.png", "one/a.jpg.png", "one/B.png", "one/b.png", "one/c.png", "two/c.png"]
    pictures(*names, "three/d.png", "four/d.png")
    segment("one", "two", "three")
    segment("four")  # nor does a later run take an earlier one's
    assert len({row["labels"].lower() for row in coverage()}) == 9
    assert_each_row_has_its_own_labels(tiny_model)


def test_inputs_and_other_peoples_files_are_not_overwritten(segment, pictures):
    pictures("out/a.png", "b.jpg", "out/b.png")
    before = contents("out")
    for _ in range(2):
        segment("out/a.png", "b.jpg")
    assert contents("out").items() > before.items()
    assert [row["labels"] for row in coverage()] == ["a.png.png", "b.jpg.png"]
    assert "also the output folder" in segment("out", status=1)


def test_awkward_file_names(segment, pictures):
    pictures("a.jpg")
    Path("in").mkdir()
    for name in ("long" * 62 + ".jpg", os.fsdecode(b"caf\xe9.jpg"), 'a;b,"c"\n.jpg'):
        shutil.copy("a.jpg", Path("in", name))
    os.mkfifo("in/pipe.jpg")
    segment("in", "--overlay")
    assert len(coverage()) == len(list(Path("out").glob("*.png"))) == 3


def test_results_inside_the_input_folder_are_not_inputs(segment, pictures):
    pictures("a.jpg")
    segment(".")
    assert "Labelled 0 frames" in segment(".")


def test_one_run_at_a_time(segment, pictures):
    pictures("a.jpg")
    segment("a.jpg")
    with Journal(Path("out")):
        assert "another run" in segment("a.jpg", status=1)


def test_coverage_of_zones(segment, pictures):
    pictures("=cmd.png")
    Path("textond.toml").write_text('[cameras.yard.zones]\n"+left" = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]\n')
    segment("=cmd.png", "--config", "textond.toml")
    labels = np.asarray(Image.open("out/=cmd.png"))
    whole, left = coverage()
    assert (left["file"], left["zone"], whole["zone"]) == ("'=cmd.png", "'+left", "")
    assert float(whole["grass"]) == pytest.approx((labels == 1).mean(), abs=1e-6)
    assert float(left["grass"]) == pytest.approx((labels[:, :64] == 1).mean(), abs=1e-6)
    assert "yard" in segment("=cmd.png", "--config", "textond.toml", "--camera", "yrad", status=1)


def test_an_unfamiliar_frame_has_its_zones_unknown(segment, pictures):
    pictures("night.png")
    cv2.imwrite("night.png", cv2.imread("night.png") // 12)
    config = "[cameras.yard.zones]\nleft = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]\n"
    Path("textond.toml").write_text(config)
    assert "zones unknown: 1 frame." in segment("night.png", "--config", "textond.toml")
    left = coverage()[1]
    assert (left["sky"], left["grass"], left["brick"], float(left["unknown"])) == ("", "", "", 1)
    Path("textond.toml").write_text(config + "[live]\nmax_novelty = inf")
    segment("night.png", "--config", "textond.toml")
    assert float(coverage()[1]["unknown"]) == 0


def test_names_stay_text_in_a_spreadsheet():
    for name in ["=1+1", " @x", "-a", "007", "1e5", "3/4", "Mar 1", "TRUE", "'a"]:
        assert as_text(name) == "'" + name
    for name in ["sky", "007.jpg", "2024-01-02.png", "bay 1", "may"]:
        assert as_text(name) == name


def test_a_task_that_kills_its_worker_does_not_stop_the_others(tiny_model, tmp_path, monkeypatch):
    (tmp_path / "deadly.py").write_text(
        "import os\ndef work(_, n):\n    return os._exit(1) if n == 0 else n * n\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    from deadly import work

    results = list(Runner.for_file(tiny_model, workers=2).run(work, range(6)))
    assert sorted(results, key=lambda result: result[0]) == [
        (0, Crashed()),
        *((n, n * n) for n in range(1, 6)),
    ]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_killed_run_leaves_no_workers_and_resumes(segment, clip, tiny_model):
    clip("clip.mp4", 700)
    command = [BIN / "textond", "segment", "--model", tiny_model, "clip.mp4", "-o", "out", "--workers", "2"]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as run:
        wait_until(
            Path("out/clip/000270.png").exists
        )  # handed out only after an earlier stretch was recorded
        workers = run.children()
        run.kill()
    wait_until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))
    assert "Labelled 700 frames" not in segment("clip.mp4")
    assert sorted(contents("out/clip")) == [f"{n:06d}.png" for n in range(700)]


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler's address, and its two worker processes."""
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path / "dask")}
            process = subprocess.Popen(
                [BIN / "dask", *arguments, *local], stderr=subprocess.DEVNULL, env=environment, cwd="/"
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_dask_gives_the_local_results_though_a_worker_is_killed(
    segment, pictures, clip, cluster, tiny_model, tiny_dataset
):
    address, workers = cluster
    pictures(*(f"in/{n}.jpg" for n in range(40)))
    clip("in/clip.mp4", 320)
    segment("in")

    command = [BIN / "textond", "segment", "--model", tiny_model, "in", "-o", "far", "--scheduler", address]
    with subprocess.Popen(command) as run:
        victim = psutil.Process(workers[0].pid)
        wait_until(lambda: any(file.path.endswith(".mp4") for file in victim.open_files()))
        victim.kill()
        assert not Path("far/coverage.csv").exists()
        assert run.wait(120) == 0
    assert contents("far") == contents("out")

    evaluate = [BIN / "trainer", "evaluate", tiny_model, tiny_dataset, "--json"]
    here, there = (subprocess.check_output(evaluate + more) for more in ([], ["--scheduler", address]))
    assert json.loads(here) == json.loads(there)


def test_the_examples_in_the_docs(pictures, clip, cluster, tiny_model, tiny_dataset, tmp_path):
    page = (Path(__file__).parents[2] / "docs/archives.md").read_text().replace("tcp://head:8786", cluster[0])
    pictures("archive/day1/a.jpg")
    clip("archive/clip.mp4", 12)
    (tmp_path / "yard.model").symlink_to(tiny_model)
    (tmp_path / "labelled").symlink_to(tiny_dataset)
    (tmp_path / "textond.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        subprocess.run([BIN / program, *arguments], cwd=tmp_path, check=True)
    assert {"day1/a.png", "clip/000001.png", "coverage.csv"} < contents(tmp_path / "labels").keys()
