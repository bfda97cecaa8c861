from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from codebooks import SMALL_TEXTONS

from textond.pipeline import Segmenter
from textond.pipeline.errors import InputError
from textond.pipeline.model import model_file
from textond.trainer.datasets import Dataset
from textond.trainer.learning import location
from textond.trainer.learning.checkpoint import Checkpoint
from textond.trainer.learning.options import PRESETS, choose_options
from textond.trainer.learning.pictures import Picture
from textond.trainer.learning.training import train

SMALL = {"network_pools": 4, "leaves": 100}


def small_options(quick_options, tiny_backbone, preset):
    full = choose_options(preset)
    sizes = {"stumps": min(full.stumps, 192)} | ({"trees": 6} if full.trees else {})
    sizes |= SMALL if full.network or full.trees else {}
    return quick_options(preset, backbone=tiny_backbone if full.network or full.teacher else None, **sizes)


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_learns_and_streams(trained_once, quick_options, tiny_backbone, scene, preset):
    segmenter = Segmenter.load(trained_once(small_options(quick_options, tiny_backbone, preset)))
    picture, truth = scene(1, 144, 192)
    stream = segmenter.stream()
    for frame in (picture, picture, np.concatenate([255 - picture[:2], picture[2:]])):
        assert (stream.segment(frame).labels == truth).mean() > 0.88
    assert segmenter.info.report["validation"]["global"] > 88
    for shape in ((1, 1), (2, 300), (300, 1)):
        assert segmenter.segment(np.zeros((*shape, 3), np.uint8)).labels.shape == shape


def test_the_seed_alone_decides_the_model(tiny_data, tiny_model, quick_options, monkeypatch):
    monkeypatch.setattr("textond.trainer.learning.training.usable_cores", lambda: 5)
    assert train(tiny_data, quick_options()) == tiny_model.read_bytes()
    other, first = (
        model_file.decode(data) for data in (train(tiny_data, quick_options(seed=1)), tiny_model.read_bytes())
    )
    assert not np.array_equal(other.terms[0].words, first.terms[0].words)


def test_training_resumes_after_an_interrupt_at_any_step(
    scene, in_memory, quick_options, tiny_backbone, tmp_path, monkeypatch
):
    pairs = [scene(seed, 60, 80) for seed in range(30)]
    data = in_memory(["sky", "grass", "brick"], pairs[:26], pairs[26:])
    options = quick_options(
        "pretrained",
        backbone=tiny_backbone,
        network_pools=2,
        pools=2,
        stumps=32,
        trees=2,
        leaves=9,
        pool_pictures=16,
        working_size=80,
    )
    expected = train(data, options)
    assert model_file.read_info(expected).report["validation"]["folds"] == 1
    save, path, interruptions = Checkpoint.save, tmp_path / "checkpoint", 0

    def save_and_stop(self, **steps):
        save(self, **steps)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    while interruptions < 12:
        try:
            assert train(data, options, path) == expected
            break
        except KeyboardInterrupt:
            interruptions += 1
    assert 4 <= interruptions < 12


def test_a_foreign_checkpoint_is_not_used(tiny_data, quick_options, tmp_path):
    options = quick_options(textons=SMALL_TEXTONS, stumps=32, pools=2, pool_pictures=16, working_size=80)
    expected = train(tiny_data, options)
    for contents in (b"rubbish", model_file.seal({"training": "another", "tuned": {}})):
        (tmp_path / "checkpoint").write_bytes(contents)
        assert train(tiny_data, options, tmp_path / "checkpoint") == expected


def test_one_picture_with_a_few_strokes_is_enough(scene, quick_options, in_memory):
    picture, truth = scene(0, 288, 384)
    strokes = np.full_like(truth, 255)
    strokes[10::40] = truth[10::40]
    data = in_memory(["sky", "grass", "brick", "never marked"], [(picture, strokes)])
    segmenter = Segmenter.from_bytes(train(data, quick_options()))
    picture, truth = scene(1, 288, 384)
    assert (segmenter.segment(picture).labels == truth).mean() > 0.95
    assert segmenter.info.report["validation"] is None
    assert (
        segmenter.segment(np.random.default_rng(0).integers(0, 256, (99, 99, 3), np.uint8)).labels.max() < 3
    )


@pytest.mark.parametrize("preset", ["default", "paper", "regions"])
def test_flat_grey_pictures_train_without_a_warning(quick_options, tiny_backbone, in_memory, preset, recwarn):
    labels = (np.indices((40, 60))[1] >= 30).astype(np.uint8)
    picture = np.dstack([60 + 120 * labels] * 3)
    options = small_options(quick_options, tiny_backbone, preset)
    if preset == "paper":
        options = replace(options, textons="filters/1/2/40")  # so few stumps cannot cover 400 words
    segmenter = Segmenter.from_bytes(train(in_memory(["dark", "light"], [(picture, labels)]), options))
    assert (segmenter.segment(picture).labels == labels).mean() > 0.9
    assert [str(warning.message) for warning in recwarn] == []


def test_one_class_is_refused(scene, quick_options, in_memory):
    picture, truth = scene()
    with pytest.raises(InputError, match="only 'b' has labelled pixels"):
        train(in_memory(["a", "b"], [(picture, truth * 0 + 1)]), quick_options())


def test_a_term_that_earns_no_weight_is_left_out(tiny_data, quick_options, tiny_backbone, tmp_path):
    import onnx

    blind = onnx.load(tiny_backbone)
    blind.graph.initializer[0].raw_data = bytes(len(blind.graph.initializer[0].raw_data))
    onnx.save(blind, tmp_path / "blind.onnx")
    model = train(tiny_data, quick_options("pretrained", backbone=tmp_path / "blind.onnx", **SMALL))
    assert model_file.read_info(model).terms[0] == "stumps"


def test_the_location_table_is_equation_7():
    halves = (np.indices((32, 32))[0] >= 16).astype(np.uint8)
    pictures = [Picture(None, labels) for labels in (halves, halves, 1 - halves, halves * 0 + 255)]
    table = location.LocationLearner().learn(SimpleNamespace(classes=2, pictures=pictures), 1, []).table
    np.testing.assert_allclose(np.exp(table[[0, -1], 3]), [[3 / 4, 2 / 4], [2 / 4, 3 / 4]], rtol=1e-5)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"stump": "9"}, "did you mean stumps"),
        ({"delta": "0"}, "delta=0.*greater than or equal to 1"),
        ({"shrinkage": "nan"}, "shrinkage=nan"),
        ({"borders": "soft"}, "'vote', 'cut' or 'blocks'"),
        ({"textons": "filters"}, "like filters/1/2/16x32"),
        ({"textons": "filters/3/2/8"}, "filters/3/2/8"),
        ({"textons": "pattern/1/2/8"}, "does not suit"),
        ({"stumps": "0"}, "nothing to learn"),
    ],
)
def test_a_bad_option_is_named(tiny_data, overrides, message):
    with pytest.raises(InputError, match=message):
        train(tiny_data, choose_options("default", 0, overrides))


@pytest.mark.parametrize("delta", [1, 5])
def test_any_grid_size_works(tiny_data, quick_options, scene, delta):
    options = quick_options("paper", delta=delta, working_size=96, textons="filters/1/1/24", stumps=96)
    unsplit = Dataset(tiny_data.classes, tiny_data.colours, {"train": tiny_data.splits["train"]})
    picture, truth = scene(1)
    assert (Segmenter.from_bytes(train(unsplit, options)).segment(picture).labels == truth).mean() > 0.9
