import re
import subprocess
import sys

import cv2


def test_the_demo_trains_streams_and_draws(tmp_path, segmenter):
    command = [sys.executable, "-m", "textond.daemon.cli.main", "demo", "--seconds", "0.5"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"Live page: http://127.0.0.1:\d+/.*median [\d.]+ ms", done.stdout, re.DOTALL)
    assert "Not measured" in done.stdout and "accuracy 100" not in done.stdout
    noon, *_, night = re.findall(r"^ +\d+% +(\d+)% +(\d+)% .* ±\d+  (\w+)", done.stdout, re.MULTILINE)
    sky, pavilion, status = noon
    assert 28 < int(sky) < 42 and 20 < int(pavilion) < 32
    assert (status, night[2]) == ("ok", "unfamiliar")
    assert cv2.imread(str(tmp_path / "demo-output/overlay.png")).shape[1] == 640


def test_help_loads_no_heavy_library():
    program = "import sys, textond.daemon.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "click" in loaded
    assert not {"numpy", "numba", "cv2", "zmq", "pydantic"} & set(loaded)
