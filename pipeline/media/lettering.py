"""Text on pictures, in any script that the host has a font for."""

import subprocess
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from textond.pipeline.arrays import U8

LINE_HEIGHT = 22
_BASELINE = 16
_LONGEST = 200  # characters; more fit on no picture
_OPENCV_FONT = (cv2.FONT_HERSHEY_SIMPLEX, 0.45)


def write(bgr: U8, text: str, left: int, top: int, grey: int) -> None:
    """Draw one line, LINE_HEIGHT high, in a level of grey. What does not fit is cut off."""
    ink = _ink(text)
    area = bgr[top : top + LINE_HEIGHT, left : left + ink.shape[1]]
    area[:] = area + ink[: area.shape[0], : area.shape[1], None] / 255 * (float(grey) - area)


def text_width(text: str) -> int:
    """In pixels, as `write` draws it."""
    return int(_ink(text).shape[1])


@lru_cache(maxsize=512)
def font_for(text: str) -> tuple[str, int] | None:
    """The file and index of the host's best font for a text. None for ASCII, or without fontconfig."""
    if text.isascii():
        return None
    characters = " ".join(f"{ord(each):x}" for each in sorted(set(text)) if each.isprintable())
    command = ["fc-match", "--format=%{index} %{file}", f"sans-serif:outline=true:charset={characters}"]
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        index, file = subprocess.check_output(command, text=True, timeout=10).split(" ", 1)
        ImageFont.truetype(file, 14, int(index))  # a font of emoji may have only one size
        return file, int(index)
    return None


@lru_cache(maxsize=512)
def _ink(text: str) -> U8:
    """The text's opacity."""
    text = " ".join(
        text[:_LONGEST].encode(errors="replace").decode().split()
    )  # OpenCV crashes on a surrogate
    if found := font_for(text):
        font = ImageFont.truetype(found[0], 14, found[1])
        line = Image.new("L", (int(font.getlength(text)) + 2, LINE_HEIGHT))
        ImageDraw.Draw(line).text((0, _BASELINE), text, 255, font, anchor="ls")
        return np.asarray(line)
    blank = np.zeros((LINE_HEIGHT, cv2.getTextSize(text, *_OPENCV_FONT, 1)[0][0] + 2), np.uint8)
    return np.asarray(cv2.putText(blank, text, (0, _BASELINE), *_OPENCV_FONT, 255, 1, cv2.LINE_AA), np.uint8)
