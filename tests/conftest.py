"""The order of the tests, and what they all share: a small synthetic data set, and models trained on it."""

import fcntl
import os
import shutil
import zlib

import cv2
import numpy as np
import pytest
from network_cameras import Camera, Mjpeg, Rtsp

CLASSES = ["sky", "grass", "brick"]
QUICK = {"stumps": "192", "pools": "3", "pool_pictures": "60", "candidates": "1024"}

# Workers take files in this order, and then the rest.
FIRST = (
    # One worker compiles the kernels here, while the others run what needs none of them.
    "tests/trainer/learning/test_default_settings.py",
    "tests/client/",
    "tests/pipeline/sources/",
    "tests/pipeline/media/",
    "tests/trainer/datasets/",
    # The longest files, so that none is left to run alone at the end.
    "tests/trainer/learning/test_training.py",
    "tests/trainer/paint/",
    "tests/daemon/cli/test_demo.py",
    "tests/trainer/cli/",
    "tests/pipeline/batch/",
    "tests/trainer/learning/teacher/",
    "tests/daemon/",
)


def pytest_collection_modifyitems(items):
    def place(item):
        return next((index for index, start in enumerate(FIRST) if item.nodeid.startswith(start)), len(FIRST))

    items.sort(key=place)


def make_scene(seed=0, height=120, width=160):
    """A BGR picture of sky over grass with a brick wall somewhere, and its labels."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((height, width))
    horizon = height * (rng.uniform(0.3, 0.6) + 0.05 * np.sin(6 * x / width + rng.uniform(0, 6)))
    labels = (y > horizon).astype(np.uint8)
    top, left = int(height * rng.uniform(0.15, 0.5)), int(width * rng.uniform(0.05, 0.6))
    labels[top : top + height // 3, left : left + width // 3] = 2
    course = max(2, max(height, width) // 26)
    mortar = (y % course == 0) | ((x + y // course * course) % (2 * course) == 0)
    sky = np.array((225, 180, 130)) + 30 * (y / height)[..., None] + rng.normal(0, 1.5, (height, width, 3))
    grass = np.array((50, 140, 70)) + rng.normal(0, 18, (height, width, 1))
    brick = np.where(mortar[..., None], 175, (55, 70, 165)) + rng.normal(0, 5, (height, width, 3))
    picture = np.choose(labels[..., None], [sky, grass, brick]) * rng.uniform(0.9, 1.1)
    return np.clip(picture, 0, 255).astype(np.uint8), labels


@pytest.fixture(scope="session")
def scene():
    return make_scene


@pytest.fixture(scope="session")
def frame(scene):
    return scene(100, 96, 128)[0]


@pytest.fixture(scope="session")
def program():
    """The path of an installed program. Without it, the test is skipped."""

    def program(name):
        return (
            shutil.which(name)
            or shutil.which(name, path="/usr/sbin")
            or pytest.skip(f"{name} is not installed")
        )

    return program


@pytest.fixture(scope="module")
def browser(program):
    """Headless Chromium."""
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture(params=["http", "rtsp"])
def network_camera(request, program, scene):
    """A streaming camera, and its address."""
    ffmpeg = program("ffmpeg") if request.param == "rtsp" else None
    with Camera(Rtsp if ffmpeg else Mjpeg, scene()[0], ffmpeg) as camera:
        yield camera, f"{request.param}://{camera.address}/live?token=hunter2"


@pytest.fixture(scope="session")
def tiny_dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    for name in ("images", "masks"):
        (folder / name).mkdir()
    for seed in range(12):
        picture, labels = make_scene(100 + seed)
        cv2.imwrite(str(folder / "images" / f"scene{seed:02}.png"), picture)
        cv2.imwrite(str(folder / "masks" / f"scene{seed:02}.png"), labels)
    return folder


@pytest.fixture(scope="session")
def quick_options():
    """Makes a preset's options, cut down to train in a few seconds."""
    from textond.trainer.learning.options import choose_options

    def make(preset="default", seed=0, backbone=None, **changes):
        return choose_options(
            preset, seed, QUICK | {key: str(value) for key, value in changes.items()}, backbone
        )

    return make


@pytest.fixture(scope="session")
def tiny_data(tiny_dataset):
    from textond.trainer.datasets import load_dataset
    from textond.trainer.datasets.splits import with_validation

    return with_validation(load_dataset(tiny_dataset), 0)


@pytest.fixture(scope="session")
def trained_once(tiny_data, tmp_path_factory):
    """Gives the file of the tiny data set's model with some options. The first worker to ask trains it."""
    from textond.trainer.learning.training import train

    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "models"
    folder.mkdir(exist_ok=True)

    def trained_once(options):
        name = f"{options.preset}-{zlib.crc32(repr((options.recorded(), options.given)).encode()):08x}"
        with (folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (path := folder / f"{name}.model").exists():
                path.write_bytes(train(tiny_data, options))
        return path

    return trained_once


@pytest.fixture(scope="session")
def tiny_model(trained_once, quick_options):
    return trained_once(quick_options())


@pytest.fixture(scope="session")
def best_model(trained_once, quick_options, tiny_backbone):
    return trained_once(quick_options("best", backbone=tiny_backbone))


@pytest.fixture(scope="session")
def taught_model(trained_once, quick_options, tiny_backbone):
    """As `best_model`, with a coarser and quicker teacher."""
    return trained_once(quick_options("best", backbone=tiny_backbone, teacher_tokens=128))


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """An ONNX feature extractor with random weights, and maps at strides 4 and 8."""
    import onnx

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        tiny (float[1, 3, H, W] picture) => (float[1, 12, A, B] fine, float[1, 16, C, D] coarse) {
            first = Conv<strides = [4, 4], pads = [2, 2, 2, 2]>(picture, wide)
            fine = Relu(first)
            second = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(fine, narrow)
            coarse = Relu(second)
        }""")
    rng = np.random.default_rng(0)
    for name, shape in (("wide", (12, 3, 5, 5)), ("narrow", (16, 12, 3, 3))):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(rng.standard_normal(shape, np.float32) / 8, name)
        )
    path = tmp_path_factory.mktemp("backbone") / "tiny.onnx"
    onnx.save(model, path)
    return path
