"""Real processes against a real cache folder, with a small package that stands in for ours."""

import os
import subprocess
import sys

import pytest

CALLEE = "from textond.pipeline.jit.kernel_cache import kernel\n@kernel\ndef inner():\n    return {}\n"
CALLER = """from textond.pipeline.jit.kernel_cache import kernel
from textond_example.callee import (
    inner,
)
@kernel
def outer():
    return inner() + 1
"""
PROGRAM = "from textond_example.caller import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def run(tmp_path):
    package = tmp_path / "textond_example"
    package.mkdir()
    (package / "callee.py").write_text(CALLEE.format(1))
    (package / "caller.py").write_text(CALLER)

    def run(**environment):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | environment
        command = [sys.executable, "-B", "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_a_changed_callee_or_a_truncated_cache_is_compiled_again(run, tmp_path):
    assert [run(), run()] == [["2", "0"], ["2", "1"]]
    (tmp_path / "textond_example" / "callee.py").write_text(CALLEE.format(41))
    assert run() == ["42", "0"]
    for pattern in ("*.nbc", "*.nbi"):
        for file in (tmp_path / "cache").rglob(pattern):
            file.write_bytes(file.read_bytes()[:30])
        assert run() == ["42", "0"]
    assert run() == ["42", "1"]


def test_kernels_run_where_no_folder_is_writable(run, tmp_path):
    (tmp_path / "textond_example" / "__pycache__").touch()  # a file in the folder's place stops even root
    nowhere = f"{os.devnull}/cache"
    assert run(NUMBA_CACHE_DIR=nowhere, XDG_CACHE_HOME=nowhere, HOME=nowhere) == ["2", "0"]
