"""No file is changed or deleted unless we wrote it and it is still as we wrote it."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from textond.pipeline import Segmenter
from textond.pipeline.model import model_file


def test_no_two_inputs_share_an_output(
    assert_each_row_has_its_own_labels, coverage, segment, pictures, tiny_model
):
    names = ["one/a.jpg", "one/a.png", "one/a.jpg.png", "one/B.png", "one/b.png", "one/c.png", "two/c.png"]
    pictures(*names, "three/d.png", "four/d.png")
    segment("one", "two", "three")
    segment("four")  # nor does a later run take an earlier one's
    assert len({row["labels"].lower() for row in coverage()}) == 9
    assert_each_row_has_its_own_labels(tiny_model)


def test_inputs_and_other_peoples_files_are_not_overwritten(contents, coverage, segment, pictures):
    pictures("out/a.png", "b.jpg", "out/b.png")
    before = contents("out")
    for _ in range(2):
        segment("out/a.png", "b.jpg")
    assert contents("out").items() > before.items()
    assert [row["labels"] for row in coverage()] == ["a.png.png", "b.jpg.png"]
    assert "also the output folder" in segment("out", status=1)


def test_results_inside_the_input_folder_are_not_inputs(segment, pictures):
    pictures("a.jpg")
    segment(".")
    assert "Labelled 0 frames" in segment(".")


@pytest.fixture
def other_model(tiny_model, tmp_path):
    (tmp_path / "other.model").write_bytes(
        model_file.encode(Segmenter.load(tiny_model).without("stumps").model)
    )
    return tmp_path / "other.model"


def test_fewer_frames_delete_none_and_more_frames_are_added(contents, coverage, segment, clip, other_model):
    clip("clip.mp4", 12)
    segment("clip.mp4", "--every", 100)
    segment("clip.mp4")
    before = contents("out")
    assert len(before) == 13
    assert "Labelled 0 frames" in segment("clip.mp4", "--every", 10)
    assert contents("out") == before
    assert "10 label maps" in segment("clip.mp4", "--every", 10, model=other_model)
    assert contents("out").keys() == before.keys()
    assert [row["frame"] for row in coverage()] == ["0", "10"]


def test_edited_files_are_kept_and_ours_go_beside_them(contents, segment, pictures, other_model):
    pictures("in/a.jpg", "in/b.jpg", "in/c.jpg")
    segment("in", "--overlay")
    corrected = Image.open("out/a.png")
    corrected.putpixel((0, 0), 2)
    corrected.save("out/a.png")
    shutil.copy("out/c.png", "out/b.png")
    shutil.copy("in/c.jpg", "out/c.overlay.jpg")
    with Path("out/coverage.csv").open("a") as table:
        table.write("a note")
    theirs = {name: contents("out")[name] for name in ("a.png", "b.png", "c.overlay.jpg", "coverage.csv")}
    for _ in range(2):
        assert "coverage (2).csv" in segment("in", model=other_model)
    assert contents("out").items() > theirs.items()
    assert contents("out").keys() - theirs.keys() == {"a (2).png", "b (2).png", "c.png", "coverage (2).csv"}
    assert '"a (2).png"' in Path("out/coverage (2).csv").read_text()


def test_a_users_own_table_is_kept(segment, pictures):
    pictures("a.jpg")
    Path("out").mkdir()
    Path("out/coverage.csv").write_text("mine")
    segment("a.jpg")
    assert Path("out/coverage.csv").read_text() == "mine"


def test_an_input_with_an_earlier_outputs_name_is_kept(
    assert_each_row_has_its_own_labels, coverage, segment, pictures, tiny_model
):
    pictures("a.jpg")
    segment("a.jpg")
    pictures("b.jpg", "out/a.png")
    photograph = Path("out/a.png").read_bytes()
    segment("a.jpg", "out/a.png")
    assert Path("out/a.png").read_bytes() == photograph
    assert len(coverage()) == 2
    assert_each_row_has_its_own_labels(tiny_model)


def test_what_a_power_cut_left_is_done_again(contents, segment, pictures):
    pictures("in/a.jpg", "in/b.jpg")
    segment("in")
    before = contents("out")
    Path("out/a.png").write_bytes(bytes(len(before["a.png"])))
    Path("out/b.png").write_bytes(before["b.png"][:900].ljust(len(before["b.png"]), b"\0"))
    assert "Labelled 2 frames" in segment("in")
    assert contents("out") == before


def test_results_are_never_inputs(coverage, segment, pictures, clip):
    pictures("in/a.jpg", "in/in/b.jpg")
    clip("in/clip.mp4", 2)
    segment("in", "-o", "in/old", "--overlay", "--plot")
    assert "earlier results: 9" in segment("in", "-o", ".")
    assert Path("in/b.png").exists()
    assert "Labelled 0 frames" in segment("in", "a.png", "-o", ".")
    assert len(coverage(".")) == 4
