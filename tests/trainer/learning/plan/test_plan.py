from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from textond.trainer.learning.options import choose_options
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.plan.effort import fit_options
from textond.trainer.learning.plan.folds import assign_folds
from textond.trainer.learning.plan.light import fit_relighting
from textond.trainer.learning.plan.resolution import fit_grid, fit_resolution
from textond.trainer.learning.stumps.learner import has_stalled


def noise(count, same_view):
    rngs = [np.random.default_rng(0 if same_view else seed) for seed in range(count)]
    return [
        Picture(rng.integers(0, 256, (72, 96, 3), np.uint8), np.zeros((72, 96), np.uint8)) for rng in rngs
    ]


def test_one_view_gets_short_rectangles_and_mixing_and_many_views_do_not():
    few, many = (fit_options(choose_options(), noise(25, same), 3) for same in (True, False))
    assert (few.scenes, few.mixing, few.reach, few.detail) == ("few", 0.9, 0.1, True)
    assert (many.scenes, many.mixing, many.reach, many.detail) == ("many", 0.25, 0.35, False)


def test_more_classes_and_pictures_get_more_stumps_up_to_the_presets():
    sizes = ((2, 2), (100, 10), (100, 200))
    assert [fit_options(choose_options(), noise(n, True), classes).stumps for n, classes in sizes] == [
        768,
        4000,
        4096,
    ]


@pytest.mark.parametrize("preset", ["default", "pretrained-fast"])
def test_what_the_user_sets_wins(preset):
    given = {"mixing": 0.0, "reach": 0.5, "network_layers": "3.5", "network_scale": 0.5, "pool_pictures": 999}
    given |= {"stumps": 5000, "pools": 20, "shrinkage": 0.1} if preset == "default" else {}
    options = choose_options(preset, 0, {key: str(value) for key, value in given.items()})
    assert given.items() <= vars(fit_options(options, noise(2, True), 2)).items()


@pytest.mark.parametrize(
    ("side", "shapes", "given", "expected"),
    [
        (1200, "halves", {}, 480),
        (1200, "thin", {}, 640),
        (1200, "strokes", {}, 480),
        (1200, "thin", {"working_size": "400"}, 400),
        (300, "thin", {}, 300),
        (60, "halves", {}, 192),
    ],
)
def test_fine_shapes_raise_the_working_size(side, shapes, given, expected):
    labels = np.full((side * 2 // 3, side), 255 if shapes == "strokes" else 0, np.uint8)
    cv2.line(labels, (0, 0), (side, side // 2), 1, side // 2 if shapes == "halves" else 8)
    sample = SimpleNamespace(size=labels.shape[::-1], load=lambda: (None, labels))
    assert fit_resolution(choose_options("default", 0, given), [sample], 2).working_size == expected


@pytest.mark.parametrize(
    ("background", "thickness", "given", "delta"),
    [
        (0, 200, {}, 8),
        (0, 8, {}, 4),
        (255, 60, {}, 4),
        (0, 200, {"scenes": "few"}, 4),
        (0, 200, {"delta": "4"}, 4),
        (0, 200, {"coarsening": "false"}, 4),
    ],
)
def test_the_grid_is_coarser_only_for_many_views_fully_labelled_with_large_shapes(
    background, thickness, given, delta
):
    labels = cv2.line(np.full((320, 480), background, np.uint8), (0, 0), (480, 240), 1, thickness)
    options = choose_options("default", 0, {"scenes": "many"} | given)
    fitted = fit_grid(options, [Picture(np.dstack([labels] * 3), labels)], 2)
    assert fitted.delta == delta and fitted.textons.endswith(options.fine_textons) == (thickness == 8)


def test_the_two_pictures_of_a_class_are_never_left_out_together():
    pictures = noise(5, same_view=False)
    pictures[1].labels[:], pictures[3].labels[:18] = 1, 1  # full cover, and patchy
    folds = assign_folds({picture: str(number) for number, picture in enumerate(pictures)})
    assert folds[1] != folds[3] and len(set(folds)) == 4


def test_relighting_is_strong_where_texture_tells_classes_apart_and_weak_where_only_shade_does():
    rng, options = np.random.default_rng(0), choose_options(overrides={"scenes": "few"})
    labels = rng.integers(8, size=(12, 2, 2)).astype(np.uint8).repeat(40, 1).repeat(40, 2)
    shades = [Picture(np.dstack([90 + 12 * each] * 3), each) for each in labels]
    grainy = [
        Picture((120 + rng.normal(0, 25, (80, 80, 3)) * (each % 2)[..., None]).astype(np.uint8), each % 2)
        for each in labels
    ]
    assert fit_relighting(options, shades, 8).relighting < 1 < fit_relighting(options, grainy, 2).relighting


def test_boosting_stops_only_after_five_pools_without_a_better_loss_on_enough_pictures():
    losses = [0.9, 0.5, 0.6, 0.55, 0.7, 0.6]
    assert not has_stalled(losses, 20) and not has_stalled([*losses, 0.49], 20)
    assert has_stalled([*losses, 0.51], 20) and not has_stalled([*losses, 0.51], 4)
