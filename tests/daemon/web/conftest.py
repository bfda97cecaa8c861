"""Headless Chromium, for the live page."""

import base64

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect


@pytest.fixture
def visit(browser):
    """Opens a daemon's page. A script error, or a request to anywhere else, fails the test."""
    pages, faults = [], []
    expect.set_options(timeout=30_000)

    def visit(daemon, fragment="", **options):
        page, address = browser.new_page(**options), daemon.address("http")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
        page.card = lambda name: page.locator(".card").filter(has=page.get_by_title(name, exact=True))
        page.goto(address + fragment)
        pages.append(page)
        return page

    yield visit
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="session")
def picture_in():
    """The BGR picture that a page or a card shows."""

    def picture_in(within):
        png = base64.b64decode(
            within.locator("canvas").evaluate("canvas => canvas.toDataURL()").split(",")[1]
        )
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)

    return picture_in
