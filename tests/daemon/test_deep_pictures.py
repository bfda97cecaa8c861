"""A thermal camera, from its labelled pictures to every way of labelling a frame."""

import json

import cv2
import numpy as np
import pytest
import zmq
from codebooks import SMALL_TEXTONS

from textond.client import FrameError
from textond.pipeline import Segmenter
from textond.pipeline.batch.runner import Runner
from textond.pipeline.media.footage import Moment
from textond.pipeline.media.images import open_image
from textond.trainer.datasets import load_dataset, survey_dataset
from textond.trainer.datasets.splits import with_validation
from textond.trainer.evaluation.evaluate import evaluate
from textond.trainer.learning.training import train


@pytest.fixture(scope="module")
def thermal(scene):
    def thermal(seed):
        labels = scene(seed)[1]
        noise = np.random.default_rng(seed).integers(0, 20, labels.shape)
        return (np.choose(labels, [6700, 6800, 6880]) + noise).astype(np.uint16), labels

    return thermal


@pytest.fixture(scope="module")
def write(thermal):
    def write(folder, seeds, convert=lambda pixels: pixels):
        for name in ("a", "b"):  # names that do not say which are the masks
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "classes.txt").write_text("sky\ngrass\nsnow\n")
        for seed in seeds:
            pixels, labels = thermal(seed)
            cv2.imwrite(str(folder / f"a/{seed}.tif"), convert(pixels))
            cv2.imwrite(str(folder / f"b/{seed}.png"), labels)
        return folder

    return write


@pytest.fixture(scope="module")
def model(write, quick_options, tmp_path_factory):
    folder = tmp_path_factory.mktemp("thermal")
    dataset = with_validation(load_dataset(write(folder / "data", range(4))), 0)
    (folder / "deep.model").write_bytes(train(dataset, quick_options(textons=SMALL_TEXTONS)))
    return folder / "deep.model"


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_deep_colour_pictures_are_told_from_masks_and_share_one_mapping(write, tmp_path, dtype):
    dataset = load_dataset(write(tmp_path, range(2), lambda pixels: np.dstack([pixels] * 3).astype(dtype)))
    bgr, labels = dataset.samples[0].load()
    assert (np.diff([bgr[labels == label].mean() for label in range(3)]) > 50).all()
    assert np.array_equal(Moment(tmp_path / "a/0.tif").read(None, dataset.levels), bgr)


def test_8_bit_pictures_among_deep_ones_are_named(write, tmp_path):
    write(write(tmp_path, range(2)), [2], lambda pixels: pixels.astype(np.uint8))
    (problem,) = survey_dataset(tmp_path).problems
    assert problem.startswith("a/2.tif: 8-bit, unlike a/0.tif")


def test_evaluation_uses_the_models_mapping_and_not_the_data_sets(model, write, tmp_path):
    def with_a_fire(pixels):
        pixels[:2] += 3000
        return pixels

    dataset = load_dataset(write(tmp_path, [7, 8], with_a_fire))
    assert dataset.levels[1] > 9000
    assert evaluate(Runner.for_file(model, 1), dataset, "all").scores.global_accuracy > 90


def test_every_door_gives_the_labels_of_segment(model, thermal, start, running, tmp_path):
    pixels, truth = thermal(9)
    expected = Segmenter.load(model).segment(pixels).labels
    assert (expected == truth).mean() > 0.95
    cv2.imwrite(str(path := tmp_path / "frame.png"), pixels)
    daemon = start("", "--model", model, "--imagezmq", "tcp://127.0.0.1:0")
    client, results = daemon.client(), daemon.subscriber()
    for picture in (pixels, pixels.astype(">u2"), pixels.astype("f4"), np.dstack([pixels] * 3)):
        assert np.array_equal(client.segment(picture).labels, expected)
    assert np.array_equal(client.segment(path.read_bytes()).labels, expected)
    with pytest.raises(FrameError, match="has 8 bits"):
        client.segment(pixels.astype(np.uint8))

    header = {"msg": "hub", "dtype": "uint16", "shape": pixels.shape}
    daemon.socket(zmq.REQ, "imagezmq").send_multipart([json.dumps(header).encode(), pixels.tobytes()])
    assert np.array_equal(results.receive(30).labels, expected)
    with running("send", path, "--frames", daemon.address("frames"), "--encoding", "jpeg"):
        assert np.array_equal(results.receive(30).labels, expected)
    with running(
        "segment", path, "--model", model, "-o", tmp_path / "out", "--overlay", "--workers", "1"
    ) as command:
        assert command.wait(120) == 0, command.stdout.read()
    (written,) = (tmp_path / "out").glob("*.png")
    assert np.array_equal(np.asarray(open_image(written.read_bytes())), expected)
