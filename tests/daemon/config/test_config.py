import re
from importlib.resources import files

import pytest
from click.testing import CliRunner

from textond.daemon.cli.main import main
from textond.daemon.config import schema
from textond.daemon.config.reading import load_config

SHIPPED = files("textond.config") / "textond.toml"
RULE = '[cameras.a.rules.r]\nclasses = "sky"\n'


@pytest.fixture
def check(tmp_path, tiny_model):
    def check(text, *flags):
        (tmp_path / "textond.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        arguments = ["check", "--config", tmp_path / "textond.toml", "--model", tiny_model, *flags]
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    return check


@pytest.mark.parametrize(
    "text, message",
    [
        ("wokers = 2", "wokers: unknown key; did you mean 'workers'?"),
        ("[live]\nworkers = 2", "live.workers: unknown key; it belongs at the top"),
        ('frames = "ipc://x"', "frames: unknown key; it belongs under [sockets]"),
        ('[cameras."front door"]\nfsp = 2', "cameras.\"front door\".fsp: unknown key; did you mean 'fps'?"),
        (RULE + "above = 0.5\nholt = 1", "cameras.a.rules.r.holt: unknown key; did you mean 'hold'?"),
        ('workers = "two"', "workers: should be a whole number"),
        ("[limits]\nstuck_after = nan", "limits.stuck_after"),
        ("[live]\nmax_novelty = nan", "live.max_novelty"),
        ('[[cameras]]\nname = "a"', "cameras: should be a table"),
        ("[cameras.a.zones]\nz = [[0, 0], [640, 0], [0, 480]]", "cameras.a.zones.z: corners run from 0 to 1"),
        ("[cameras.a.zones]\nz = [[0, 0], [1, 1]]", "at least three"),
        ("[cameras.a.zones]\nz = [[0, 0], [0.5, 0.5], [1, 1]]", "no area"),
        (RULE + "above = 30", "cameras.a.rules.r.above: Input should be less than or equal to 1"),
        (RULE, "give either above or below"),
        (RULE + "above = 0.3\nclear = 0.4", "clear must not be greater"),
        (RULE + 'above = 0.3\nout_of = ["grass"]', "list all of classes"),
        (RULE + 'above = 0.3\nzone = "z"', "uses the zone 'z'"),
        (RULE.replace("sky", "Skyy") + "above = 0.3", "no class 'Skyy'; did you mean 'sky'?"),
        ("[cameras.a]\nfps = 0.01\nsilent_after = 30", "set its silent_after to at least 200"),
        ('[cameras.a]\nmodel = "absent.model"', "absent.model"),
        ('[cameras.a]\nmodel = "textond.toml"', "cameras.a.model"),
        ('[sockets]\nframes = "localhost:1"', "sockets.frames: 'localhost:1' must look like tcp://"),
        ('[sockets]\nlabels = "tcp://*:7452"', "open to anyone"),
        ('[sockets]\nlabels = ["ipc://x", "tcp://eth0:7452"]', "open to anyone"),
        ('[sockets]\nsecret_key = "k"', "needs both"),
        ('[sockets]\nsecret_key = "k"\nallowed_clients = "."', "sockets.secret_key: cannot read"),
        ('[sockets]\nsecret_key = "k"\nallowed_clients = "."\nimagezmq = "tcp://*:1"', "cannot use CURVE"),
        ('[http]\nlisten = "7450"', "http.listen"),
        ("[mqtt]\nport = 1", "mqtt.host: this key is required"),
        ("workers = ", "not valid TOML"),
        ("workers = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_check_names_the_bad_key_and_the_fix(check, text, message):
    result = check(text)
    assert result.exit_code == 1
    assert message in result.output


@pytest.mark.parametrize(
    "line", ["password = 123456789", 'pasword = "123456789"', 'source = "ftp://u:123456789@host/"']
)
def test_errors_never_repeat_a_password(check, line):
    result = check(f"[cameras.a]\n{line}")
    assert result.exit_code == 1
    assert "123456789" not in result.output


def test_good_configs_pass(check):
    assert check(SHIPPED.read_text()).exit_code == 0
    assert check("[cameras.a]\nfps = 0.01").exit_code == 0
    assert check("\ufeff[live]\r\nfrozen_after = inf\r\nmax_novelty = inf\r\n").exit_code == 0
    assert check('[sockets]\nlabels = "tcp://*:7452"', "--insecure").exit_code == 0
    assert check('[sockets]\nlabels = "tcp://*:7452"', "--labels", "tcp://[::1]:7452").exit_code == 0


def test_cameras_inherit_and_paths_start_from_the_config(tmp_path):
    path = tmp_path / "textond.toml"
    path.write_text('model = "m"\n[live]\nreuse = false\n[cameras.a]\nreuse = true\nsource = "clip.mp4"')
    config = load_config(path, {"live.silent_after": 5})
    assert (config.camera("a").reuse, config.camera("other").reuse) == (True, False)
    assert (config.camera("a").model, config.camera("a").silent_after) == (tmp_path / "m", 5)
    assert config.camera("a").source.get_secret_value() == str(tmp_path / "clip.mp4")


def test_the_shipped_config_shows_every_key_and_true_defaults(tmp_path):
    (tmp_path / "all.toml").write_text(re.sub(r"^# ", "", SHIPPED.read_text(), flags=re.MULTILINE))
    config = load_config(tmp_path / "all.toml")
    for section in (config, config.sockets, config.http, config.limits, config.live, config.mqtt):
        assert section.model_fields_set == type(section).model_fields.keys()
    camera = config.cameras["drive"]
    assert (
        camera.model_fields_set
        == schema.CameraConfig.model_fields.keys() - schema.LiveConfig.model_fields.keys()
    )
    assert set().union(*(rule.model_fields_set for rule in camera.rules.values())) == set(
        schema.Rule.model_fields
    )
    assert dict(config.limits) == dict(schema.Limits())
    assert dict(config.live).items() >= schema.LiveConfig().model_dump(exclude_none=True).items()
    assert (config.sockets.frames, config.http.listen) == (
        schema.SocketsConfig().frames,
        schema.HttpConfig().listen,
    )
