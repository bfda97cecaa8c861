"""Holds the ONNX graph that the trainer writes to timm's own forward pass. Needs `pip install torch timm`.

python benchmarks/backbone_check.py
"""

import numpy as np
import onnxruntime
import timm
import torch

from textond.trainer.learning import mobilenet

picture = np.random.default_rng(0).standard_normal((1, 3, 209, 321), np.float32)
graph = mobilenet.build_backbone(mobilenet.fetch_weights(), list(range(6)))
ours = onnxruntime.InferenceSession(graph).run(None, {"picture": picture})
network = timm.create_model(f"hf_hub:{mobilenet.REPOSITORY}", pretrained=True).eval()
with torch.no_grad():
    theirs = network.bn1(network.conv_stem(torch.from_numpy(picture)))
    for layer, (group, found) in enumerate(zip(network.blocks, ours, strict=True)):
        theirs = group(theirs)
        error = np.abs(found - theirs.numpy()).max() / theirs.abs().max().item()
        print(f"layer {layer}: largest difference {error:.1e} of the largest value")
        assert error < 1e-4
