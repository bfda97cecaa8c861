import cv2
import numpy as np
import pytest

from textond.pipeline import Segmenter
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.stream import changes, reuse, tracking
from textond.pipeline.terms.evidence import Update
from textond.pipeline.window import Window


@pytest.fixture(scope="module")
def segmenter(tiny_model):
    return Segmenter.load(tiny_model)


@pytest.fixture
def picture(scene):
    return scene(1, 144, 192)[0]


def assert_fresh(segmenter, result, frame):
    assert result.recomputed == 1
    np.testing.assert_array_equal(result.labels, segmenter.segment(frame).labels)


def test_a_still_scene_is_reused_until_its_labels_are_too_old(segmenter, picture):
    stream = segmenter.stream()
    results = [stream.segment(picture) for _ in range(2 * reuse.MAX_FRAMES + 1)]
    assert [index for index, result in enumerate(results) if result.recomputed] == [0, 50, 100]
    for result in results:
        np.testing.assert_array_equal(result.labels, results[0].labels)
    assert_fresh(segmenter, results[0], picture)


def test_a_slow_camera_is_refreshed_by_the_clock(segmenter, picture):
    now = [0.0]
    stream, shares = reuse.Stream(segmenter.stages, lambda: now[0]), []
    for now[0] in (0.0, reuse.MAX_SECONDS - 1, reuse.MAX_SECONDS):
        shares.append(stream.segment(picture).recomputed)
    assert shares == [1, 0, 1]


