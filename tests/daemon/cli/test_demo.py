import re
import subprocess
import sys

import cv2


def test_the_demo_trains_streams_and_draws(tmp_path, segmenter):
    command = [sys.executable, "-m", "textond.daemon.cli.main", "demo", "--seconds", "0.5"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"Live page: http://127.0.0.1:\d+/.*a second.*median [\d.]+ ms", done.stdout, re.DOTALL)
    shares = {name: int(share) for name, share in re.findall(r"(\w+) (\d+)%", done.stdout)}
    assert 30 < shares["pavilion"] < 50
    assert 30 < shares["sky"] < 55
    assert cv2.imread(str(tmp_path / "demo-output/overlay.png")).shape[1] == 480


def test_help_loads_no_heavy_library():
    program = "import sys, textond.daemon.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "click" in loaded
    assert not {"numpy", "numba", "cv2", "zmq", "pydantic"} & set(loaded)
