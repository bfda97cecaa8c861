import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from scipy import ndimage

from textond.pipeline.errors import ModelError
from textond.pipeline.frame import Frame
from textond.pipeline.model.schema import Backbone, Network
from textond.pipeline.stopwatch import Stopwatch
from textond.pipeline.terms.network.backbone import Extractor
from textond.pipeline.terms.network.classifier import NetworkScorer, feature_maps


def backbone_of(graph, **changes):
    return Backbone(onnx=graph, stride=16, overhang=1, **changes)


def maps_of(graph, bgr, **changes):
    return feature_maps(Extractor(backbone_of(graph, **changes)), Frame(bgr, 1), 1.0)[:-1]


def test_scores_match_a_naive_twin(tiny_backbone, scene):
    rng = np.random.default_rng(0)
    frame, graph = Frame(scene(0, 96, 128)[0], 4), tiny_backbone.read_bytes()
    maps = maps_of(graph, frame.bgr)
    maps.append(maps[-1].mean(axis=(1, 2), keepdims=True))
    projections = [rng.standard_normal((len(values), 20), np.float32) for values in maps]
    hidden_bias, classifier, bias = (rng.standard_normal(shape, np.float32) for shape in (20, (20, 3), 3))
    term = Network(
        scale=1,
        backbone=backbone_of(graph),
        projections=projections,
        hidden_bias=hidden_bias,
        classifier=classifier,
        bias=bias,
    )

    def sample(layers, rows, columns):
        at = np.meshgrid(rows * (layers.shape[1] - 1), columns * (layers.shape[2] - 1), indexing="ij")
        return np.dstack([ndimage.map_coordinates(layer, at, order=1, mode="nearest") for layer in layers])

    finest = [np.linspace(0, 1, side) for side in maps[0].shape[1:]]
    hidden = hidden_bias + sum(
        sample(values, *finest) @ matrix for values, matrix in zip(maps, projections, strict=True)
    )
    coarse = (np.maximum(hidden, 0) @ classifier + bias).transpose(2, 0, 1)
    expected = sample(coarse, (np.arange(24) + 0.5) / 24, (np.arange(32) + 0.5) / 32)
    scores = NetworkScorer(term).score(frame, Stopwatch()).scores
    np.testing.assert_allclose(scores[..., :3], expected, atol=2e-3)
    with pytest.raises(ModelError, match="do not match"):
        NetworkScorer(term.replace(projections=projections[1:]))
    with pytest.raises(ModelError, match="far too large"):  # finite, but not once it is weighted
        NetworkScorer(
            term.replace(
                projections=[1e5 * each for each in projections],
                classifier=2e5 * classifier,
                backbone=backbone_of(graph, deviation=(1e-3,) * 3),
            )
        )


def test_the_network_sees_rgb_with_imagenet_statistics():
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "same (float[1, 3, 4, 4] x) => (float[1, 3, 4, 4] y) {y = Identity(x)}"
    )
    (seen,) = maps_of(graph.SerializeToString(), np.full((30, 50, 3), (0, 51, 255), np.uint8))
    np.testing.assert_allclose(
        seen[:, 1, 2], [(1 - 0.485) / 0.229, (0.2 - 0.456) / 0.224, -0.406 / 0.225], rtol=1e-5
    )


def test_a_network_that_takes_bytes_sees_bgra():
    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> same (uint8[1, 5, 7, 4] x) => (float[1, 4, 5, 7] y)'
        "{planes = Transpose<perm=[0, 3, 1, 2]>(x) y = Cast<to=1>(planes)}"
    )
    (seen,) = maps_of(graph.SerializeToString(), np.full((30, 50, 3), (0, 51, 200), np.uint8))
    assert seen[:, 1, 2].tolist() == [0, 51, 200, 255]


@pytest.mark.parametrize("absolute", [False, True])
def test_a_network_cannot_read_other_files(tiny_backbone, tmp_path, monkeypatch, absolute):
    monkeypatch.chdir(tmp_path)
    onnx.save(
        onnx.load(tiny_backbone),
        "split.onnx",
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    graph = onnx.load("split.onnx", load_external_data=False)
    for tensor in graph.graph.initializer if absolute else []:
        tensor.external_data[0].value = str(tmp_path / "weights")
    with pytest.raises(ModelError, match="one whole ONNX file"):
        Extractor(backbone_of(graph.SerializeToString()))


def test_a_file_that_is_not_onnx_is_refused():
    with pytest.raises(ModelError, match="one whole ONNX file"):
        Extractor(backbone_of(b"not a graph"))


def test_an_input_above_working_size_has_the_original_pixels():
    stripes = np.tile(np.array([0, 255], np.uint8)[None, :, None], (96, 64, 3))
    frame = Frame.at_working_size(stripes, 64, 4)
    assert frame.bgr.std() < 1
    np.testing.assert_array_equal(frame.resampled(96, 128), stripes)


def test_models_with_one_graph_share_its_session(tiny_backbone):
    first, second = (Extractor(backbone_of(tiny_backbone.read_bytes())) for _ in range(2))
    assert first._session is second._session


def test_running_a_network_leaves_no_telemetry_behind(tiny_backbone, tmp_path):
    program = f"""
from textond.pipeline.model.schema import Backbone
from textond.pipeline.terms.network.backbone import TRIAL_FRAME, Extractor
Extractor(Backbone(onnx=open({str(tiny_backbone)!r}, "rb").read(), stride=1, overhang=0)).run(TRIAL_FRAME.bgr)
"""
    environment = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key and key != "CI"}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []
