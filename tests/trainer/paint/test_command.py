"""`trainer paint` over HTTP: what it opens, and what it refuses."""

import http.server
import itertools
import shlex
import shutil
import threading

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from textond.trainer.cli import main
from textond.trainer.datasets import load_dataset
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.export.exporter import Exporter
from textond.trainer.paint.footage import Footage

STROKE = {"shape": "line", "points": [[0.1, 0.1]], "value": 0, "width": 0.1}


@pytest.fixture(scope="module")
def imported(launcher, tiny_dataset, footage, tmp_path_factory):
    """An app that was given a data set in the project's place."""
    folder = tmp_path_factory.mktemp("imported")
    shutil.copytree(tiny_dataset, folder / "yard")
    with launcher() as start:
        app = start("yard", footage, cwd=folder)
        app.folder = folder
        yield app


def test_a_data_set_opens_as_a_copy_with_the_same_labels(imported, tiny_dataset):
    original, copy = load_dataset(tiny_dataset), load_dataset(imported.folder / "yard-painted")
    assert (copy.classes, copy.pixels().tolist()) == (original.classes, original.pixels().tolist())
    listings = [
        sorted(path.name for path in top.rglob("*")) for top in (imported.folder / "yard", tiny_dataset)
    ]
    assert listings[0] == listings[1]


def test_the_send_command_names_all_of_the_footage(project, footage, tmp_path):
    project.update(footage=(str(footage), str(tmp_path)))
    exporter = Exporter(project, Footage(project, changes := Changes(), 160), changes, None)
    assert shlex.split(exporter.commands()["send"])[-2:] == [str(footage), str(tmp_path)]


def test_unpainted_footage_is_labelled_and_the_least_sure_of_it_is_offered(imported, scene):
    imported.settled()
    state = imported.until(lambda state: state["teacher"]["labelled"] == 24)
    points = imported.http.get("timeline").json()["points"]
    for hour, point in enumerate(points):
        truth = np.bincount(scene(hour)[1].ravel()) / (120 * 160)
        assert point["areas"][0]["shares"] == pytest.approx(truth, abs=0.06)
    listed = {frame["id"] for frame in state["frames"]}
    others = [point for point in points if point["id"] not in listed]
    assert len(points) == 12 and 3 <= len(points) - len(others) <= 8
    assert state["least_sure"][0]["id"] == max(others, key=lambda point: point["areas"][0]["margin"])["id"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_other_origins_and_host_names_are_refused(imported, headers):
    assert imported.http.get("state", headers=headers).status_code == 403
    assert imported.http.post("undo", headers=headers).status_code == 403


def test_an_edit_must_come_from_this_projects_page(imported):
    assert imported.http.post("undo", headers={"X-Project": "another"}).status_code == 403


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("frames/nowhere/paint", STROKE, 404, "no longer in the project"),
        ("frames/nowhere/paint", STROKE | {"points": []}, 400, "points"),
        ("setup", {"setup": {}, "based_on": 0}, 409, "changed elsewhere"),
        ("files/12/keep", None, 400, "no such file"),
        ("files/0/keep?seconds=nan", None, 200, ""),  # a picture has no time to read
        ("export/start", {"preset": "bets", "with_footage": True}, 400, "no preset 'bets'"),
        ("export/accept", None, 409, "no new model"),
        ("footage/drop?name=../outside.jpg", "x", 400, "cannot be used"),
        ("footage/drop?name=notes.txt", "x", 400, "neither a picture nor a video"),
    ],
)
def test_a_bad_request_gets_its_cause(imported, path, body, status, message):
    imported.settled()
    response = imported.http.post(path, json=body)
    assert response.status_code == status and message in response.json().get("error", "")
    assert list((imported.folder / "yard-painted").glob("footage/**/*.*")) == []


def test_a_project_is_open_in_one_process_at_a_time(imported):
    result = CliRunner().invoke(main, ["paint", str(imported.folder / "yard-painted"), "--port=0"])
    assert result.exit_code == 1 and "open in another" in result.output


def test_the_daemons_doubtful_frames_are_offered_as_they_come(start, footage, scene, tmp_path):
    (doubtful := tmp_path / "doubtful").mkdir()
    cv2.imwrite(str(doubtful / "dusk.jpg"), scene(20)[0] // 2)
    app = start(tmp_path / "p", footage, doubtful)
    before = {frame["caption"] for frame in app.settled()["frames"]}
    cv2.imwrite(str(doubtful / "night.jpg"), scene(21)[0] // 5)
    app.edit("footage/survey")
    after = {frame["caption"] for frame in app.settled()["frames"]}
    assert "dusk.jpg" in before and after - before == {"night.jpg"}


def test_a_camera_is_collected_from_and_its_password_is_not_kept(start, scene, tmp_path):
    seeds = itertools.count()

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "image/jpeg")
            self.end_headers()
            self.wfile.write(cv2.imencode(".jpg", scene(next(seeds))[0])[1].tobytes())

    with http.server.HTTPServer(("127.0.0.1", 0), Camera) as camera:
        threading.Thread(target=camera.serve_forever, daemon=True).start()
        app = start(tmp_path / "p", f"http://127.0.0.1:{camera.server_port}/now.jpg?password=sesame")
        assert app.until(lambda state: state["footage"]["read"] >= 2)["frames"]
        camera.shutdown()
    state = app.until(lambda state: state["problems"])
    assert state["problems"][0].startswith("Camera: ")
    assert "sesame" not in f"{state}{app.output}{(tmp_path / 'p/textond-paint.json').read_text()}"


def test_thermal_pictures_keep_their_values_and_damaged_files_are_named(start, scene, tmp_path):
    (folder := tmp_path / "thermal").mkdir()
    for seed in range(3):
        cv2.imwrite(str(folder / f"{seed}.png"), 29_000 + scene(seed)[0][..., 0].astype(np.uint16))
    (folder / "broken.jpg").write_bytes(b"not a picture")
    app = start(tmp_path / "p", folder)
    state = app.until(lambda state: not state["footage"]["reading"])
    assert "broken.jpg" in state["problems"][0]
    frame = state["frames"][0]["id"]
    assert (
        cv2.imdecode(np.frombuffer(app.http.get(f"frames/{frame}/picture").content, np.uint8), 0).std() > 30
    )

    classes = [{"name": str(value), "colour": "#000000", "values": [value]} for value in (0, 1)]
    app.edit("setup", {"setup": {"classes": classes}, "based_on": state["setup_tag"]})
    app.edit(f"frames/{frame}/paint", STROKE)
    app.edit(f"frames/{frame}/paint", STROKE | {"value": 1, "points": [[0.9, 0.9]]})
    low, high = load_dataset(tmp_path / "p").levels
    assert 28_900 < low < high < 29_400
