"""The built-in backbone. Its weights are a 10 MB download, which CI makes and `make test` does not."""

import os
import subprocess
import sys

import pytest

from textond.pipeline import Segmenter
from textond.pipeline.errors import InputError
from textond.trainer.learning.training import train


@pytest.mark.skipif(
    not os.environ.get("TEXTOND_REAL_WEIGHTS"), reason="set TEXTOND_REAL_WEIGHTS=1 to download them"
)
def test_the_real_backbone_learns_and_fits_the_size_limit(tiny_data, quick_options, scene):
    model = train(tiny_data, quick_options("pretrained-fast", stumps=0, network_pools=3), progress=False)
    picture, truth = scene(1)
    assert (Segmenter.from_bytes(model).segment(picture).labels == truth).mean() > 0.9
    assert len(model) < 6_000_000


def test_with_no_network_the_error_says_what_to_do(tmp_path):
    program = "from textond.trainer.learning.mobilenet import fetch_weights; fetch_weights()"
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert "InputError: cannot download" in done.stderr and "--weights FILE" in done.stderr


def test_other_weights_are_refused(tmp_path):
    from textond.trainer.learning.mobilenet import build_backbone

    (tmp_path / "wrong.safetensors").write_bytes(b"something else")
    with pytest.raises(InputError, match=r"wrong\.safetensors does not hold"):
        build_backbone(tmp_path / "wrong.safetensors", [2, 5])
