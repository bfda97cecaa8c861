"""What the live page shows, in a browser, of one daemon with cameras in every condition."""

import itertools
import re
import shlex
from urllib.parse import urlencode

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

NAME = "<img src=x onerror=alert(1)> & 屋上"
VIEW = "#" + urlencode({"camera": NAME})
CONFIG = f"""
[cameras."{NAME}"]
labels_size = "none"
zones."<b>top</b>" = [[0, 0], [1, 0], [1, 0.25], [0, 0.25]]
zones."also at the top left" = [[0, 0], [0.5, 0], [0, 0.5]]
zones."a long name in the far corner of the picture" = [[0.97, 0.97], [1, 0.97], [1, 1]]
rules.open = {{ zone = "<b>top</b>", classes = "sky", above = 0.1, hold = 0 }}
[cameras.picky]
min_confidence = 0.99
labels_encoding = "png"
[cameras.timelapse]
[cameras.zebra]
"""
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "color_scheme": "dark"}


@pytest.fixture(scope="module")
def site(daemon_class, tiny_model, segmenter, familiar, tmp_path_factory):
    """All of its frames come before anyone watches."""
    config = tmp_path_factory.mktemp("site") / "textond.toml"
    config.write_text(CONFIG)
    with daemon_class("--config", config, "--model", tiny_model, "--workers", "1") as daemon:
        results = daemon.wait_until_ready().subscriber()
        daemon.sender("damaged").send(cv2.imencode(".jpg", familiar[0])[1].tobytes()[:300])
        pictures = dict.fromkeys([NAME, "picky", "timelapse", *map("cam{}".format, range(94))], familiar[0])
        for camera, picture in (pictures | {"night": 0 * familiar[0]}).items():
            with (sender := daemon.sender(camera)):
                sender.send(picture)
                results.receive(30)
        yield daemon


