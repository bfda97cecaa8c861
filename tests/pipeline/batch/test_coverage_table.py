"""The coverage table: zones, capture times, rules and the plot."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from textond.pipeline import Segmenter
from textond.pipeline.batch.coverage_table import as_text
from textond.pipeline.zones.margins import zone_margins


def test_coverage_of_zones(coverage, segment, pictures, tiny_model):
    pictures("=cmd.png")
    Path("textond.toml").write_text('[cameras.yard.zones]\n"+left" = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]\n')
    segment("=cmd.png", "--config", "textond.toml")
    labels = np.asarray(Image.open("out/=cmd.png"))
    whole, left = coverage()
    assert (left["file"], left["zone"], whole["zone"]) == ("'=cmd.png", "'+left", "")
    assert float(whole["grass"]) == pytest.approx((labels == 1).mean(), abs=1e-6)
    assert float(left["grass"]) == pytest.approx((labels[:, :64] == 1).mean(), abs=1e-6)
    result = Segmenter.load(tiny_model).segment(cv2.imread("=cmd.png"))
    assert float(whole["margin"]) == pytest.approx(result.margin, abs=1e-4)
    (expected,) = zone_margins(result.margins, {"": ((0, 0), (0.5, 0), (0.5, 1), (0, 1))}).values()
    assert float(left["margin"]) == pytest.approx(expected, abs=1e-4)
    assert "yard" in segment("=cmd.png", "--config", "textond.toml", "--camera", "yrad", status=1)


def test_an_unfamiliar_frame_has_its_zones_unknown(coverage, segment, pictures):
    pictures("night.png")
    cv2.imwrite("night.png", cv2.imread("night.png") // 12)
    config = "[cameras.yard.zones]\nleft = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]\n"
    Path("textond.toml").write_text(config)
    assert "zones unknown: 1 frame." in segment("night.png", "--config", "textond.toml")
    left = coverage()[1]
    assert (left["sky"], left["grass"], left["brick"], float(left["unknown"])) == ("", "", "", 1)
    assert float(left["margin"]) == 1
    assert all("than any that the model learnt from" in row["reason"] for row in coverage())
    Path("textond.toml").write_text(config + "[live]\nmax_novelty = inf")
    segment("night.png", "--config", "textond.toml")
    assert (float(coverage()[1]["unknown"]), coverage()[1]["reason"]) == (0, "")


def test_names_stay_text_in_a_spreadsheet():
    for name in ["=1+1", " @x", "-a", "007", "1e5", "3/4", "Mar 1", "TRUE", "'a"]:
        assert as_text(name) == "'" + name
    for name in ["sky", "007.jpg", "2024-01-02.png", "bay 1", "may"]:
        assert as_text(name) == name


def test_rules_run_over_capture_time_and_not_over_the_order_of_names(coverage, segment, scene):
    views = sorted((scene(seed) for seed in range(100, 112)), key=lambda pair: (pair[1][:, :80] == 2).sum())
    open_view, wall = views[0][0], views[-1][0]  # with least and most of the wall in the zone
    Path("in").mkdir()
    for minute, picture in enumerate([open_view] * 3 + [wall] * 4):
        cv2.imwrite(f"in/{'gfedcba'[minute]}_20270104_12{5 * minute:02}00.png", picture)
    cv2.imwrite("in/undated.png", wall)
    Path("textond.toml").write_text(
        "[cameras.yard]\nfps = 2\nsilent_after = 30\n"
        "zones.left = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]\n"
        'rules.walled = {zone = "left", classes = "brick", above = 0.05, hold = 400}\n'
        'rules.snowy = {classes = "snow", above = 0.1}\n'
    )
    assert "'snowy' is left out" in segment("in", "--config", "textond.toml", "--plot")
    undated, *rows = sorted(coverage()[::2], key=lambda row: row["time"])
    assert list(undated)[-7:] == ["unknown", "novelty", "labels", "time", "margin", "reason", "walled (rule)"]
    assert (undated["time"], undated["walled (rule)"], rows[1]["time"]) == ("", "", "2027-01-04T12:05:00")
    assert [row["walled (rule)"] for row in rows] == ["unknown", "unknown", "off", "off", "off", "on", "on"]
    assert Image.open("out/coverage.png").width > 1000


def test_rules_run_over_a_videos_seconds(coverage, segment, clip):
    clip("clip.mp4", 8, pan=0)
    Path("textond.toml").write_text(
        '[cameras.yard]\nrules.open = {classes = "sky", above = 0.1, hold = 0.45}'
    )
    segment("clip.mp4", "--config", "textond.toml", "--plot")
    assert [row["open (rule)"] for row in coverage()] == ["unknown"] * 5 + ["on"] * 3
