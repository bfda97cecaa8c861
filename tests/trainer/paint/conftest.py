"""The real command, with a tiny backbone, and a real browser to use it with."""

import contextlib
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import httpx2
import pytest
from playwright.sync_api import expect

from textond.trainer.datasets.formats.painted import Setup
from textond.trainer.paint.changes import Changes
from textond.trainer.paint.project import Project

QUICK = {
    "working_size": 160,
    "teacher_tokens": 64,
    "footage_frames": 4,
    "stumps": 64,
    "pools": 2,
    "pool_pictures": 30,
    "candidates": 256,
}
PATIENCE = 240  # seconds; a first run compiles the kernels


class App:
    """`trainer paint` in a process of its own."""

    def __init__(self, *arguments, port=0, **keywords):
        command = [
            Path(sys.executable).with_name("trainer"),
            "paint",
            *arguments,
            f"--port={port}",
            "--no-browser",
        ]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **keywords)
        self.output = ""
        while not (found := re.search(r"http://127.0.0.1:(\d+)/", self.output)):
            line = self.process.stdout.readline()
            assert line, "the app did not start"
            self.output += line
        self.url, self.port = found[0], int(found[1])
        self.http = httpx2.Client(base_url=self.url + "api/", timeout=PATIENCE, trust_env=False)
        self.http.headers["X-Project"] = self.state()["key"]

    def state(self):
        return self.http.get("state").raise_for_status().json()

    def until(self, condition):
        """The first state that meets a condition."""
        deadline = time.monotonic() + PATIENCE
        while not condition(state := self.state()):
            assert time.monotonic() < deadline, state
            time.sleep(0.05)
        return state

    def settled(self):
        return self.until(
            lambda state: (
                not state["footage"]["reading"] and state["teacher"]["status"] in ("waiting", "ready")
            )
        )

    def edit(self, path, body=None):
        return self.http.post(path, json=body).raise_for_status().json()

    def stop(self):
        self.http.close()
        with self.process:
            self.process.send_signal(signal.SIGINT)
            try:
                self.process.wait(30)
            finally:
                self.process.kill()


@pytest.fixture(scope="session")
def launcher(tiny_backbone):
    """A context manager that gives a function to start apps with, and stops them."""
    flags = [f"--backbone={tiny_backbone}", *(f"--set={key}={value}" for key, value in QUICK.items())]

    @contextlib.contextmanager
    def launcher():
        with contextlib.ExitStack() as running:

            def start(*arguments, **keywords):
                running.callback((app := App(*arguments, *flags, **keywords)).stop)
                return app

            yield start

    return launcher


@pytest.fixture
def start(launcher):
    with launcher() as start:
        yield start


@pytest.fixture(scope="session")
def footage(scene, tmp_path_factory):
    """A folder of twelve pictures, an hour apart. The picture of hour n is scene(n)."""
    folder = tmp_path_factory.mktemp("footage")
    for hour in range(12):
        cv2.imwrite(str(folder / f"2024-05-01_{hour:02}0000.png"), scene(hour)[0])
    return folder


@pytest.fixture
def project(scene, tmp_path):
    """A project with the classes sky (0), grass (1) and brick (2), and the unpainted frames a and b."""
    project = Project(tmp_path / "project", Changes())
    classes = [
        {"name": name, "colour": colour, "values": [value]}
        for value, (name, colour) in enumerate(
            {"sky": "#0000ff", "grass": "#00ff00", "brick": "#ff0000"}.items()
        )
    ]
    project.update(setup=Setup(camera="yard", classes=classes))
    for seed, frame in enumerate("ab"):
        project.add_frame(frame, frame.upper(), scene(seed)[0])
    return project


@pytest.fixture
def visit(browser):
    """Opens an app's page. No page may throw an error, or ask any other address for anything."""
    faults = []
    expect.set_options(timeout=1000 * PATIENCE)
    with contextlib.ExitStack() as contexts:

        def visit(app, **options):
            context = contexts.enter_context(
                browser.new_context(viewport={"width": 1200, "height": 720}, **options)
            )
            page = context.new_page()
            page.set_default_timeout(1000 * PATIENCE)
            page.on("pageerror", faults.append)
            page.on(
                "dialog",
                lambda dialog: dialog.accept() if dialog.type == "beforeunload" else faults.append(dialog),
            )
            page.on("request", lambda request: app.url[:-1] in request.url or faults.append(request.url))
            page.goto(app.url)
            return page

        yield visit
    expect.set_options(timeout=None)
    assert faults == []
