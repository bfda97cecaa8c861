"""The live page, in a browser, never shows old as new while things happen to the daemon."""

import os
import re
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

CONFIG = '[cameras.slow]\nreuse = false\nrules.open = { classes = "sky", above = 0.1, hold = 0 }\n'
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def shows(segmenter, familiar, picture_in):
    """Waits for a frame's shares, and checks that the picture beside them is the same frame's."""

    def shows(page, bgr):
        labels = segmenter.segment(bgr).labels
        for label, name in enumerate(segmenter.classes):
            floor = int(100 * np.mean(labels == label))
            expect(page.locator(".shares")).to_contain_text(re.compile(rf"{name} ({floor}|{floor + 1})\b"))
        page.keyboard.press("t")
        shown = picture_in(page).astype(int)
        assert min(familiar, key=lambda other: np.abs(shown - other).mean()) is bgr
        page.keyboard.press("t")

    return shows


def test_a_slow_picture_outlasts_a_hidden_tab_and_big_fast_cameras(start, visit, shows, familiar):
    daemon = start(CONFIG)
    results, slow = daemon.subscriber(), daemon.sender("slow")
    slow.send(familiar[0])
    results.receive(30)
    page = visit(daemon, "#camera=slow")
    shows(page, familiar[0])
    page.evaluate(SET_HIDDEN, True)
    slow.send(familiar[1])
    results.receive(30)
    for sender in [daemon.sender(f"fast{number}") for number in range(4)] * 2:
        sender.send(cv2.resize(familiar[0], (1920, 1080)))
        results.receive(30)
    with page.expect_download() as saving:  # the one in view, not the latest
        page.get_by_text("Save frame").click()
    assert np.array_equal(cv2.imread(str(saving.value.path())), familiar[0])
    page.evaluate(SET_HIDDEN, False)
    shows(page, familiar[1])
    shows(visit(daemon, "#camera=slow"), familiar[1])


def test_a_stop_and_a_restart(start, visit, shows, familiar, free_port):
    address = f"--http=127.0.0.1:{free_port()}"
    daemon = start(CONFIG, address)
    daemon.sender("slow").send(familiar[0])
    page = visit(daemon)
    shows(page, familiar[0])
    expect(page.locator("#summary")).to_have_text("The camera is ok")

    daemon.process.terminate()
    expect(page.locator("#summary")).to_contain_text("The daemon does not answer")
    expect(page.locator(".status")).to_have_text("no news")
    expect(page.locator(".shares, .badge.on")).to_have_count(0)
    expect(page.locator(".age")).not_to_have_text(page.locator(".age").inner_text())

    daemon.process.wait()
    daemon = start(CONFIG, address)
    expect(page.locator(".status")).to_have_text("never seen")
    expect(page.locator("canvas")).to_be_hidden()
    daemon.sender("slow").send(familiar[1])
    shows(page, familiar[1])


def test_another_model_a_damaged_one_and_another_password(start, visit, familiar, renamed_model, tmp_path):
    daemon = start(CONFIG)
    sender = daemon.sender("slow")
    sender.send(familiar[0])
    page = visit(daemon)
    expect(page.card("slow")).to_contain_text(re.compile("open is on.*grass"))

    (tmp_path / "test.model").write_bytes(b"damaged")
    assert not daemon.reload()
    expect(page.locator("#summary")).to_have_text("Reload refused")
    expect(page.locator("#notices")).to_contain_text("not a textond model")

    (tmp_path / "test.model").write_bytes(renamed_model("sky", "lawn", "wall"))
    assert daemon.reload()
    expect(page.locator(".status")).to_have_text("waiting")
    expect(page.locator(".shares, .badge.on, .notice")).to_have_count(0)
    expect(page.locator(".picture.old")).to_be_visible()
    sender.send(familiar[1])
    expect(page.card("slow")).to_contain_text(re.compile("open is on.*lawn"))

    with (tmp_path / "textond.toml").open("a") as config:
        config.write('[http]\npassword = "sesame"')
    assert daemon.reload()
    expect(page.locator("#summary")).to_contain_text("The password has changed")
    signed_in = visit(daemon, http_credentials={"username": "me", "password": "sesame"})
    expect(signed_in.card("slow")).to_contain_text("lawn")


def test_an_empty_daemon_a_forgotten_camera_and_a_killed_worker(start, visit, frame):
    daemon = start("[limits]\nforget_after = 0.3")
    page = visit(daemon)
    expect(page.locator(".empty")).to_contain_text("No camera has sent a frame yet")
    sockets = f"--frames {daemon.address('frames')} --requests {daemon.address('requests')}"
    expect(page.locator("pre")).to_have_text(f"textond send VIDEO {sockets}")
    daemon.sender("visitor").send(frame)
    expect(page.locator("main")).to_contain_text(
        re.compile("“visitor” .* was forgotten.*No camera is sending")
    )
    os.kill(*daemon.workers(), signal.SIGKILL)
    expect(page.locator("#summary")).to_have_text("A worker died")


def test_the_daemon_loads_nothing_for_drawing_until_a_picture_is_asked_for(start, frame):
    daemon = start()
    daemon.sender("a").send(frame, "rgb8")
    daemon.settle("a", 1)

    def has_opencv():
        return "cv2" in Path(f"/proc/{daemon.process.pid}/maps").read_text()

    assert (daemon.get("state.json")[0], has_opencv()) == (200, False)
    assert b"data:image/jpeg" in daemon.get("stills.json?camera=a")[1]
    assert has_opencv()
    assert daemon.get("frame?camera=b")[0] == daemon.get("../live_page.py")[0] == 404
