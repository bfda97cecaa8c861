import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from textond.pipeline import Segmenter
from textond.pipeline.errors import InputError
from textond.pipeline.frame import working_shape


@pytest.fixture(scope="module")
def segmenter(tiny_model):
    return Segmenter.load(tiny_model)


def test_labels_a_new_scene(segmenter, scene):
    picture, truth = scene(1)
    result = segmenter.segment(picture)
    assert result.labels.dtype == np.uint8 and (result.labels == truth).mean() > 0.98
    assert {"scale", "textons", "stumps", "cuts", "borders"} <= result.timings.keys()
    assert not result.unfamiliar and result.recomputed == 1 and result.confidence is None


@pytest.mark.parametrize("factor", [0.6, 3, 12])
def test_a_frame_of_any_size_is_seen_at_the_training_scale(segmenter, scene, factor):
    picture, truth = scene(2)
    frame = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
    result = segmenter.segment(frame)
    assert result.labels.shape == frame.shape[:2] and result.working_labels.shape == (144, 192)
    assert (
        cv2.resize(result.labels, (160, 120), interpolation=cv2.INTER_NEAREST_EXACT) == truth
    ).mean() > 0.9
    np.testing.assert_array_equal(segmenter.segment(frame, full_size=False).labels, result.working_labels)


def test_working_shape_keeps_the_aspect_and_spares_near_sizes():
    shapes = [(1080, 1920), (1920, 1080), (200, 300), (60, 80), (1, 5000)]
    assert [working_shape(*shape, 320) for shape in shapes] == [
        (180, 320),
        (320, 180),
        (200, 300),
        (240, 320),
        (1, 320),
    ]


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 900, 3), (900, 2, 3), (171, 157, 3), (50, 60), (50, 60, 1)])
def test_odd_frames_get_labels_of_their_own_size(segmenter, shape):
    for frame in (np.zeros(shape, np.uint8), np.random.default_rng(0).integers(0, 256, shape, np.uint8)):
        labels = segmenter.segment(frame).labels
        assert labels.shape == shape[:2] and labels.max() < 3


def test_strided_and_read_only_frames_give_the_same_labels(segmenter, scene):
    picture = scene(3, 144, 192)[0]
    strided, frozen = np.asfortranarray(picture[:, :, ::-1])[:, :, ::-1], picture.copy()
    frozen.flags.writeable = False
    for frame in (strided, frozen):
        np.testing.assert_array_equal(segmenter.segment(frame).labels, segmenter.segment(picture).labels)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (None, "not NoneType"),
        (np.zeros((9, 9, 3)), "not float64"),
        (np.zeros((9, 9, 4), np.uint8), r"not \(9, 9, 4\)"),
        (np.zeros((0, 9, 3), np.uint8), r"not \(0, 9, 3\)"),
    ],
)
def test_a_bad_frame_is_named(segmenter, frame, message):
    for labeller in (segmenter, segmenter.stream()):
        with pytest.raises(InputError, match=message):
            labeller.segment(frame)


def test_confidence_is_low_at_borders_and_can_withhold_labels(segmenter, scene):
    picture, truth = scene(4)
    result = segmenter.segment(picture, confidence=True)
    border = cv2.morphologyEx(truth, cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    assert result.confidence[border].mean() + 20 < result.confidence[~border].mean()
    withheld = segmenter.segment(picture, min_confidence=0.8).labels
    np.testing.assert_array_equal(withheld, np.where(result.confidence < 0.8 * 255, 255, result.labels))
    with pytest.raises(InputError, match="from 0 to 1"):
        segmenter.segment(picture, min_confidence=80)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda picture: picture // 8,
        lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY),
        lambda picture: picture // 6 + 170,
        lambda picture: np.full_like(picture, (40, 70, 110)),
    ],
    ids=["night", "infrared", "fog", "covered"],
)
def test_a_spoilt_frame_is_unfamiliar(segmenter, scene, spoil):
    for seed in range(5):
        picture = scene(seed)[0]
        assert segmenter.segment(spoil(picture)).unfamiliar
        assert not segmenter.segment(picture).unfamiliar


def test_terms_can_be_switched_off(segmenter, scene):
    picture = scene(5, 144, 192)[0]
    blocks = segmenter.without("borders").segment(picture).labels
    np.testing.assert_array_equal(blocks, blocks[::4, ::4].repeat(4, 0).repeat(4, 1))
    assert (blocks != segmenter.segment(picture).labels).any()
    assert segmenter.without(*segmenter.switches).switches == []
    with pytest.raises(InputError, match=r"no term 'forest'.*stumps"):
        segmenter.without("forest")


def test_threads_may_share_a_segmenter_and_opencv_is_left_as_found(segmenter, scene):
    pictures = [scene(seed)[0] for seed in range(12)]
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(segmenter.segment, pictures))
    assert cv2.getNumThreads() == 3
    cv2.setNumThreads(before)
    for picture, result in zip(pictures, results, strict=True):
        np.testing.assert_array_equal(result.labels, segmenter.segment(picture).labels)


def test_nothing_compiles_after_warm_up(tiny_model, scene, tmp_path):
    cv2.imwrite(str(tmp_path / "frame.png"), scene(6)[0])
    program = f"""
import sys, cv2
from textond.pipeline import Segmenter
def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("textond.")]
    return sum(len(getattr(value, "overloads", ())) for module in modules for value in vars(module).values())
segmenter = Segmenter.load({str(tiny_model)!r})
segmenter.warm_up()
before, stream, frame = compiled(), segmenter.stream(), cv2.imread({str(tmp_path / "frame.png")!r})
for picture in (frame[:1], frame[:, :1], frame[::-1], frame, cv2.circle(frame.copy(), (9, 9), 5, 0)):
    stream.segment(picture, confidence=True, min_confidence=0.5)
assert compiled() == before > 10, (before, compiled())
assert "sklearn" not in sys.modules and "textond.trainer" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
