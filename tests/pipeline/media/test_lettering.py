import shutil
import subprocess

import numpy as np
import pytest

from textond.pipeline.media.lettering import LINE_HEIGHT, write

HAS_CHINESE = shutil.which("fc-list") and subprocess.check_output(["fc-list", ":lang=zh"])


def written(text, width=60):
    line = np.zeros((LINE_HEIGHT, width, 3), np.uint8)
    write(line, text, 2, 0, 255)
    return line


@pytest.mark.skipif(not HAS_CHINESE, reason="needs a Chinese font")
def test_chinese_characters_get_their_own_shapes():
    assert len({written(text).tobytes() for text in ("雪", "路", "?", "")}) == 4


@pytest.mark.parametrize("text", ["caf\udce9", "two\nlines é", "\0é", "é" * 9999, "snow ❄️", "a:b=é,-c"])
def test_any_text_is_drawn_and_cut_to_fit(text):
    assert written(text, 30).any()


def test_without_fontconfig(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert written("1 снег").any()
