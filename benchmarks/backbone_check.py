"""Holds the 8-bit graphs that the trainer writes to PyTorch's forward pass.

pip install torch timm transformers
python benchmarks/backbone_check.py
"""

import numpy as np
import torch
from sklearn.datasets import load_sample_image

from textond.pipeline.terms.network.backbone import Extractor
from textond.trainer.learning.backbones import network_backbone, teacher_backbone
from textond.trainer.learning.network import mobilenet
from textond.trainer.learning.onnx_graph import IMAGENET_DEVIATION, IMAGENET_MEAN
from textond.trainer.learning.options import choose_options
from textond.trainer.learning.teacher import dinov2


def both_forms(height, width):
    rgb = load_sample_image("china.jpg")[:height, :width]
    tensor = torch.from_numpy((rgb - IMAGENET_MEAN) / IMAGENET_DEVIATION).permute(2, 0, 1)[None]
    return np.ascontiguousarray(rgb[..., ::-1]), tensor


def compare(name, ours, theirs):
    """By correlation, as each of MobileNet's channels has a unit of its own here."""
    pairs = zip(ours.reshape(len(ours), -1), theirs.numpy().reshape(len(ours), -1), strict=True)
    alike = np.median([np.corrcoef(a, b)[0, 1] for a, b in pairs if a.std() and b.std()])
    print(f"{name}: median correlation of a channel {alike:.3f}")
    assert alike > 0.9


def check_dinov2():
    from transformers import AutoModel

    bgr, tensor = both_forms(420, 560)
    (ours,) = Extractor(teacher_backbone(choose_options("best"))).run(bgr)
    network = AutoModel.from_pretrained(dinov2.WEIGHTS.repository).eval()
    states = network(tensor, output_hidden_states=True).hidden_states
    for block, found in zip(dinov2.TAPPED_BLOCKS, np.split(ours, len(dinov2.TAPPED_BLOCKS)), strict=True):
        compare(f"DINOv2 block {block}", found, network.layernorm(states[block])[0, 1:].T)


def check_mobilenet():
    import timm

    bgr, tensor = both_forms(417, 625)
    options = choose_options("pretrained", 0, {"network_layers": " ".join(mobilenet.LAYERS)})
    network = timm.create_model(f"hf_hub:{mobilenet.WEIGHTS.repository}", pretrained=True).eval()
    theirs = network.bn1(network.conv_stem(tensor))
    for layer, found in zip(mobilenet.LAYERS, Extractor(network_backbone(options)).run(bgr), strict=True):
        theirs = network.get_submodule(f"blocks.{layer}")(theirs)
        compare(f"MobileNetV4 layer {layer}", found, theirs[0])


if __name__ == "__main__":
    with torch.no_grad():
        check_dinov2()
        check_mobilenet()