def test_a_hundred_cameras_put_trouble_first_and_keep_its_count_in_view(site, visit):
    page = visit(site)
    expect(page.locator("#summary")).to_have_text("3 of 100 cameras need attention")
    assert page.locator(".card h2").all_inner_texts()[:6] == [
        "damaged",
        "zebra",
        "night",
        NAME,
        "cam0",
        "cam1",
    ]
    expect(page.card("night")).to_be_in_viewport()
    expect(page.card(NAME)).to_contain_text(re.compile(r"ok.*open is on.*sky \d+%.*± \d"))
    expect(page.card("timelapse").locator("canvas")).to_be_hidden()  # not drawn until it is in view
    page.card("timelapse").scroll_into_view_if_needed()
    expect(page.card("timelapse").locator("canvas")).to_be_visible()
    expect(page.locator("#summary")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollHeight") < 6000
    assert page.title().startswith("⚠ 3 of 100")


def test_each_trouble_has_its_true_cause(site, visit, segmenter, familiar, picture_in):
    page = visit(site)
    expect(page.card("damaged")).to_contain_text(re.compile("rejected: .*JPEG"))
    expect(page.card("night")).to_contain_text(segmenter.segment(0 * familiar[0]).reason, ignore_case=True)
    expect(page.card("night").locator("canvas")).to_be_visible()
    assert not picture_in(page.card("night")).any()
    expect(page.card("night").locator(".shares")).to_have_count(0)
    page.card("zebra").click()
    hint = ["textond", "send", "VIDEO", "--camera", "zebra", "--frames", site.address("frames")]
    hint += ["--requests", site.address("requests")]
    expect(page.locator("pre")).to_have_text(shlex.join(hint))
    expect(page.get_by_text("Save frame")).to_be_hidden()


def test_a_cameras_view_has_rules_in_words_margins_history_and_latency(site, visit, segmenter, familiar):
    page, result = visit(site, VIEW), segmenter.segment(familiar[0])
    expect(page.locator(".camera h2")).to_have_text(NAME)
    expect(page.locator(".rules")).to_contain_text(re.compile("open on.*sky over 10% of <b>top</b> · now"))
    whole = page.locator(".area").last
    shares = np.bincount(result.labels.ravel())
    assert list(shares) != sorted(shares, reverse=True)
    expect(whole.locator(".legend li > span:last-of-type")).to_have_text(list(segmenter.classes))
    expect(whole).to_contain_text(f"sky {np.mean(result.labels == 0):.0%}")
    expect(whole.locator(".margin")).to_have_text(f"± {max(1, round(100 * result.margin))}")
    expect(page.locator(".changes")).to_contain_text("open is on")
    for span in ("Day", "Hour"):
        page.get_by_role("button", name=span).click()
        expect(page.get_by_role("button", name=span)).to_have_attribute("aria-pressed", "true")
        expect(page.locator(".history .series")).to_have_count(4)  # three classes and the margin
        expect(page.locator(".history .span.wash")).to_have_count(1)
    expect(page.get_by_text("decode")).to_be_hidden()
    page.get_by_text("Latency by stage").click()
    expect(page.get_by_text("decode")).to_be_visible()

    with page.expect_download() as saving:
        page.get_by_text("Save frame").click()
    assert re.fullmatch(r".*屋上-\w{8}-\d{8}-\d{6}\.png", saving.value.suggested_filename)
    assert np.array_equal(cv2.imread(str(saving.value.path())), familiar[0])


def test_the_keyboard_finds_a_camera_names_classes_and_switches_the_tint(site, visit, familiar, picture_in):
    page = visit(site)
    expect(page.locator("#filter")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("PICK")
    expect(page.locator(".card")).to_have_count(1)
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".area").last).to_contain_text("unknown")
    expect(page.locator(".caption")).to_contain_text("160×120")
    for key in ["Tab", "Tab", *["ArrowDown"] * 23]:
        page.keyboard.press(key)
    expect(page.locator(".pointer .tip")).to_have_text("grass")
    page.locator(".pointer").hover(position={"x": 200, "y": 20})
    expect(page.locator(".pointer .tip")).to_have_text("sky")
    tinted = cv2.absdiff(picture_in(page), familiar[0]).mean()
    page.keyboard.press("t")
    assert cv2.absdiff(picture_in(page), familiar[0]).mean() < tinted / 2
    page.keyboard.press("Escape")
    expect(page.card("picky")).to_be_focused()


@pytest.mark.parametrize("options", [{}, PHONE], ids=["laptop", "dark phone"])
def test_nothing_overflows_and_zone_names_are_whole_and_apart(site, visit, options):
    page = visit(site, VIEW, **options)
    expect(page.locator(".zone-name:visible")).to_have_count(3)
    edges = "nodes => nodes.map(node => node.getBoundingClientRect().toJSON())"
    frame, *names = page.locator(".picture, .zone-name").evaluate_all(edges)
    for name in names:
        assert frame["left"] <= name["left"] < name["right"] <= frame["right"]
        assert frame["top"] <= name["top"] < name["bottom"] <= frame["bottom"]
    for a, b in itertools.combinations(names, 2):
        assert (
            a["right"] < b["left"]
            or b["right"] < a["left"]
            or a["bottom"] < b["top"]
            or b["bottom"] < a["top"]
        )
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.search(r"\d+", background)[0]) < 50) == bool(options)
    overflow = "document.documentElement.scrollWidth - innerWidth"
    assert page.evaluate(overflow) <= 0
    page.get_by_text("All cameras").click()
    expect(page.locator(".card")).to_have_count(100)
    assert page.evaluate(overflow) <= 0


def test_a_slow_camera_gives_its_interval(site, visit, familiar):
    page = visit(site, "#camera=timelapse")
    expect(page.locator(".heading .age")).to_have_text(re.compile(r"([3-9]|\d\d+) (s|min) ago"))
    site.sender("timelapse").send(familiar[1])
    expect(page.locator(".caption")).to_contain_text("a picture every")
