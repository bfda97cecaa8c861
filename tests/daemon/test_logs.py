import logging
import os
import subprocess
import sys

from textond.daemon.cameras.state import Camera
from textond.daemon.config.schema import CameraConfig
from textond.daemon.config.settings import Plan
from textond.daemon.logs import RateLimit


def test_a_flood_is_cut_short_counted_and_hides_no_other_kind():
    now = 0
    limit = RateLimit(burst=2, period=60, clock=lambda: now)

    def record(text):
        return logging.makeLogRecord({"msg": text})

    assert [limit.filter(record("bad frame")) for _ in range(5)] == [True, True, False, False, False]
    assert limit.filter(record("worker died"))
    now = 61
    assert limit.filter(later := record("bad frame"))
    assert "3 more" in later.getMessage()


def test_the_journal_gets_one_line_with_its_priority(tmp_path):
    program = "from textond.daemon.logs import *; start_logging(); log.warning('%s', 'a\\n<0>b')"
    with (tmp_path / "journal").open("w") as journal:
        status = os.fstat(journal.fileno())
        env = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        subprocess.run([sys.executable, "-c", program], stderr=journal, env=env, check=True)
    assert (tmp_path / "journal").read_text() == "<4>a\\n<0>b\n"


def test_each_camera_has_a_budget_of_its_own_and_old_ones_are_forgotten(caplog):
    now = 0
    caplog.set_level(logging.INFO, "textond")
    caplog.handler.addFilter(limit := RateLimit(clock=lambda: now))
    plan = Plan(CameraConfig(), None)
    try:
        for number in range(30):
            camera = Camera(f"camera {number}", plan, 0)
            camera.status = "ok"
            camera.tend(100)
    finally:
        caplog.handler.removeFilter(limit)
    assert caplog.text.count("is silent") == 30
    now = 61
    limit.filter(logging.makeLogRecord({"msg": "later"}))
    assert len(limit._windows) == 1
