"""The page in headless Chromium, through to a daemon that serves what was exported."""

import resource
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from textond.client import Client, EventSubscriber
from textond.daemon.launch import LocalDaemon
from textond.trainer.datasets import load_dataset

BRICK = "<img src=x onerror=alert(1)> & brick"
ZONE = '<b>top</b> "zone"'


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def on_screen(page, x, y):
    """Where a point of the unzoomed 4:3 picture is."""
    expect(page.locator(".stage")).to_have_attribute("aria-busy", "false")
    box = page.locator(".stage").bounding_box()
    width = min(box["width"] - 20, (box["height"] - 20) * 4 / 3)
    return box["x"] + box["width"] / 2 + (x - 0.5) * width, box["y"] + box["height"] / 2 + (
        y - 0.5
    ) * width * 0.75


def drag(page, start, end, **options):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down(**options)
    page.mouse.move(*on_screen(page, *end), steps=2)
    page.mouse.up(**options)


def click_corners(page, corners):
    for corner in corners:
        page.mouse.click(*on_screen(page, *corner))
    page.keyboard.press("Enter")


def saved(page):
    expect(page.locator(".status .badge")).to_have_text("Saved")


def mask(project, frame="a"):
    return cv2.imread(str(project.folder / f"masks/{frame}.png"), cv2.IMREAD_UNCHANGED)


def paint_scene(page, labels):
    rows, columns = np.nonzero(labels == 2)
    (left, right), (top, bottom) = np.percentile(columns, [8, 92]) / 160, np.percentile(rows, [12, 88]) / 120
    for key, start, end in [
        ("1", (0.03, 0.04), (0.97, 0.11)),
        ("2", (0.03, 0.88), (0.97, 0.95)),
        ("3", (left, top), (right, bottom)),
    ]:
        page.keyboard.press(key)
        drag(page, start, end)


def test_from_no_footage_to_a_daemon_whose_rule_fires(start, visit, footage, scene, tmp_path):
    app = start(folder := tmp_path / "my yard")
    page = visit(app)
    with page.expect_file_chooser() as chooser:
        button(page, "Choose files").click()
    chooser.value.set_files(sorted(footage.iterdir()))

    for name in ("sky", "grass", BRICK):
        page.get_by_label("New class").fill(name)
        page.keyboard.press("Enter")
        expect(button(page, name)).to_have_attribute("aria-pressed", "true")
    for index, frame in enumerate(app.settled()["frames"][:3]):
        page.locator(".filmstrip .card").nth(index).click()
        paint_scene(page, scene(int(frame["caption"][11:13]))[1])
    page.locator(".least-sure .card").first.click()
    page.mouse.move(*on_screen(page, 0.5, 0.95))
    expect(page.locator(".readout")).to_contain_text("grass")

    button(page, "Zones and rules").click()
    button(page, "Draw a zone").click()
    click_corners(page, [(0.02, 0.02), (0.98, 0.02), (0.98, 0.13), (0.02, 0.13)])
    expect(page.get_by_label("Name of zone 1")).to_be_focused()
    page.keyboard.type(ZONE)
    page.keyboard.press("Enter")
    button(page, "Add a rule").click()
    expect(page.locator(".timeline")).to_contain_text("amber: unknown until")
    page.get_by_label("Hold of rule 1", exact=True).fill("0")
    page.keyboard.press("Tab")
    expect(page.locator(".timeline .badge").first).to_have_text("sky: on once, 100% of the footage")
    chart = page.locator(".chart")
    chart.click(position={"x": chart.bounding_box()["width"] - 12, "y": 40})
    expect(page.locator(".toolbar .caption")).to_have_text("2024-05-01 11:00:00")

    button(page, "Export").click()
    button(page, "Train and export").click()
    button(page, "Cancel").click()
    expect(page.get_by_text("No model yet")).to_be_visible()
    button(page, "Train and export").click()
    expect(page.get_by_text("textond check passed").or_(page.locator(".export .notice.bad"))).to_have_text(
        "textond check passed"
    )
    expect(page.locator(".verdict")).to_contain_text("Share error")
    assert page.locator(".margins th:first-child").all_inner_texts()[1:] == [ZONE, "Whole frame"]
    widest = int(page.locator(".margins td").last.inner_text().removeprefix("± "))

    serve, send = (shlex.split(text) for text in page.locator(".command pre").all_inner_texts())
    assert serve[:2] == ["textond", "serve"]
    expect(page.get_by_text("This plays your footage once")).to_be_visible()
    with (
        LocalDaemon(*serve[2:], "--workers=1") as daemon,
        Client(daemon.wait_until_ready().address("requests")) as client,
    ):
        picture, truth = scene(40)
        result = client.segment(picture)
        assert list(result.classes) == ["sky", "grass", BRICK] and (result.labels == truth).mean() > 0.9
        seen = [client.segment(cv2.imread(str(path))) for path in footage.iterdir()]
        assert widest == pytest.approx(max(100 * each.margin for each in seen if not each.reason), abs=1)
        with EventSubscriber(daemon.address("labels")) as events:
            program = Path(sys.executable).with_name(send[0])
            flags = [f"--frames={daemon.address('frames')}", "--fps=5", "--loop"]
            with subprocess.Popen([program, *send[1:], *flags]) as sender:
                try:
                    while (event := events.receive(timeout=60)).rule is None:
                        pass
                finally:
                    sender.kill()
        assert (event.camera, event.rule, event.state) == ("my yard", "sky", "on")

    # The way back: a second model replaces the first only once they have been compared.
    first = (folder / "my_yard.model").read_bytes()
    page.get_by_label("fast", exact=True).dispatch_event("click")
    page.get_by_label("Learn from the unpainted footage too").uncheck()
    button(page, "Train and export").click()
    expect(page.locator(".pair")).to_have_count(3)
    expect(page.get_by_role("row", name="Preset")).to_have_text("Presetbestfast")
    assert (folder / "my_yard.model").read_bytes() == first
    button(page, "Replace the old model").click()
    expect(page.get_by_text("textond check passed")).to_be_visible()
    assert [path.read_bytes() == first for path in sorted(folder.glob("my_*.model"))] == [True, False]

    button(page, "Zones and rules").click()
    page.get_by_label("Labelled by").select_option(label="Exported model")
    drag(page, (0.98, 0.13), (0.9, 0.6))
    app.until(lambda state: state["served"] == 12)
    expect(page.locator(".timeline")).to_contain_text("exported model's margins")
    button(page, "Export").click()
    button(page, "Update the config").click()
    expect(page.get_by_text("textond check passed")).to_be_visible()
    assert app.state()["setup"]["zones"][0]["corners"][2] == pytest.approx([0.9, 0.6], abs=0.01)
    assert str(app.state()["setup"]["zones"][0]["corners"]) in (folder / "textond.toml").read_text()


