"""The demo's photograph, its rough labels, and a virtual camera that sees it as night falls.

The photograph is scikit-learn's china.jpg, by danielbuechele (CC BY 2.0). The regions are model-labelled.
"""

from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.media.images import palette_png, read_image

CREDIT = "Photograph: danielbuechele, CC BY 2.0, as shipped with scikit-learn"

_NOISE = 2  # grey levels
_COLOURS = {"sky": (70, 150, 255), "pavilion": (255, 70, 60), "trees": (60, 200, 60), "lake": (150, 80, 230)}
# Corners as x, y in the photograph's pixels. They stay clear of the borders, which the model must find.
_REGIONS = [
    ("sky", "0,0 639,0 639,135 600,125 565,160 555,195 335,195 338,160 328,110 225,50 220,22 190,22 185,55"
            " 88,100 88,150 75,190 45,185 10,140 0,135"),
    ("pavilion", "204,34 208,65 260,103 310,120 288,138 292,165 322,175 312,190 318,245 343,255 330,270"
                 " 337,310 360,338 325,358 295,355 290,378 240,385 205,358 165,352 148,325 82,328 85,275"
                 " 72,265 100,245 102,185 92,175 124,160 125,135 102,115 150,98 198,66"),
    ("trees", "0,300 15,305 40,345 110,345 135,337 160,365 200,370 235,398 280,398 300,426 0,426"),
    ("trees", "330,426 340,385 375,345 410,325 470,302 510,305 535,285 562,285 555,235 578,200 590,150"
              " 610,145 639,165 639,426"),
    ("trees", "0,180 25,192 45,215 60,230 25,245 20,268 0,265"),
    ("lake", "335,224 420,222 540,224 542,265 510,288 470,287 420,308 378,320 352,308 348,275 358,250"
             " 335,238"),
    ("lake", "25,283 72,283 72,316 32,316"),
]  # fmt: skip

CONFIG = """\
[cameras.demo]
zones.foreground = [[0.05, 0.7], [0.95, 0.7], [0.95, 0.95], [0.05, 0.95]]
rules.overgrown = { zone = "foreground", classes = "trees", above = 0.35, hold = 0 }
"""


def photograph() -> U8:
    """The built-in photograph, as BGR."""
    return read_image(
        Path(str(distribution("scikit-learn").locate_file("sklearn/datasets/images/china.jpg")))
    )


def in_light(picture: U8, light: float) -> U8:
    """What the camera sees in that share of the light. A sensor's noise keeps any two frames apart."""
    noise = np.empty(picture.shape, np.int16)
    cv2.randn(noise, np.zeros(3), np.full(3, float(_NOISE)))
    return np.asarray(cv2.addWeighted(picture, light, noise, 1, 0, dtype=cv2.CV_8U), np.uint8)


def write_dataset(folder: Path, picture: U8) -> None:
    """The photograph with its mask, laid out as `trainer export` reads them."""
    mask = np.full(picture.shape[:2], NO_LABEL, np.uint8)
    for name, corners in _REGIONS:
        polygon = np.array([corner.split(",") for corner in corners.split()], np.int32)
        cv2.fillPoly(mask, [polygon], [list(_COLOURS).index(name)])
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    lines = [f"{name}:{red},{green},{blue}::\n" for name, (red, green, blue) in _COLOURS.items()]
    (folder / "labelmap.txt").write_text("".join(lines))
    (folder / "images/pavilion.png").write_bytes(cv2.imencode(".png", picture)[1].data)
    (folder / "masks/pavilion.png").write_bytes(palette_png(mask, list(_COLOURS.values())))
