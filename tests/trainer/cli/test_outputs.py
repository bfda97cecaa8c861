"""What `trainer` may replace."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from textond.pipeline.errors import InputError
from textond.trainer.cli import main
from textond.trainer.cli.outputs import Output

PIXELS = np.arange(48, dtype=np.uint8).reshape(6, 8)


@pytest.mark.parametrize("name", ["sheet.jpg", "sheet.png", "report.html"])
def test_only_our_unchanged_file_is_replaced(tmp_path, name):
    path = tmp_path / name
    is_report = path.suffix == ".html"
    output = Output(path, "report" if is_report else "sheet")
    data = b"<p>91%</p>" if is_report else cv2.imencode(path.suffix, PIXELS)[1].tobytes()
    path.touch()
    for _ in range(2):
        output.prepare([])
        output.save(data)
    if not is_report:
        Image.open(path).verify()
        assert np.abs(cv2.imread(path, cv2.IMREAD_GRAYSCALE).astype(int) - PIXELS).max() < 4

    edited = bytearray(path.read_bytes())
    edited[len(data) // 2] ^= 1
    for users in (data, bytes(edited), b"x"):
        path.write_bytes(users)
        with pytest.raises(InputError, match="left alone"):
            output.save(data)
        assert path.read_bytes() == users


def test_no_command_replaces_a_users_file(tiny_dataset, tiny_model, tmp_path):
    picture, mask = (next((tiny_dataset / part).iterdir()) for part in ("images", "masks"))
    page = tmp_path / "index.html"
    page.write_text("<p>mine</p>")
    for *command, victim in (
        ("inspect", tiny_dataset, "--sheet", picture),
        ("stages", tiny_model, picture, "-o", mask),
        ("evaluate", tiny_model, tiny_dataset, "--report", page),
        ("export", tiny_dataset, "-o", tiny_dataset / "classes.txt"),
    ):
        before = victim.read_bytes()
        result = CliRunner().invoke(main, [*map(str, command), str(victim)])
        assert (result.exit_code, victim.read_bytes()) == (1, before)
        assert "choose another name" in result.output


def test_a_model_replaces_a_model(tiny_model, tmp_path):
    output = Output(tmp_path / "a.model", "model")
    for _ in range(2):
        output.save(tiny_model.read_bytes())
    assert output.path.read_bytes() == tiny_model.read_bytes()
