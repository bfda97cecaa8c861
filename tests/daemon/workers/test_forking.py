"""Workers that start together share their memory, and nothing else."""

import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest


def shared_share(pid):
    """The part of a process's written memory that another process has too."""
    sizes = dict(re.findall(r"(\w+): +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text()))
    return 1 - int(sizes["Private_Dirty"]) / int(sizes["Anonymous"])


@pytest.mark.parametrize("victim", [0, 1], ids=["the first", "a fork"])
def test_workers_share_memory_and_outlive_each_other(start, segmenter, frame, eventually, victim):
    daemon = start(workers=3)
    workers = daemon.workers()
    assert len(workers) == 3
    assert min(map(shared_share, workers)) > 0.5
    os.kill(workers[victim], signal.SIGKILL)
    eventually(lambda: daemon.metric("worker_restarts_total", reason="died") == 1)
    eventually(lambda: not Path(f"/proc/{workers[victim]}").exists())  # not even as a zombie
    client, expected = daemon.client(), segmenter.segment(frame).labels
    assert all(np.array_equal(client.segment(frame).labels, expected) for _ in range(4))
    assert set(workers) - set(daemon.workers()) == {workers[victim]}
