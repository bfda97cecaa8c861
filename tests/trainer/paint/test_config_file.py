import tomllib

import pytest

from textond.daemon.config.reading import load_config
from textond.pipeline.errors import InputError
from textond.trainer.datasets.formats.painted import Setup
from textond.trainer.paint.export.config_file import ConfigFile

CORNERS = [[0.0, 0.0], [1.0, 0.0], [1.0, 0.5]]
CLASSES = [{"name": "snow", "colour": "#ffffff", "values": [0]}]
EXISTING = """# my cameras
model = "yard.model"  # shared

[cameras.yard]
fps = 2  # enough

[cameras.roof]  # the other one
zones.top = [[0, 0], [1, 0], [1, 1]]

[http]
password = "sesame"

[cameras.yard.zones]
drive = [[0, 0], [1, 0], [1, 0.5]]  # measured in May

[cameras.yard.rules.deep]
zone = "drive"  # where the car stands
classes = "snow"
above = 0.3
"""


def export(path, setup, seen, source=None):
    config = ConfigFile(path, setup.camera)
    setup, seen = config.merged_into(setup, seen)
    return setup, config.save(setup, seen, config.model_to_write(), source)


def changed(setup, **keys):
    return Setup.model_validate(setup.model_dump() | keys)


def test_names_stay_text_in_a_new_config(tmp_path):
    name = 'a "b".c\n[x] ../雪'
    rule = {"name": name, "zone": name, "classes": ["snow"], "below": 0.2}
    setup = Setup(camera=name, classes=CLASSES, zones=[{"name": name, "corners": CORNERS}], rules=[rule])
    export(path := tmp_path / "textond.toml", setup, {}, "rtsp://me:secret@camera.example/1")
    camera = load_config(path).camera(name)
    assert (camera.rules[name].zone, camera.rules[name].below, list(camera.zones)) == (name, 0.2, [name])
    assert camera.model.parent == tmp_path
    assert "secret" in camera.source.get_secret_value() and path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_existing_config_keeps_its_comments_cameras_and_permissions(tmp_path, ending):
    (path := tmp_path / "textond.toml").write_bytes(EXISTING.replace("\n", ending).encode("utf-8-sig"))
    path.chmod(0o640)
    setup, seen = ConfigFile(path, "yard").merged_into(Setup(camera="yard", classes=CLASSES), {})
    rules = [setup.rules[0].model_dump() | {"above": 0.4}, {"name": "any", "classes": ["snow"], "above": 0.1}]
    export(path, changed(setup, rules=rules), seen, "rtsp://me:secret@camera.example/1")

    text, config = path.read_text(), load_config(path)
    assert [line for line in EXISTING.splitlines() if "#" in line and line not in text] == []
    assert {name: rule.above for name, rule in config.camera("yard").rules.items()} == {
        "deep": 0.4,
        "any": 0.1,
    }
    assert (config.camera("yard").model.name, config.camera("roof").model.name) == (
        "yard-2.model",
        "yard.model",
    )
    assert list(config.camera("roof").zones) == ["top"]
    assert path.stat().st_mode & 0o777 == 0o640 and "secret" not in text


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[live]\nreuse = false\n",
        "[cameras.roof]\nfps = 1\n",
        "cameras = { yard = { fps = 1 } }\n",
        "[cameras]\nyard.fps = 1\n[http]\nlisten = 'off'\n",
        "[cameras.yard]\nzones.old = [[0, 0], [1, 0], [1, 1]]\n"
        "rules.r = { classes = 'snow', above = 0.5 }\nfps = 1",
        "[cameras.yard.zones]\nold = [[0, 0], [1, 0], [1, 1]]\n",
    ],
)
def test_every_way_of_writing_the_tables_is_updated(tmp_path, text):
    (path := tmp_path / "textond.toml").write_text(text)
    before = load_config(path)
    rule = {"name": "new", "zone": "new", "classes": ["snow"], "above": 0.1}
    setup = Setup(camera="yard", classes=CLASSES, zones=[{"name": "new", "corners": CORNERS}], rules=[rule])
    export(path, setup, {})
    after = load_config(path)
    old, new = before.camera("yard"), after.camera("yard")
    assert ({*new.zones}, {*new.rules}, new.fps) == ({*old.zones, "new"}, {*old.rules, "new"}, old.fps)
    assert (new.model.name, after.live, after.http) == ("yard.model", before.live, before.http)


def test_edits_in_the_file_and_in_the_app_both_survive(tmp_path):
    zones = [{"name": name, "corners": CORNERS} for name in ("kept", "deleted-in-app", "deleted-in-file")]
    rules = [{"name": "deep", "classes": ["snow"], "above": 0.3}]
    setup, seen = export(path := tmp_path / "t.toml", Setup(classes=CLASSES, zones=zones, rules=rules), {})
    by_hand = path.read_text().replace("above = 0.3", "above = 0.6").replace("deleted-in-file", "# gone")
    path.write_text(by_hand + '\n[cameras.camera.rules.foreign]\nclasses = ["ice"]\nabove = 0.5\n')

    setup, seen = export(path, changed(setup, zones=[zones[0], zones[2]]), seen)
    camera = tomllib.loads(path.read_text())["cameras"]["camera"]
    assert list(camera["zones"]) == [zone.name for zone in setup.zones] == ["kept"]
    assert camera["rules"]["deep"]["above"] == setup.rules[0].above == 0.6
    assert camera["rules"]["foreign"]["classes"] == ["ice"]


@pytest.mark.parametrize("text", ["model = ", "cameras = 3"])
def test_a_broken_config_is_left_alone(tmp_path, text):
    (path := tmp_path / "textond.toml").write_text(text)
    with pytest.raises(InputError, match="left alone"):
        ConfigFile(path, "yard")
