"""Workers that die, on this host and on a Dask cluster."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from textond.pipeline.batch.runner import Crashed, Runner

BIN = Path(sys.executable).parent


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


def test_a_killed_run_leaves_no_workers_and_resumes(contents, segment, clip, tiny_model):
    clip("clip.mp4", 400)
    command = [BIN / "textond", "segment", "--model", tiny_model, "clip.mp4", "-o", "out", "--workers", "2"]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as run:
        wait_until(Path("out/clip/000063.png").exists)  # the first stretch is complete
        workers = run.children()
        run.kill()
    wait_until(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))
    assert "Labelled 400 frames" not in segment("clip.mp4")
    assert sorted(contents("out/clip")) == [f"{n:06d}.png" for n in range(400)]


def test_a_run_outlives_its_only_worker_being_killed_as_for_memory(contents, clip, tiny_model, tmp_path):
    clip("clip.mp4", 200)
    command = [BIN / "textond", "segment", "--model", tiny_model, "clip.mp4", "-o", "out", "--workers", "1"]
    with psutil.Popen(command, cwd=tmp_path) as run:
        wait_until((tmp_path / "out/clip/000063.png").exists)
        family = [run, *run.children()]
        max(family, key=lambda each: int(Path(f"/proc/{each.pid}/oom_score").read_text())).kill()
        assert run.wait(120) == 0
    assert sorted(contents(tmp_path / "out/clip")) == [f"{n:06d}.png" for n in range(200)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real scheduler's address, and its two worker processes. Only the first may be killed."""
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path_factory.mktemp("dask"))}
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
    contents, segment, pictures, clip, cluster, tiny_model, tiny_dataset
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


def test_the_examples_in_the_docs(contents, pictures, clip, cluster, tiny_model, tiny_dataset, tmp_path):
    page = (Path(__file__).parents[3] / "docs/archives.md").read_text().replace("tcp://head:8786", cluster[0])
    pictures("archive/day1/a.jpg")
    clip("archive/clip.mp4", 12)
    (tmp_path / "yard.model").symlink_to(tiny_model)
    (tmp_path / "labelled").symlink_to(tiny_dataset)
    (tmp_path / "textond.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        subprocess.run([BIN / program, *arguments], cwd=tmp_path, check=True)
    assert {"day1/a.png", "clip/000001.png", "coverage.csv"} < contents(tmp_path / "labels").keys()


def test_a_picture_that_kills_its_worker_costs_no_other_its_labels(
    coverage, segment, pictures, tmp_path, monkeypatch
):
    (tmp_path / "fragile.py").write_text(
        "import os\nfrom textond.pipeline.batch.work import label_pieces\n"
        "def work(segmenter, task):\n"
        "    if any(piece.source.name == '3' for piece in task[1]):\n        os._exit(1)\n"
        "    return label_pieces(segmenter, task)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    from fragile import work

    monkeypatch.setattr("textond.pipeline.batch.archive.label_pieces", work)
    pictures(*(f"in/{n}.jpg" for n in range(17)))
    assert "3.jpg: the worker died" in segment("in", "--workers", 2, status=1)
    assert len(coverage()) == 16
