"""The README and the pages on models, against the real thing."""

import dataclasses
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from textond.trainer.learning.options import PRESETS, Options

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_examples_run(tiny_model, scene, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(tiny_model, "yard.model")
    picture, truth = scene(1)
    cv2.imwrite("yard.png", picture)
    video = cv2.VideoWriter("yard.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120))
    for _ in range(3):
        video.write(picture)
    video.release()
    for example in blocks("python", "docs/python.md"):
        exec(example, {})
    lines = capsys.readouterr().out.splitlines()
    assert int(re.fullmatch(r"sky: (\d+)%", lines[0])[1]) == pytest.approx(100 * (truth == 0).mean(), abs=2)
    assert lines[3] == "1.0" and float(lines[-1]) < 1


def test_the_readme_trains_a_model(tiny_dataset, tmp_path):
    shutil.copytree(tiny_dataset, tmp_path / "labelled")
    (line,) = [
        line for line in "".join(blocks("sh", "README.md")).splitlines() if line.startswith("trainer export")
    ]
    program, *arguments = shlex.split(line, comments=True)
    quick = ["--set", "stumps=64", "--set", "pools=2", "--set", "pool_pictures=30"]
    subprocess.run([Path(sys.executable).with_name(program), *arguments, *quick], cwd=tmp_path, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labelled", "yard.model"]


def test_every_option_and_preset_is_documented():
    page = (ROOT / "docs/presets.md").read_text()
    names = {option.name for option in dataclasses.fields(Options)} - {
        "preset",
        "seed",
        "given",
        "backbone",
        "weights",
    }
    assert [name for name in [*names, *PRESETS] if f"`{name}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
