"""The live page in headless Chromium."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

NAME = "<img src=x onerror=alert(1)> & co"
CONFIG = f"""
[http]
password = "sesame"
[cameras."{NAME}"]
labels_size = "none"
zones."<b>top</b>" = [[0, 0], [1, 0], [1, 0.25], [0, 0.25]]
rules.open = {{ zone = "<b>top</b>", classes = "sky", above = 0.1, hold = 0 }}
[cameras.absent]
"""


@pytest.fixture
def page(program):
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page(http_credentials={"username": "me", "password": "sesame"})
        browser.close()


def test_the_page_shows_each_camera_and_saves_its_frame(page, start, familiar):
    daemon, frame = start(CONFIG), familiar[0]
    address, sender = daemon.address("http"), daemon.sender(NAME)
    fetched, faults = [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    sender.send(frame)  # before anyone watches
    page.goto(address)
    expect.set_options(timeout=30_000)
    card, absent = page.locator("article").first, page.locator("article").last
    expect(card.locator("h2")).to_have_text(NAME)
    expect(card.locator("img")).to_have_js_property("naturalWidth", 160)
    expect(card.locator(".legend")).to_contain_text("grass")
    expect(card.locator(".zones")).to_contain_text("Zone: <b>top</b>")
    expect(card.locator("polygon")).to_have_count(1)
    expect(card.locator(".rules")).to_contain_text("open: on")
    expect(card.locator(".stages")).to_contain_text("decode")
    expect(card.locator(".chart rect").first).to_be_attached()
    expect(absent.locator(".status")).to_have_text("silent")
    expect(absent.locator(".save")).to_be_hidden()

    with page.expect_download() as saving:
        card.locator(".save").click()
    assert saving.value.suggested_filename.startswith("img-src-x-onerror-alert-1-co-")
    assert np.array_equal(cv2.imread(str(saving.value.path())), frame)

    sender.send(frame)
    expect(card.locator(".rate")).not_to_have_text("0.0")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert faults == []
    assert all(url.removeprefix("blob:").startswith(address) for url in fetched)

    daemon.process.terminate()
    expect(page.locator("#summary")).to_contain_text("does not answer")


def test_the_daemon_loads_nothing_for_drawing_until_a_picture_is_asked_for(start, frame):
    daemon = start()
    daemon.sender("a").send(frame, "rgb8")
    daemon.settle("a", 1)

    def has_opencv():
        return "cv2" in Path(f"/proc/{daemon.process.pid}/maps").read_text()

    assert not has_opencv()
    assert daemon.get("overlay.jpg?camera=a")[1].startswith(b"\xff\xd8")
    assert has_opencv()
    assert daemon.get("overlay.jpg?camera=b")[0] == daemon.get("../page.py")[0] == 404