def test_tools_and_classes(start, visit, project):
    app = start(project.folder)
    page = visit(app, has_touch=True)
    on_screen(page, 0, 0)
    page.keyboard.press("2")
    page.keyboard.press("p")
    click_corners(page, [(0.25, 0.25), (0.75, 0.25), (0.75, 0.75), (0.25, 0.75)])
    page.keyboard.press("e")
    drag(page, (0.5, 0.1), (0.5, 0.9))
    saved(page)
    assert (mask(project)[60, [30, 60, 80, 100]] == [255, 1, 255, 1]).all()
    page.keyboard.press("Control+z")
    expect(button(page, "Redo")).to_be_enabled()
    assert (mask(project) == 1).mean() == pytest.approx(0.25, abs=0.02)

    # Two fingers zoom about the middle and paint nothing; one finger then paints in the zoomed view.
    page.keyboard.press("1")
    touch = page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 0.1), ("touchMove", 0.2), ("touchEnd", None)):
        places = [on_screen(page, 0.5 + side * reach, 0.5) for side in (-1, 1)] if reach else []
        points = [{"x": x, "y": y, "id": index} for index, (x, y) in enumerate(places)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.touchscreen.tap(*on_screen(page, 0.9, 0.5))
    app.until(lambda state: 0 in state["frames"][0]["values"])
    assert np.argwhere(mask(project) == 0).mean(axis=0) == pytest.approx([60, 112], abs=3)

    # Once a pen has painted, a finger no longer does.
    page.keyboard.press("f")
    page.keyboard.press("3")
    for kind in ("mousePressed", "mouseReleased"):
        x, y = on_screen(page, 0.1, 0.1)
        touch.send(
            "Input.dispatchMouseEvent", {"type": kind, "x": x, "y": y, "button": "left", "pointerType": "pen"}
        )
    page.touchscreen.tap(*on_screen(page, 0.1, 0.9))
    saved(page)
    assert mask(project)[[12, 108], 16].tolist() == [2, 255]

    button(page, "Edit brick").click()
    page.get_by_label("Name", exact=True).fill("GRASS")
    button(page, "Save").click()
    expect(page.locator(".toast")).to_contain_text("there is already a class named 'grass'")
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    button(page, "Edit grass").click()
    page.get_by_label("Merge into").select_option(label="brick")
    expect(button(page, "grass")).to_have_count(0)
    dataset = load_dataset(project.folder)
    assert dataset.classes == ["sky", "brick"] and dataset.pixels()[1] == np.isin(mask(project), (1, 2)).sum()


def test_no_stroke_is_lost_to_a_second_tab_a_full_disk_a_reload_or_a_kill(start, visit, project):
    app = start(project.folder)
    page, other = visit(app), visit(app)
    drag(page, (0.1, 0.1), (0.9, 0.1))
    drag(other, (0.1, 0.3), (0.9, 0.3))
    saved(page), saved(other)

    limits = resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(app.process.pid, resource.RLIMIT_FSIZE, (50, limits[1]))
    drag(page, (0.1, 0.5), (0.9, 0.5))
    expect(page.locator(".problems")).to_contain_text("1 stroke not saved: File too large")
    page.reload()
    expect(page.locator(".problems")).to_contain_text("1 stroke not saved")

    app.process.kill()
    drag(page, (0.1, 0.7), (0.9, 0.7))
    expect(page.locator(".problems")).to_contain_text("2 strokes not saved: the app does not answer")
    start(project.folder, port=app.port)
    saved(page)
    assert mask(project)[[12, 36, 60, 84, 108], 80].tolist() == [0, 0, 0, 0, 255]


def test_any_moment_of_a_dropped_video_can_be_added(start, visit, tmp_path):
    video = cv2.VideoWriter(
        str(path := tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120)
    )
    for number in range(40):
        video.write(np.full((120, 160, 3), 6 * number, np.uint8))
    video.release()
    page = visit(start(tmp_path / "p"))
    expect(page.locator(".dropzone")).to_be_visible()
    dropped = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": dropped})
    button(page, "Find a moment").click()
    expect(page.locator("output")).to_have_text("0:00:00.0")
    for step in ("+1 s", "+1 s", "−0.1 s"):
        button(page, step).click()
    page.locator("dialog").get_by_text("Paint this frame").click()
    expect(page.locator(".toolbar .caption")).to_have_text("0:01.9 · clip.avi")
    frame = page.url.partition("frame=")[2]
    assert cv2.imread(str(tmp_path / f"p/images/{frame}.jpg")).mean() == pytest.approx(6 * 19, abs=2)
