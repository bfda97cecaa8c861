import io
import json
import resource
import signal
import zipfile

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from textond.pipeline.errors import InputError
from textond.trainer.datasets import load_dataset
from textond.trainer.datasets.formats.painted import MANIFEST, Setup
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.labelling import strokes_png
from textond.trainer.paint.project import Outdated, Project
from textond.trainer.paint.strokes import Stroke


def band(value, top, bottom):
    return Stroke(shape="polygon", value=value, points=[(-1, top), (2, top), (2, bottom), (-1, bottom)])


def with_classes(project, *classes):
    entries = [{"name": name, "colour": "#123456", "values": values} for name, values in classes]
    project.edit_setup(Setup(classes=entries), project.setup_tag)


def shares(folder):
    dataset = load_dataset(folder)
    return dict(zip(dataset.classes, (dataset.pixels() / (120 * 160)).round(1).tolist(), strict=True))


@pytest.fixture
def striped(project):
    for value, rows in enumerate([(0, 0.1), (0.2, 0.4), (0.5, 0.8)]):
        project.paint("a", band(value, *rows))
    return project


def test_a_tap_leaves_a_round_dot_where_it_was_made():
    values = np.full((100, 200), 255, np.uint8)
    Stroke(shape="line", points=[(0.25, 0.5)], value=3, width=0.1).draw(values)
    rows, columns = np.nonzero(values == 3)
    assert (columns.mean(), rows.mean()) == pytest.approx((49.5, 49.5), abs=0.6)
    assert len(rows) == pytest.approx(np.pi * 10**2, rel=0.15)


def test_a_project_is_a_data_set_also_as_a_zip(striped, tmp_path):
    with zipfile.ZipFile(tmp_path / "p.zip", "w") as archive:
        for path in striped.folder.rglob("*.*"):
            archive.write(path, path.relative_to(tmp_path))
    assert shares(striped.folder) == shares(tmp_path / "p.zip") == {"sky": 0.1, "grass": 0.2, "brick": 0.3}
    assert load_dataset(striped.folder).colours[2] == (255, 0, 0)


def test_classes_are_renamed_merged_and_deleted_without_touching_a_mask(striped):
    mask = (striped.folder / "masks/a.png").read_bytes()
    with_classes(striped, ("# a:1,2,3", [2, 0]), ("lawn", [1]))
    assert shares(striped.folder) == {"# a:1,2,3": 0.4, "lawn": 0.2}
    with_classes(striped, ("sky", [0]), ("lawn", [1]))
    assert shares(striped.folder) == {"sky": 0.1, "lawn": 0.2}
    assert striped.manifest.next_value == 3  # a new class must not inherit the deleted one's strokes
    with pytest.raises(Outdated, match="deleted"):
        striped.paint("a", band(2, 0, 1))
    assert (striped.folder / "masks/a.png").read_bytes() == mask


def test_every_kind_of_edit_is_undone_and_redone_on_disk(striped):
    def on_disk():
        again = Project(striped.folder, Changes())
        return again.setup, again.painted(), sorted(again.manifest.frames)

    states = [on_disk()]
    for edit in (
        lambda: striped.paint("b", band(0, 0, 0.5)),
        lambda: striped.paint("a", band(255, 0, 0.3)),
        lambda: with_classes(striped, ("sky", [0, 1, 2])),
        lambda: striped.remove_frame("a"),
    ):
        edit()
        states.append(on_disk())
        assert states[-1] != states[-2]
    assert [(striped.undo(), on_disk())[1] for _ in range(4)] == states[-2::-1]
    assert [(striped.redo(), on_disk())[1] for _ in range(4)] == states[1:]


def test_an_edit_of_an_older_setup_is_refused(project):
    tag = project.setup_tag
    with_classes(project, ("sky", [0]))
    with pytest.raises(Outdated):
        project.edit_setup(Setup(), tag)
    assert len(project.setup.classes) == 1


def test_what_was_seen_of_one_cameras_table_is_not_held_against_another(project):
    project.update(in_config={"zones": {"drive": [[0, 0], [1, 0], [1, 1]]}})
    project.edit_setup(Setup(camera="roof"), project.setup_tag)
    assert project.manifest.in_config == {}


def test_strokes_are_drawn_solid_and_wide_areas_let_the_picture_through(project):
    values = np.full((360, 640), 255, np.uint8)
    values[20:32], values[100:300] = 0, 1
    drawn = np.array(Image.open(io.BytesIO(strokes_png(values, project.setup.classes))).convert("RGBA"))
    assert (drawn[20:32] == (0, 0, 255, 255)).all() and (drawn[[100, 299]] == (0, 255, 0, 255)).all()
    assert 0.02 < (drawn[110:290, :, 3] > 0).mean() < 0.15 and not drawn[values == 255, 3].any()


def test_a_write_that_fails_halfway_changes_nothing(striped):
    before = {path: path.read_bytes() for path in striped.folder.rglob("*") if path.is_file()}
    masks, limits = striped.masks, resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
    try:
        for edit in (lambda: striped.paint("a", band(1, 0, 1)), lambda: with_classes(striped), striped.undo):
            with pytest.raises(OSError, match="too large"):
                edit()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path: path.read_bytes() for path in striped.folder.rglob("*") if path.is_file()} == before
    assert (striped.masks, len(striped.setup.classes), striped.history["redo"]) == (masks, 3, False)


def test_a_later_format_is_refused_by_the_app_and_by_export(striped):
    (striped.folder / MANIFEST).write_text(json.dumps({"format": 2, "anything": "else"}))
    for read in (lambda: Project(striped.folder, Changes()), lambda: load_dataset(striped.folder)):
        with pytest.raises(InputError, match=r"format 2.*upgrade"):
            read()


def test_a_frame_cannot_name_a_file_outside_the_project(project):
    (project.folder / MANIFEST).write_text(json.dumps({"frames": {"../../other": "x"}}))
    with pytest.raises(InputError, match="frames"):
        Project(project.folder, Changes())


@pytest.mark.parametrize(
    ("names", "rules", "message"),
    [
        (["Snow", " snow"], [], "already a class named 'snow'"),
        (["void"], [], "means 'unlabelled'"),
        ([" "], [], "1 to 60 characters"),
        (["snow"], [{"name": "r", "classes": ["ice"], "above": 0.5}], "needs 'ice'"),
        (["snow"], [{"name": "r", "classes": ["snow"], "zone": "roof", "above": 0.5}], "needs 'roof'"),
    ],
)
def test_a_setup_that_the_daemon_would_refuse_is_refused_at_once(names, rules, message):
    classes = [{"name": name, "colour": "#000000", "values": [value]} for value, name in enumerate(names)]
    with pytest.raises(ValidationError, match=message):
        Setup(classes=classes, rules=rules)
