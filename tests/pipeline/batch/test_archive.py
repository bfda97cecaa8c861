"""`textond segment`: what it labels, what it passes over, and what it does again."""

import os
import shutil
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from textond.pipeline import Segmenter
from textond.pipeline.batch.journal import Journal
from textond.pipeline.media.video import Video
from textond.pipeline.model import model_file
from textond.pipeline.stream.guided import Pacing


def test_pictures_and_folders(assert_each_row_has_its_own_labels, coverage, segment, pictures, tiny_model):
    pictures("a.jpg", "in/b.PNG", "in/day 2/b.png")
    segment("a.jpg", "in", "in/b.PNG", "--overlay")
    assert [row["labels"] for row in coverage()] == ["a.png", "b.png", "day 2/b.png"]
    assert_each_row_has_its_own_labels(tiny_model)
    assert Image.open("out/a.png").mode == "P"
    assert Image.open("out/a.overlay.jpg").height > 96


def test_a_video_on_two_cores(coverage, segment, clip, tiny_model):
    clip("clip.mp4", 140)
    segment("clip.mp4", "--workers", 2)
    segmenter = Segmenter.load(tiny_model)
    with Video(Path("clip.mp4")) as video:
        for number, bgr in enumerate(video):
            np.testing.assert_array_equal(
                Image.open(f"out/clip/{number:06d}.png"), segmenter.segment(bgr).labels
            )
    assert [(row["frame"], row["seconds"]) for row in coverage()] == [
        (str(n), str(n / 10)) for n in range(140)
    ]
    assert "Labelled 0 frames" in segment("clip.mp4")


def test_a_teacher_with_reuse_keeps_to_the_videos_clock(contents, segment, clip, best_model):
    clip("clip.mp4", 110)
    assert "slow" not in segment("clip.mp4", "--reuse", model=best_model)
    segment("clip.mp4", "--reuse", "--workers", 2, "-o", "two", model=best_model)
    assert contents("two") == contents("out")

    now, ages = 0.0, []
    stream = Segmenter.load(best_model).stream(Pacing(clock=lambda: now, budget=None))
    with Video(Path("clip.mp4")) as video:
        for number, bgr in zip(range(50), video, strict=False):
            now = number / 10
            result = stream.segment(bgr)
            np.testing.assert_array_equal(Image.open(f"out/clip/{number:06d}.png"), result.labels)
            ages.append(result.teacher_age)
    assert 1 < ages.count(0) < 10


def test_a_teacher_without_reuse_checks_every_frame(segment, clip, best_model):
    clip("clip.mp4", 3)
    assert "see --reuse" in segment("clip.mp4", model=best_model)
    with Video(Path("clip.mp4")) as video:
        last = Segmenter.load(best_model).segment(list(video)[-1]).labels
    np.testing.assert_array_equal(Image.open("out/clip/000002.png"), last)


def test_a_second_run_does_only_what_changed(
    assert_each_row_has_its_own_labels, contents, segment, pictures, tiny_model
):
    pictures(*(f"in/{name}.png" for name in "abcd"))
    segment("in")
    first = contents("out")
    assert "Labelled 0 frames" in segment("in")
    Path("out/a.png").unlink()
    Path("out/b.png").write_bytes(b"")
    assert "Labelled 2 frames" in segment("in")
    assert contents("out") == first
    shutil.copy("in/a.png", "in/d.png")
    assert "Labelled 1 frame in" in segment("in")
    assert "Labelled 4 frames" in segment("in", "--overlay")

    Path("other.model").write_bytes(model_file.encode(Segmenter.load(tiny_model).without("stumps").model))
    assert "Labelled 4 frames" in segment("in", model="other.model")
    assert_each_row_has_its_own_labels("other.model")
    assert contents("out").keys() == first.keys()  # the old model's overlays are gone


def test_unreadable_files_are_reported_and_the_rest_is_done(contents, segment, pictures):
    pictures("in/a.jpg", "in/z.jpg")
    Path("in/cut.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:2000])
    Path("in/empty.mp4").touch()
    output = segment("in", "missing.png", status=1)
    assert all(name in output for name in ("cut.jpg", "empty.mp4", "missing.png"))
    assert sorted(contents("out")) == ["a.png", "coverage.csv", "z.png"]


def test_awkward_file_names(coverage, segment, pictures):
    pictures("a.jpg")
    Path("in").mkdir()
    for name in ("long" * 62 + ".jpg", os.fsdecode(b"caf\xe9.jpg"), 'a;b,"c"\n.jpg'):
        shutil.copy("a.jpg", Path("in", name))
    os.mkfifo("in/pipe.jpg")
    segment("in", "--overlay")
    assert len(coverage()) == len(list(Path("out").glob("*.png"))) == 3


def test_one_run_at_a_time(segment, pictures):
    pictures("a.jpg")
    segment("a.jpg")
    with Journal(Path("out")):
        assert "another run" in segment("a.jpg", status=1)


def test_a_file_that_cannot_be_labelled_does_not_end_the_run(coverage, segment, pictures, monkeypatch):
    pictures("in/a.jpg", "in/huge.jpg")
    cv2.imwrite("in/wide.png", np.zeros((4, 70_000, 3), np.uint8))

    def read(path, *_):
        pixels = np.empty(1 << 60, np.uint8) if path.stem == "huge" else cv2.imread(path)
        return pixels, pixels.shape[1::-1]

    monkeypatch.setattr("textond.pipeline.batch.work.read_reduced", read)
    output = segment("in", "--overlay", status=1)
    assert "huge.jpg: there is not enough memory" in output
    assert "wide.png: labelled, but too long for an overlay" in output
    assert [row["labels"] for row in coverage()] == ["a.png", "wide.png"]


def test_what_was_passed_over_is_counted(segment, pictures, clip):
    pictures("in/a.jpg", "in/thumbnails/a.jpg")
    clip("clip.mp4", 3)
    Path("clip.mp4").rename("in/channel1.rec")
    Path("in/notes.nfo").write_text("Camera notes.\n" * 500)
    output = segment("in")
    assert "Labelled 4 frames" in output
    assert output.endswith("Passed over 2 files (.nfo: 1, thumbnails: 1).\n")


def test_reuse_decodes_at_reduced_size_and_keeps_the_frames_own(segment, scene, coverage):
    picture = cv2.resize(scene(1)[0], (1290, 970))
    cv2.imwrite("still.jpg", picture)
    writer = cv2.VideoWriter("large.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 10, (1290, 970))
    writer.write(picture)
    writer.release()
    segment("still.jpg", "large.mp4")
    segment("still.jpg", "large.mp4", "--reuse", "-o", "quick")
    assert len(coverage()) == 2
    for row in coverage():
        exact, quick = (np.asarray(Image.open(Path(folder, row["labels"]))) for folder in ("out", "quick"))
        assert quick.shape == (970, 1290)
        assert (exact == quick).mean() > 0.98
