"""The examples and tables in the daemon's docs, against the real thing."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from textond.client import encodings, protocol
from textond.daemon.config.reading import load_config
from textond.daemon.outputs import state_metrics

DOCS = Path(__file__).parents[2] / "docs"


def blocks(language, *pages):
    texts = [(DOCS / f"{page}.md").read_text() for page in pages]
    return [block for text in texts for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


@pytest.mark.parametrize("example", blocks("toml", "service", "cameras", "zones", "config"))
def test_config_examples_are_valid(tmp_path, example):
    (tmp_path / "example.toml").write_text(example)
    assert load_config(tmp_path / "example.toml") != load_config(None)


@pytest.mark.parametrize("language", ["py", "cpp"])
def test_plain_clients(daemon, program, frame, tmp_path, language):
    command = [sys.executable, DOCS / "examples/client.py"]
    if language == "cpp":
        headers = b"#include <zmq.hpp>\n#include <msgpack/version_master.hpp>"
        if subprocess.run(
            [program("g++"), "-M", "-xc++", "-"], input=headers, capture_output=True
        ).returncode:
            pytest.skip("cppzmq-dev or libmsgpack-cxx-dev is not installed")
        source = DOCS / "examples/client.cpp"
        build = re.search(r"g\+\+ -.*", source.read_text())[0].replace("client.cpp", "{}").split()
        subprocess.run([word.format(source) for word in build], cwd=tmp_path, check=True)
        command = [tmp_path / "client"]
    cv2.imwrite(str(picture := tmp_path / "picture.jpg"), frame)
    command += [picture, daemon.address("requests")]
    result = daemon.client().segment(picture.read_bytes())
    expected = [f"128x96, centre: {result.classes[result.labels[48, 64]]}"]
    expected += [f"{name} {share:.3f}" for name, share in sorted(result.coverage.items())]
    assert subprocess.run(command, capture_output=True, text=True).stdout.splitlines() == expected
    picture.write_text("no picture")
    assert "not a JPEG" in subprocess.run(command, capture_output=True, text=True).stderr


def test_five_line_programs_find_a_daemon_with_no_settings(tiny_model, segmenter, frame, tmp_path):
    cv2.imwrite(str(tmp_path / "picture.jpg"), frame)
    video = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (128, 96))
    video.write(frame)
    video.release()
    with contextlib.ExitStack() as stack:

        def launch(*arguments):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, *arguments], cwd=tmp_path, **pipes)
            )
            stack.callback(process.terminate)
            return process

        log = launch("-m", "textond.daemon.cli.main", "serve", "--model", tiny_model).stdout
        outcome = next(line for line in log if "ready after" in line or "Error" in line)
        if "in use" in outcome:
            pytest.skip("another program has the default ports")
        sending, subscribing, requesting = blocks("python", "protocol")
        subscriber = launch("-c", subscribing)
        assert launch("-c", requesting).communicate()[0].strip() in segmenter.classes
        for _ in range(3):  # by when the subscriber has connected
            assert launch("-c", sending).wait() == 0
        assert subscriber.stdout.readline().startswith("0 (96, 128) {'sky': ")


def test_the_tables_name_every_key_metric_and_alert(daemon, frame):
    def named(page):
        return set(re.findall(r"`([\w*]+)`", (DOCS / f"{page}.md").read_text()))

    reply = daemon.client().segment(frame, confidence=True)
    assert {*reply.fields, *protocol.Header._fields, *encodings.ENCODINGS} <= named("protocol")
    exported = re.findall(r"# TYPE textond_(?!process_)(\w+)", daemon.get("metrics")[1].decode())
    alerts = re.findall(r"alert: (\w+)", (DOCS.parent / "config/alerts.yml").read_text())
    assert {*exported, *state_metrics._MEANINGS, *alerts} <= named("metrics")
