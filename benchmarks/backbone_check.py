"""Holds the 8-bit graph that the trainer writes to timm's own forward pass. Needs `pip install torch timm`.

python benchmarks/backbone_check.py
"""

import numpy as np
import timm
import torch
from sklearn.datasets import load_sample_image

from textond.pipeline.terms.network.classifier import IMAGENET_DEVIATION, IMAGENET_MEAN, Backbone
from textond.trainer.learning.network import mobilenet

rgb = load_sample_image("china.jpg")[:417, :625]
graph = mobilenet.build_backbone(mobilenet.fetch_weights(), list(mobilenet.LAYERS))
ours = Backbone(graph, 1.0).features(np.ascontiguousarray(rgb[..., ::-1]))
network = timm.create_model(f"hf_hub:{mobilenet.REPOSITORY}", pretrained=True).eval()
with torch.no_grad():
    picture = torch.from_numpy((rgb - IMAGENET_MEAN) / IMAGENET_DEVIATION).permute(2, 0, 1)[None]
    theirs = network.bn1(network.conv_stem(picture))
    for layer, found in zip(mobilenet.LAYERS, ours, strict=True):
        theirs = network.get_submodule(f"blocks.{layer}")(theirs)
        # Each of our channels has a unit of its own, so they are compared by correlation.
        pairs = zip(found, theirs[0].numpy(), strict=True)
        alike = np.median([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs if a.std() and b.std()])
        print(f"layer {layer}: median correlation of a channel {alike:.3f}")
        assert alike > 0.9
