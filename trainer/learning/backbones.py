"""The backbone that some options ask for: a built-in one, or the user's ONNX file."""

from pathlib import Path

from textond.pipeline.errors import InputError, ModelError
from textond.pipeline.model.schema import Backbone
from textond.pipeline.terms.network.backbone import TRIAL_FRAME, Extractor
from textond.trainer.learning.downloads import require_backbones
from textond.trainer.learning.options import Options


def network_backbone(options: Options) -> Backbone:
    """For the network term: MobileNetV4, up to the deepest of `network_layers`."""
    require_backbones("Training on pretrained features")
    if options.backbone:
        return _own(options.backbone)
    from textond.trainer.learning.network import mobilenet

    layers = sorted(set(options.network_layers.split()))
    if not layers or not set(layers) <= set(mobilenet.LAYERS):
        raise InputError(f"network_layers: give some of {' '.join(mobilenet.LAYERS)}")
    graph = mobilenet.WEIGHTS.build(
        options.weights, lambda weights: mobilenet.MobileNetWriter(weights).build(layers)
    )
    return Backbone(onnx=graph, stride=16, overhang=1)


def teacher_backbone(options: Options) -> Backbone:
    """For the teacher: DINOv2-small. The user's files are the teacher's unless there is a network term."""
    require_backbones("The teacher, which --preset best and --footage use,")
    if options.backbone and not options.network:
        return _own(options.backbone)
    from textond.trainer.learning.teacher import dinov2

    own_file = None if options.network else options.weights
    graph = dinov2.WEIGHTS.build(own_file, lambda weights: dinov2.Dinov2Writer(weights).build())
    return Backbone(onnx=graph, stride=dinov2.PATCH, overhang=0)


def _own(path: Path) -> Backbone:
    backbone = Backbone(onnx=path.read_bytes(), stride=16, overhang=1)
    try:
        extractor = Extractor(backbone)
        extractor.run(TRIAL_FRAME.resampled(*extractor.input_shape(TRIAL_FRAME, 1.5)))
    except ModelError as error:
        raise InputError(f"{path}: {error}") from error
    return backbone
