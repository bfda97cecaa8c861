import threading
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

from textond.pipeline import Segmenter
from textond.pipeline.frame import Frame
from textond.pipeline.scores import IMPOSSIBLE, pad_classes
from textond.pipeline.stream import correction
from textond.pipeline.stream.budget import TeacherBudget
from textond.pipeline.stream.guided import KEY_SECONDS, Pacing

BLOCK = np.s_[8:40, 100:160]


@pytest.fixture(scope="module")
def segmenter(taught_model):
    return Segmenter.load(taught_model)


@pytest.fixture
def clock():
    return SimpleNamespace(now=0.0)


@pytest.fixture
def pictures(scene):
    """A scene, and the same with a block of brick in its sky."""
    picture, truth = scene(1, 144, 192)
    y, x = np.argwhere(truth == 2)[0]
    intruded = picture.copy()
    intruded[BLOCK] = picture[y : y + 32, x : x + 60]
    return picture, intruded


def key_times(stream, clock, frame_at, seconds, rate=4):
    times = []
    for clock.now in np.arange(0, seconds, 1 / rate):
        times += [clock.now] * (stream.segment(frame_at(clock.now)).teacher_seconds > 0)
    return times


def test_a_still_scene_keeps_the_teachers_labels_and_is_checked_now_and_then(segmenter, clock, pictures):
    stream, expected = segmenter.stream(Pacing(lambda: clock.now, None)), segmenter.segment(pictures[0])
    assert key_times(stream, clock, lambda _: pictures[0], 14) == [0, KEY_SECONDS, 2 * KEY_SECONDS]
    result = stream.segment(pictures[0])
    np.testing.assert_array_equal(result.labels, expected.labels)
    assert (result.recomputed, result.teacher_age, result.margin) == (0, 1.75, expected.margin)


def test_events_bring_key_frames_forward_but_within_a_limit(segmenter, clock, pictures):
    stream = segmenter.stream(Pacing(lambda: clock.now, None))
    times = key_times(
        stream,
        clock,
        lambda now: pictures[int(now) % 2] if now < 2 else pictures[0] // (3 + int(4 * now) % 2),
        14,
    )
    assert times[:3] == [0, 1, 2] and len(times) <= 3 + 12 / 4


def test_a_slow_camera_gets_the_teacher_on_each_picture(segmenter, clock, pictures):
    stream = segmenter.stream(Pacing(lambda: clock.now))
    for clock.now, picture in zip((0, 3, 6), [*pictures, pictures[0]], strict=True):
        result = stream.segment(picture)
        np.testing.assert_array_equal(result.labels, segmenter.segment(picture).labels)
        assert result.teacher_age == 0


def test_no_frame_waits_for_a_busy_teacher_and_its_answer_is_taken_up_later(segmenter, clock, pictures):
    budget, release = TeacherBudget(1.0), threading.Event()
    stream = segmenter.stream(Pacing(lambda: clock.now, budget))
    first = stream.segment(pictures[0])
    busy = budget.try_start("another camera", lambda: release.wait)
    clock.now = 1.0
    try:
        result = stream.segment(pictures[1], confidence=True)
    finally:
        release.set()
    assert result.teacher_age == 1 and (result.labels[BLOCK] == 2).mean() > 0.9
    np.testing.assert_array_equal(result.labels[60:], first.labels[60:])
    busy.result()
    stream.segment(pictures[1])
    stream._next_key.result()
    checked = stream.segment(pictures[1])
    assert checked.teacher_age == 0 and checked.teacher_seconds > 0
    np.testing.assert_array_equal(checked.labels, segmenter.segment(pictures[1]).labels)


def test_an_object_that_stays_is_labelled_once_and_the_teachers_labels_return_when_it_leaves(
    segmenter, clock, pictures
):
    stream = segmenter.stream(Pacing(lambda: clock.now, budget := TeacherBudget(0.5, lambda: clock.now)))
    budget.try_start("another camera", lambda: lambda: setattr(clock, "now", 1.0)).result()  # it now rests
    first, arrived, stayed, left = (stream.segment(pictures[index]) for index in (0, 1, 1, 0))
    assert arrived.recomputed > 0 == stayed.recomputed and (stayed.labels[BLOCK] == 2).mean() > 0.9
    np.testing.assert_array_equal(stayed.labels, arrived.labels)
    np.testing.assert_array_equal(left.labels, first.labels)


def test_the_budget_gives_equal_turns_and_keeps_to_its_share(clock):
    budget, turns = TeacherBudget(0.25, lambda: clock.now), []

    def work():
        clock.now += 0.25

    while clock.now < 30:
        clock.now += 0.05
        for camera in ["eager", "eager", "eager", "second"] + ["leaves"] * (clock.now < 10):
            if started := budget.try_start(camera, lambda: work):
                started.result()
                turns.append(camera)
    assert turns[1:7] == ["eager", "second", "leaves"] * 2
    assert abs(turns.count("eager") - turns.count("second")) <= 1 and 24 <= len(turns) <= 30


def test_the_correction_mends_the_colours_on_which_the_student_errs_and_no_others():
    picture = np.full((40, 80, 3), 30, np.uint8)
    picture[:, 40:] = 200
    frame, bright = Frame(picture, 4), np.indices((10, 20))[1] >= 10
    student = pad_classes(np.dstack([np.full((10, 20), 2.0), np.zeros((10, 20))]), IMPOSSIBLE)
    taught = student.copy()
    taught[bright, 1] = 6
    correct = correction.ColourCorrection(frame, student, taught)
    correct(Frame(picture[:, ::-1], 4), moved := student.copy())
    np.testing.assert_array_equal(moved.argmax(axis=2), ~bright)
    np.testing.assert_allclose(moved[bright], student[bright], atol=1e-4)


def test_the_corrections_sums_match_a_naive_twin():
    rng = np.random.default_rng(0)
    colours = rng.integers(0, 256, (600, 3), np.uint8)
    chances, target = special.softmax(rng.standard_normal((2, 20, 30, 32), np.float32), axis=3)
    members = np.eye(512)[colours // 32 @ (64, 8, 1)].T
    gradients, hessians = correction._sums_by_colour(colours, chances, target)
    np.testing.assert_allclose(gradients, members @ (chances - target).reshape(600, -1), atol=1e-5)
    np.testing.assert_allclose(hessians, members @ (chances * (1 - chances)).reshape(600, -1), atol=1e-5)


def test_another_exposure_keeps_the_teachers_labels_but_not_under_a_new_object(segmenter, clock, pictures):
    stream = segmenter.stream(Pacing(lambda: clock.now, None))
    first = stream.segment(pictures[0])
    result = stream.segment((pictures[0] * 0.9).astype(np.uint8))
    assert result.recomputed == 0 and np.array_equal(result.labels, first.labels)
    assert (stream.segment((pictures[1] * 0.9).astype(np.uint8)).labels[BLOCK] == 2).mean() > 0.9
