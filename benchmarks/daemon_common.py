"""What the daemon's benchmarks share: frames, and readings of a running daemon."""

import re
import time
import urllib.request
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from textond.daemon.cli.demo_scene import photograph

cv2.setNumThreads(1)


def scrape(daemon):
    """A function that sums the series of one scrape which have a name and some labels."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(daemon.address("http") + "metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    samples = [sample for family in families for sample in family.samples]
    return lambda name, **labels: sum(
        each.value
        for each in samples
        if each.name == f"textond_{name}" and labels.items() <= each.labels.items()
    )


def panning(width, height, count=30):
    """Frames of a camera that moves over the demo's photograph."""
    picture, swing = photograph(), (1 - np.cos(np.outer(range(count), [0.175, 0.225]))) / 2
    corners = np.round(swing * np.subtract(picture.shape[:2], (360, 480))).astype(int)
    return [cv2.resize(picture[top : top + 360, left : left + 480], (width, height)) for top, left in corners]


def cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)  # Linux's id for the CPU clock of a process


def megabytes(pid, *fields):
    """The sum of some of the kernel's counts of a process's memory, such as "Rss"."""
    counts = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return sum(int(re.search(rf"\n{field}: +(\d+)", counts)[1]) for field in fields) * 1024 / 1e6


def shared_megabytes(pids):
    """Memory with each page counted once. PSS would leave part of each library to unrelated processes."""
    files = Counter()  # by mapping: the most that any of the processes has of it
    mapping = r"(?m)^\S+ \S+ (\S+) \S+ \d+ +(/(?!memfd).*)\n(?s:.*?)^Rss: +(\d+)(?s:.*?)^Anonymous: +(\d+)"
    for pid in pids:
        found = re.findall(mapping, Path(f"/proc/{pid}/smaps").read_text())
        files |= Counter({(path, offset): int(rss) - int(own) for offset, path, rss, own in found})
    return sum(megabytes(pid, "Pss_Anon", "Pss_Shmem") for pid in pids) + files.total() * 1024 / 1e6


def workers(daemon):
    """The process ids of a daemon's workers."""
    pid = daemon.process.pid
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
