"""The built-in backbone. Its weights are a 15 MB download, which CI makes and `make test` does not."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file
from sklearn.datasets import load_sample_image

from textond.pipeline import Segmenter
from textond.pipeline.errors import InputError
from textond.pipeline.terms.network.backbone import Extractor
from textond.trainer.learning.backbones import network_backbone
from textond.trainer.learning.network import mobilenet
from textond.trainer.learning.onnx_graph import IMAGENET_DEVIATION, IMAGENET_MEAN
from textond.trainer.learning.options import choose_options
from textond.trainer.learning.training import train

real_weights = pytest.mark.skipif(
    not os.environ.get("TEXTOND_REAL_WEIGHTS"), reason="set TEXTOND_REAL_WEIGHTS=1 to download them"
)


def naive_features(weights, rgb):
    """Each block's output in floats, as (height, width, channels)."""

    def layer(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        side = kernel.shape[2]
        padded = np.pad(x, [(side // 2,) * 2] * 2 + [(0, 0)])
        windows = sliding_window_view(padded, (side, side), (0, 1))[::stride, ::stride]
        depthwise = kernel.shape[1] == 1
        x = (
            (windows * kernel[:, 0]).sum((3, 4))
            if depthwise
            else np.tensordot(windows, np.moveaxis(kernel, 0, 3), 3)
        )
        x = (x - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return x * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    x = layer((rgb - IMAGENET_MEAN) / IMAGENET_DEVIATION, "conv_stem", "bn1", 2).clip(0)
    for block in mobilenet.LAYERS:
        name, stride, out = f"blocks.{block}", 1 + block.endswith("0"), x
        if block < "2":
            x = layer(x, f"{name}.conv", f"{name}.bn1", stride).clip(0)
        else:
            for part, least in {"dw_start": -np.inf, "pw_exp": 0, "dw_mid": 0, "pw_proj": -np.inf}.items():
                if f"{name}.{part}.conv.weight" in weights:
                    own_stride = stride if part == "dw_mid" else 1
                    out = layer(out, f"{name}.{part}.conv", f"{name}.{part}.bn", own_stride).clip(least)
            x = out if stride == 2 else x + out
        yield x


@real_weights
def test_the_bytes_follow_a_naive_twin_in_floats():
    rgb, path = load_sample_image("china.jpg")[100:325, 200:489], mobilenet.WEIGHTS.fetch()
    backbone = Extractor(
        network_backbone(choose_options("pretrained", 0, {"network_layers": " ".join(mobilenet.LAYERS)}))
    )
    found = backbone.run(np.ascontiguousarray(rgb[..., ::-1]))
    for ours, exact in zip(found, naive_features(load_file(path), rgb), strict=True):
        pairs = zip(ours, exact.transpose(2, 0, 1), strict=True)
        assert np.median([np.corrcoef(a.flat, b.flat)[0, 1] for a, b in pairs if a.std() and b.std()]) > 0.9


@real_weights
def test_the_real_backbone_learns_and_fits_the_size_limit(tiny_data, quick_options, scene):
    model = train(tiny_data, quick_options("pretrained-fast", stumps=0, network_pools=3))
    picture, truth = scene(1)
    assert (Segmenter.from_bytes(model).segment(picture).labels == truth).mean() > 0.9
    assert len(model) < 6_000_000


@real_weights
def test_few_views_get_the_shallow_layers(scene, quick_options, in_memory):
    dataset = in_memory(["sky", "grass", "brick"], [scene(1)])
    model = train(dataset, quick_options("pretrained-fast", stumps=0, network_pools=1))
    (network,) = Segmenter.from_bytes(model).model.terms
    assert [len(matrix) for matrix in network.projections] == [32, 64, 64]  # blocks 0.1, 1.1, and the mean


def test_with_no_network_the_error_says_what_to_do(tmp_path):
    program = "from textond.trainer.learning.network.mobilenet import WEIGHTS; WEIGHTS.fetch()"
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert "InputError: cannot download" in done.stderr and "--weights FILE" in done.stderr


def test_other_weights_are_refused(tmp_path):
    (tmp_path / "wrong.safetensors").write_bytes(b"something else")
    with pytest.raises(InputError, match=r"wrong\.safetensors does not hold"):
        network_backbone(choose_options("pretrained", weights=tmp_path / "wrong.safetensors"))


def test_a_download_that_differs_is_refused(tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"altered")
    monkeypatch.setattr(
        "huggingface_hub.try_to_load_from_cache", lambda *_: str(tmp_path / "model.safetensors")
    )
    with pytest.raises(InputError, match="its checksum differs"):
        mobilenet.WEIGHTS.fetch()
