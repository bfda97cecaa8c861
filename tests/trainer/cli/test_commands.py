"""The `trainer` command, as a user runs it."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from codebooks import SMALL_TEXTONS
from PIL import Image

from textond.pipeline import Segmenter
from textond.trainer.cli import main
from textond.trainer.datasets import Reading, load_dataset

QUICK = [
    f"--set={each}" for each in ("stumps=192", "pools=3", "pool_pictures=60", f"textons={SMALL_TEXTONS}")
]


def trainer(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def as_json(*arguments):
    return json.loads(trainer(*arguments, "--json").stdout)


@pytest.fixture
def labelled(tmp_path, scene):
    """Writes a data set of scenes, with the class list and mask values in a given order."""

    def labelled(count, names=("sky", "grass", "brick"), values=(0, 1, 2), folder="data"):
        for part in ("images", "masks"):
            (tmp_path / folder / part).mkdir(parents=True)
        for seed in range(count):
            bgr, labels = scene(100 + seed, 96, 128)
            cv2.imwrite(tmp_path / folder / f"images/{seed}.png", bgr)
            cv2.imwrite(tmp_path / folder / f"masks/{seed}.png", np.array(values, np.uint8)[labels])
        (tmp_path / folder / "classes.txt").write_text("\n".join(names))
        return tmp_path / folder

    return labelled


def test_help_imports_nothing_heavy():
    code = "import sys, textond.trainer.cli; print(*{'numpy', 'cv2', 'numba', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_export_says_how_good_the_model_is(tiny_dataset, tmp_path):
    output = trainer("export", tiny_dataset, "-o", tmp_path / "new/a.model", *QUICK).output
    facts = as_json("inspect", tmp_path / "new/a.model")
    errors = [picture["share_error"] for picture in facts["report"]["validation"]["pictures"]]
    assert f"from {min(errors):.1f} to {max(errors):.1f}, on 12 pictures each held out in turn" in output
    assert facts["verdict"]["headline"] in output
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["a.model"]

    for split in ([], ["--split", "validation"]):
        assert (
            "learnt from 12 of these 12"
            in trainer("evaluate", tmp_path / "new/a.model", tiny_dataset, *split).output
        )


def test_export_from_strokes_on_one_picture(tmp_path, scene):
    bgr, labels = scene(1, 192, 256)
    shapes = []
    for index, name in enumerate(["sky", "grass", "brick"]):
        inside = np.argwhere(cv2.erode((labels == index).astype(np.uint8), np.ones((13, 13))))
        spots = inside[np.linspace(0, len(inside) - 1, 8).astype(int), ::-1].tolist()
        shapes += [{"label": name, "shape_type": "point", "points": [spot]} for spot in spots]
    cv2.imwrite(tmp_path / "a.png", bgr)
    (tmp_path / "a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": shapes}))
    assert "Not measured" in trainer("export", tmp_path, "-o", tmp_path / "a.model", *QUICK).output
    segmenter = Segmenter.load(tmp_path / "a.model")
    names = np.array(segmenter.classes)[segmenter.segment(bgr).labels]
    assert (names == np.array(["sky", "grass", "brick"])[labels]).mean() > 0.8


def test_bad_data_leaves_the_old_model(labelled, tiny_model, tmp_path):
    model = shutil.copy(tiny_model, tmp_path)
    output = trainer("export", labelled(2, values=(0, 1, 9)), "-o", model, status=1).output
    assert "masks/0.png" in output
    assert "masks/1.png" in output
    assert Path(model).read_bytes() == tiny_model.read_bytes()


def test_ctrl_c_leaves_the_old_model(tiny_dataset, tiny_model, tmp_path):
    model = Path(shutil.copy(tiny_model, tmp_path))
    command = [Path(sys.executable).with_name("trainer"), "export", tiny_dataset, "-o", model]
    command += ["--set", "stumps=65536", "--set", "pools=1024"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()  # the data set has been read
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        try:
            errors = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert "Traceback" not in errors
    assert model.read_bytes() == tiny_model.read_bytes()


def test_evaluate_scores_what_the_segmenter_gives(labelled, tiny_model):
    folder = labelled(3)
    segmenter = Segmenter.load(tiny_model)
    pairs = [sample.load() for sample in load_dataset(folder).samples]
    for without in ([], ["stumps", "colour"]):
        right = [segmenter.without(*without).segment(bgr).labels == truth for bgr, truth in pairs]
        scores = as_json("evaluate", tiny_model, folder, *(f"--without={term}" for term in without))
        assert scores["global"] == pytest.approx(100 * np.mean(right))
    assert {"global", "class_average", "miou", "per_class"} <= scores.keys()


def test_evaluate_matches_classes_by_name(labelled, tiny_model):
    plain = as_json("evaluate", tiny_model, labelled(3))
    shuffled = labelled(3, ("Brick", "sky", "grass"), (1, 2, 0), "shuffled")
    assert as_json("evaluate", tiny_model, shuffled) == plain
    renamed = as_json("evaluate", tiny_model, labelled(3, ("sky", "grass", "wall"), folder="renamed"))
    assert renamed["per_class"]["wall"]["accuracy"] == 0
    assert renamed["per_class"]["sky"] == plain["per_class"]["sky"]
    assert (
        "none matches" in trainer("evaluate", tiny_model, labelled(1, "abc", folder="other"), status=1).output
    )


def test_evaluate_names_what_it_cannot_find(labelled, tiny_model):
    folder = labelled(1)
    assert "no test split" in trainer("evaluate", tiny_model, folder, "--split", "test", status=1).output
    assert "no term 'x'" in trainer("evaluate", tiny_model, folder, "--without", "x", status=1).output


def test_the_report_stands_alone_in_a_browser(browser, labelled, tiny_model, tmp_path):
    markup = "<img src=x>{{ 7 }}"
    folder = labelled(3, ("sky", "grass", markup))
    scores = as_json("evaluate", tiny_model, folder, "--report", tmp_path / "report.html")
    assert scores == as_json(
        "evaluate", tiny_model, folder
    )  # the ablation's way to the labels changes nothing
    with browser.new_page() as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert [url for url in requested if not url.startswith("data:")] == [page.url]
        assert f"{scores['share_error']['mean']:.1f} points" in page.inner_text("#shares")
        assert f"{scores['global']:.1f}%" in page.inner_text("#pixels")
        assert f"all their pixels count as wrong: {markup}" in page.locator(".note").nth(1).inner_text()
        weakest_first = sorted(scores["per_class"], key=lambda name: scores["per_class"][name]["iou"])
        assert page.locator("#classes tbody th").all_inner_texts() == weakest_first
        assert weakest_first[0] == markup
        assert page.locator(".plots circle").count() == 3 * 4
        assert page.locator("#confusion tbody td").count() == 3 * 4
        assert "without edges" in page.inner_text("#ablation")
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.evaluate("document.querySelector('#classes').parentNode.scrollLeft = 999")
        assert page.locator("#classes tbody th").first.bounding_box()["x"] == 16
    assert len(widths) == 1 + 3 * 4  # the learning curve, and each picture's panels
    assert all(widths)


def test_inspect(labelled, tmp_path):
    folder = labelled(2)
    facts = as_json("inspect", folder, "--sheet", tmp_path / "sheet.png")
    masks = np.array([Image.open(path) for path in (folder / "masks").iterdir()])
    assert facts["images"] == 2
    assert facts["pixels"] == {name: (masks == i).sum() for i, name in enumerate(["sky", "grass", "brick"])}
    assert Image.open(tmp_path / "sheet.png").width > 2 * 320

    (folder / "images/1.png").write_bytes(b"")
    output = trainer("inspect", folder, "--sheet", tmp_path / "sheet.png", status=1).output
    assert "images/1.png: not a readable picture" in output
    assert "1 picture (" in output


def test_suggest_takes_frames_from_a_video(tiny_model, scene, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120))
    for number in range(30):
        writer.write(scene(number // 10)[0])
    writer.release()
    picked = as_json("suggest", tiny_model, tmp_path, "-o", tmp_path / "suggested")["suggestions"]
    assert sorted(suggestion["frame"] // 10 for suggestion in picked) == [0, 1, 2]
    assert len(load_dataset(tmp_path / "suggested").samples) == 3


def test_suggest(tiny_model, scene, tmp_path):
    frames, output = tmp_path / "frames", tmp_path / "suggested"
    frames.mkdir()
    for copy in range(4):
        cv2.imwrite(frames / f"usual{copy}.png", scene(1, 192, 256)[0] // 2 * 2 + copy % 2)
    cv2.imwrite(frames / "other.png", scene(2, 192, 256)[0])
    strange = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8), (256, 192))
    cv2.imwrite(frames / "strange.png", strange)

    picked = as_json("suggest", tiny_model, frames, "-o", output, "-n", 3)["suggestions"]
    stems = [Path(suggestion["source"]).stem.rstrip("0123") for suggestion in picked]
    assert stems[0] == "strange"
    assert sorted(stems) == ["other", "strange", "usual"]

    # The files are a data set, whose labels are the model's predictions.
    dataset, segmenter = load_dataset(output, reading=Reading("class")), Segmenter.load(tiny_model)
    for sample in dataset.samples:
        bgr, labels = sample.load()[0], sample.suggested()
        predicted = np.array(segmenter.classes)[segmenter.segment(bgr).labels]
        assert (np.array(dataset.classes)[labels] == predicted).mean() > 0.93

    (output / "other.json").write_text("corrected by hand")
    cv2.imwrite(frames / "other.png", scene(3, 192, 256)[0])
    again = as_json("suggest", tiny_model, frames, "-o", output)["suggestions"]
    assert [Path(suggestion["file"]).name for suggestion in again] == ["other-2.json"]
    assert (output / "other.json").read_text() == "corrected by hand"


def test_uncorrected_suggestions_are_learnt_from_but_never_scored(tiny_model, labelled, tmp_path):
    own, frames, output = labelled(6), labelled(14, folder="more") / "images", tmp_path / "suggested"
    for seed in range(6):
        (frames / f"{seed}.png").unlink()
    assert len(as_json("suggest", tiny_model, frames, "-o", output)["suggestions"]) == 8
    assert "uncorrected suggestions" in trainer("evaluate", tiny_model, output, status=1).output
    trainer("export", own, output, "-o", tmp_path / "a.model", *QUICK)
    report = as_json("inspect", tmp_path / "a.model")["report"]
    assert len(report["trained_on"].split()) == 14
    assert [Path(picture["name"]).parent.name for picture in report["validation"]["pictures"]] == [
        "images"
    ] * 6

    # One is only saved again, in another style; one has a corner moved.
    saved, corrected = (json.loads((output / f"{seed}.json").read_text()) for seed in (6, 7))
    saved["shapes"][0]["points"] = [[int(x), int(y)] for x, y in saved["shapes"][0]["points"]]
    corrected["shapes"][0]["points"][0][0] += 1
    (output / "6.json").write_text(json.dumps(saved | {"version": "5.8.1"}, sort_keys=True))
    (output / "7.json").write_text(json.dumps(corrected))
    assert as_json("evaluate", tiny_model, own, output, "--split", "all")["images"] == 7


def test_the_examples_in_the_docs(labelled, tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/own-data.md").read_text()
    monkeypatch.chdir(tmp_path)
    images = labelled(9, folder="labelled") / "images"
    Path("frames").mkdir()
    for name in ("7.png", "8.png"):
        shutil.move(images / name, "frames")
        (images.with_name("masks") / name).unlink()
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, command, *arguments = shlex.split(line)
        assert program == "trainer"
        output = trainer(command, *arguments, *(QUICK if command == "export" else [])).output
    assert "images and masks + LabelMe: 9 pictures" in output


def test_the_reading_options(labelled):
    folder = labelled(1)
    (folder / "masks").rename(folder / "drawn")
    options = ["--images", "images", "--masks", "drawn", "--rename", "brick = grass", "--boxes"]
    assert as_json("inspect", folder, *options)["classes"] == ["sky", "grass"]
    assert "not OLD=NEW" in trainer("inspect", folder, "--rename", "brick", status=2).output


def test_suggest_offers_no_masks(tiny_model, labelled, tmp_path):
    picked = as_json("suggest", tiny_model, labelled(3), "-o", tmp_path / "suggested")["suggestions"]
    assert [Path(suggestion["source"]).parent.name for suggestion in picked] == ["images"] * 3
    assert "Contact sheet" in trainer("inspect", tmp_path / "suggested", "--sheet", tmp_path / "s.jpg").output


def test_suggest_offers_no_picture_that_the_model_learnt_from(tiny_model, tiny_dataset, scene, tmp_path):
    cv2.imwrite(tmp_path / "new.png", scene(1)[0])
    picked = as_json("suggest", tiny_model, tiny_dataset, tmp_path, "-o", tmp_path / "suggested")[
        "suggestions"
    ]
    assert [Path(suggestion["source"]).name for suggestion in picked] == ["new.png"]


def test_evaluate_reads_labels_as_the_export_did(labelled, scene, tmp_path):
    shapes, model = tmp_path / "shapes", tmp_path / "a.model"
    shapes.mkdir()
    cv2.imwrite(shapes / "a.png", scene(1, 96, 128)[0])
    top = {"label": "top", "shape_type": "rectangle", "points": [[0, 0], [127, 20]]}
    (shapes / "a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": [top]}))
    trainer("export", shapes, "-o", model, "--background", "class", "--rename", "top=sky", *QUICK)
    scores = as_json("evaluate", model, shapes)
    assert (scores["labelled"], scores["per_class"].keys()) == (100, {"background", "sky"})
    assert scores["notes"][0] == "Read as at export: --background class --rename top=sky."
    assert as_json("evaluate", model, shapes, "--background", "unknown")["not_measured"] == ["background"]
    assert as_json("evaluate", model, labelled(1))["not_in_model"] == ["grass", "brick"]  # masks list none