@pytest.mark.parametrize("step", [20, -20])
def test_one_pixel_that_changes_by_20_levels_is_recomputed(segmenter, picture, step):
    picture[130, 50] = 100
    stream = segmenter.stream()
    stream.segment(picture)
    for change, recomputed in ((step // 2, False), (step, True), (step, False)):  # in two small steps
        picture[130, 50] = 100 + change
        assert (0 < stream.segment(picture).recomputed < 0.01) == recomputed


@pytest.mark.parametrize("thickness", [3, 6, 24])
def test_a_new_object_appears_at_once_and_leaves_at_once(segmenter, scene, thickness):
    picture, truth = scene(1, 144, 192)
    y, x = np.argwhere(truth == 2)[0]
    bar, intruded = np.s_[5 : 5 + thickness, 100:160], picture.copy()
    intruded[bar] = picture[y : y + thickness, x : x + 60]
    stream = segmenter.stream()
    before, during, after = (stream.segment(frame) for frame in (picture, intruded, picture))
    fresh = segmenter.segment(intruded).labels
    assert 0 < during.recomputed < 0.2 and (fresh[bar] == 2).mean() > 0.5
    assert (during.labels[bar] == fresh[bar]).mean() > 0.9
    assert (before.labels[bar] == 2).mean() < 0.2 and (after.labels[bar] == before.labels[bar]).mean() > 0.99


def test_recomputed_cells_get_the_scores_of_a_fresh_frame_nearby(segmenter, picture):
    changed = picture.copy()
    changed[40:60, 40:60] = 255 - changed[40:60, 40:60]
    stages, watch = segmenter.stages, Stopwatch()
    earlier, frame = (stages.prepare(bgr, watch) for bgr in (picture, changed))
    wanted = np.zeros((frame.rows, frame.columns), bool)
    wanted[:28, :28] = True
    updates = [
        Update(Window(frame, wanted, 8), said and said.memory) for said in stages.evidence(earlier, watch)
    ]
    updated, fresh = (stages.evidence(frame, watch, each)[0].scores for each in (updates, None))
    np.testing.assert_allclose(updated[wanted], fresh[wanted], atol=1e-4)


def test_a_step_in_white_balance_is_labelled_afresh(segmenter, picture):
    stream, warmer = segmenter.stream(), np.clip(picture + np.array([-16, 0, 6]), 0, 255).astype(np.uint8)
    before, after = (cv2.cvtColor(each, cv2.COLOR_BGR2GRAY).mean() for each in (picture, warmer))
    assert abs(before - after) < 0.5
    stream.segment(picture)
    assert_fresh(segmenter, stream.segment(warmer), warmer)


def test_an_object_that_fades_in_is_followed(segmenter, picture):
    stream, shares = segmenter.stream(), []
    for step in range(9):
        faded = picture.copy()
        faded[8:24, 8:24] -= np.uint8(2 * step)
        shares.append(stream.segment(faded).recomputed)
    assert np.flatnonzero(shares).tolist() == [0, 4, 8]


def test_drift_light_size_and_motion_force_a_refresh(segmenter, picture):
    stream = segmenter.stream()
    shares = [stream.segment(cv2.subtract(picture, (level, 0, 0))).recomputed for level in range(7)]
    assert shares == [1, 0, 0, 1, 0, 0, 1]
    for frame in (
        cv2.convertScaleAbs(picture, alpha=0.8),
        cv2.resize(picture, (384, 288)),
        picture,
        np.roll(picture, 9, 1),
    ):
        assert_fresh(segmenter, stream.segment(frame), frame)


def test_a_change_of_exposure_alone_recomputes_nothing_and_hides_no_object(segmenter, scene):
    picture, truth = scene(1, 144, 192)
    stream, (y, x) = segmenter.stream(), np.argwhere(truth == 2)[0]
    first, dimmer = stream.segment(picture), cv2.convertScaleAbs(picture, alpha=0.9)
    result = stream.segment(dimmer)
    assert result.recomputed == 0 and np.array_equal(result.labels, first.labels)
    dimmer[5:29, 100:160] = dimmer[y : y + 24, x : x + 60]
    result = stream.segment(dimmer)
    assert result.recomputed < 0.2 and (result.labels[5:29, 100:160] == 2).mean() > 0.8


def test_a_faint_texture_that_goes_out_of_focus_or_comes_back_forces_a_refresh(segmenter):
    sharp = np.random.default_rng(0).integers(95, 105, (144, 192, 1), np.uint8).repeat(3, axis=2)
    stream = segmenter.stream()
    stream.segment(sharp)
    assert stream.segment(sharp[::-1]).recomputed == 0  # other noise, as much of it
    for frame in (cv2.GaussianBlur(sharp, (0, 0), 1), sharp):
        assert_fresh(segmenter, stream.segment(frame), frame)


def test_noise_flips_fewer_labels_than_frame_by_frame(segmenter, picture):
    rng, stream = np.random.default_rng(0), segmenter.stream()
    frames = [
        np.clip(picture + rng.normal(0, 3.8, (144, 192, 1)), 0, 255).astype(np.uint8) for _ in range(12)
    ]
    reused, fresh = (np.array([way.segment(frame).labels for frame in frames]) for way in (stream, segmenter))
    assert np.count_nonzero(np.diff(reused, axis=0)) < np.count_nonzero(np.diff(fresh, axis=0))
    assert (reused == fresh).mean() > 0.98


def test_callers_may_overwrite_their_frames_and_results(segmenter, picture):
    stream, buffer = segmenter.stream(), picture.copy()
    first = stream.segment(buffer)
    expected = first.labels.copy()
    first.labels[:] = 77
    np.testing.assert_array_equal(stream.segment(buffer).labels, expected)
    buffer[:] = picture[::-1]
    assert_fresh(segmenter, stream.segment(buffer), buffer)


@pytest.mark.parametrize("delta", [1, 3, 8])
def test_change_detection_matches_a_naive_twin(delta):
    rng = np.random.default_rng(0)
    old = rng.integers(0, 256, (5 * delta, 37 * delta, 3), np.uint8)
    new = np.clip(old + rng.laplace(0, 30 / (1 + delta), old.shape), 0, 255).astype(np.uint8)
    grey, old_grey = (cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY) for bgr in (new, old))
    steps = (grey.astype(int) - old_grey).reshape(5, delta, 37, delta)
    colour_steps = (new.astype(int) - old).reshape(*steps.shape, 3)
    means = abs(colour_steps.mean(axis=(1, 3)))
    expected = ((abs(steps) >= 20) | (abs(colour_steps).max(axis=4) >= changes.COLOUR_CHANGE)).any(
        axis=(1, 3)
    )
    expected |= means.max(axis=2) >= changes.MEAN_CHANGE * max(1, 4 / delta)
    changed, drift = changes.compare(new, old, grey, old_grey, delta)
    np.testing.assert_array_equal(changed, expected)
    assert drift == pytest.approx(means[~expected].mean(axis=0).max())
    across = np.diff(grey[delta // 2 :: delta].astype(int))
    kept = ~expected.repeat(delta, axis=1)[:, 1:]
    assert changes.fine_detail(grey, changed, delta) == pytest.approx(abs(across).clip(max=8)[kept].mean())


def test_merging_matches_a_naive_twin():
    rng = np.random.default_rng(0)
    wanted, labels = rng.random((5, 7)) < 0.5, rng.integers(32, size=(5, 7)).astype(np.uint8)
    new, old = rng.standard_normal((2, 5, 7, 32), np.float32)
    damped, start = tracking._merge(wanted, scores := new.copy(), old, labels, 2.0)
    np.testing.assert_array_equal(start, np.where(wanted, 255, labels).ravel())
    np.testing.assert_array_equal(scores, np.where(wanted[..., None], new, old))
    np.testing.assert_allclose(
        damped, np.where(wanted[..., None], new, old + 2 * np.eye(32)[labels]), atol=1e-6
    )
