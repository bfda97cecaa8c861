"""The units, alert rules and dashboard that `textond files` hands out, checked by the real tools."""

import json
import re
import subprocess
import sys
import urllib.parse
import urllib.request

import pytest
from click.testing import CliRunner

from textond.daemon.cli.main import main

UNITS = ["textond.service", "textond-camera@.service"]


@pytest.fixture
def shipped(tmp_path):
    assert CliRunner().invoke(main, ["files", str(tmp_path)]).exit_code == 0
    return tmp_path


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_an_edited_copy_is_not_overwritten(shipped):
    (shipped / "config/textond.toml").write_text("mine")
    assert "left as it is" in CliRunner().invoke(main, ["files", str(shipped)]).output
    assert (shipped / "config/textond.toml").read_text() == "mine"


@pytest.mark.parametrize("name", UNITS)
def test_units_are_valid_and_have_an_exposure_of_at_most_2(shipped, program, name):
    unit = shipped / "systemd" / name
    unit.write_text(unit.read_text().replace("/opt/textond/bin/textond", sys.executable))
    run(program("systemd-analyze"), "verify", "--recursive-errors=no", "--man=no", unit)
    run(program("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit)


def test_alert_rules_pass_their_tests(shipped, program):
    run(program("promtool"), "check", "config", shipped / "config/prometheus.yml")
    run(program("promtool"), "test", "rules", shipped / "config/alerts-test.yml")
    alerts = re.findall(r"alert: (\w+)", (shipped / "config/alerts.yml").read_text())
    assert alerts == re.findall(r"alertname: (\w+)", (shipped / "config/alerts-test.yml").read_text())


def test_every_dashboard_query_returns_data_from_a_live_daemon(
    shipped, program, start, familiar, best_model, free_port, eventually
):
    prometheus, address = program("prometheus"), f"127.0.0.1:{free_port()}"
    daemon = start(f"""
        [cameras.yard]
        model = "{best_model}"
        zones.all = [[0, 0], [1, 0], [1, 1], [0, 1]]
        rules.open = {{ classes = "sky", above = 0.1, hold = 0 }}
        [cameras.absent]
        [mqtt]
        host = "127.0.0.1"
        port = {free_port()}
    """)
    instance, scrape = daemon.address("http").split("/")[2], shipped / "config/prometheus.yml"
    dead = f"127.0.0.1:{free_port()}"
    scrape.write_text(
        scrape.read_text().replace("127.0.0.1:7450", f'{instance}", "{dead}').replace("15s", "250ms")
    )
    sender, client = daemon.sender("yard"), daemon.client()

    def ask(path, **query):
        sender.send(familiar[0])
        client.segment(familiar[0], camera="yard")
        url = f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(query)}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
                return json.load(response)["data"]
        except OSError:
            return {}

    def series(query):
        return [each for each in ask("query", query=query).get("result", []) if each["value"][1] != "NaN"]

    dashboard = json.loads((shipped / "config/grafana-dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    variables = [each["query"] for each in dashboard["templating"]["list"] if each["type"] == "query"]
    hosts, cameras = (re.fullmatch(r"label_values\((.*), \w+\)", each)[1] for each in variables)
    queries += [f"{hosts} == 1", cameras]
    alerts = (shipped / "config/alerts.yml").read_text()
    queries += re.findall(r"textond_\w+(?:\{.*?\})?", alerts)
    flags = [
        f"--config.file={scrape}",
        f"--storage.tsdb.path={shipped}/data",
        f"--web.listen-address={address}",
    ]
    with subprocess.Popen([prometheus, *flags], stderr=subprocess.DEVNULL) as process:
        try:
            for query in queries:
                for name, value in {"$instance": instance, "$camera": ".*", "$__rate_interval": "1m"}.items():
                    query = query.replace(name, value)
                found = eventually(lambda query=query: series(query))
                assert {each["metric"]["instance"] for each in found} == {instance}, query
            firing = series('ALERTS{alertname="TextondCameraSilent"}')
            assert [each["metric"]["camera"] for each in firing] == ["absent"]
            # A host that has never answered is on offer too, and shows as down.
            offered = {each["metric"]["instance"] for each in eventually(lambda: series(f"{hosts} == 0"))}
            assert offered == {dead}
            (down,) = series(dashboard["panels"][0]["targets"][0]["expr"].replace("$instance", dead))
            assert down["value"][1] == "0"
        finally:
            process.kill()
