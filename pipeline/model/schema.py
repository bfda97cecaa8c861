"""What a model holds. Kernels check no index, so every shape and range is checked here."""

from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, PlainValidator, model_validator

from textond.pipeline.arrays import F32, I8, I16, I32, MAX_CLASSES, U8, U16

MAX_WORKING_SIZE = 2048
MAX_WORDS = 16384
MAX_STUMPS = 65536
MAX_COUNT = np.iinfo(np.uint16).max
_MAX_MAGNITUDE = 1e6  # keeps every sum finite: PyMaxflow takes NaN without a word

Descriptor = Literal["filters", "colour", "gradients", "pattern"]
DIMENSIONS: dict[Descriptor, int] = {"filters": 17, "colour": 3, "gradients": 72}
CUES = 10  # of a pixel, in a covariance descriptor
PIXEL_FEATURES = 22  # see terms/pixels/features.py
PIXEL_LEVELS = 32  # of a pixel feature, in a table of pixel stumps
PATTERN_WORDS = 3**5


def _need(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _checked_array(dtype: type[np.generic], dimensions: int, value: Any) -> Any:
    _need(
        isinstance(value, np.ndarray) and value.dtype == dtype and value.ndim == dimensions and value.size,
        f"must be a {dimensions}-dimensional array of {np.dtype(dtype)}, not empty",
    )
    _need(value.dtype.kind != "f" or np.all(np.abs(value) <= _MAX_MAGNITUDE), "holds a value out of range")
    return np.array(value, order="C")


def _array(dtype: type[np.generic], dimensions: int) -> PlainValidator:
    return PlainValidator(partial(_checked_array, dtype, dimensions))


Weight = Annotated[float, Field(ge=0, le=1000)]
Byte = Annotated[int, Field(ge=0, le=255)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Row = Annotated[F32, _array(np.float32, 1)]
Matrix = Annotated[F32, _array(np.float32, 2)]


class Part(BaseModel):
    """Any piece of a model: checked when it is made, and never changed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: object) -> Self:
        """A checked copy with some fields changed."""
        return type(self).model_validate({**dict(self), **changes})


class Level(Part):
    """One level of a codebook: a descriptor x at node n goes to argmax(x @ weights[n] + bias[n])."""

    weights: Annotated[F32, _array(np.float32, 3)]  # (nodes, dimensions, branches)
    bias: Matrix  # (nodes, branches)


class Textons(Part):
    """One kind of texton: a descriptor at every `step` pixels of the frame shrunk `shrink` times."""

    descriptor: Descriptor
    shrink: Literal[1, 2, 4, 8]
    step: Literal[1, 2, 4]
    levels: Annotated[tuple[Level, ...], Field(max_length=3)] = ()

    @property
    def stride(self) -> int:
        return self.shrink * self.step

    @property
    def word_counts(self) -> list[int]:
        """The number of words in each of this kind's texton maps, one map a level."""
        return [level.bias.size for level in self.levels] or [PATTERN_WORDS]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _need(bool(self.levels) == (self.descriptor in DIMENSIONS), "the codebook does not suit the kind")
        nodes = 1
        for level in self.levels:
            branches = level.bias.shape[1]
            _need(level.bias.shape[0] == nodes, "a codebook level has the wrong number of nodes")
            _need(
                level.weights.shape == (nodes, DIMENSIONS[self.descriptor], branches), "wrong codebook shape"
            )
            nodes *= branches
        return self


class Stumps(Part):
    """Stump s adds votes[s] * unit where its rectangle holds more than thresholds[s] of words[s]."""

    kind: Literal["stumps"] = "stumps"
    weight: Weight = 1.0
    textons: Annotated[tuple[Textons, ...], Field(min_length=1, max_length=16)]
    words: Annotated[U16, _array(np.uint16, 1)]
    rectangles: Annotated[I16, _array(np.int16, 2)]  # top, left, bottom, right; in cells from the cell
    thresholds: Annotated[U16, _array(np.uint16, 1)]
    votes: Annotated[I8, _array(np.int8, 2)]  # (stumps, classes)
    unit: Annotated[float, Field(gt=0, le=1)]
    bias: Row

    def check(self, classes: int, delta: int) -> None:
        count = len(self.words)
        _need(count <= MAX_STUMPS, f"more than {MAX_STUMPS} stumps")
        _need(self.rectangles.shape == (count, 4) and self.thresholds.shape == (count,), "uneven stumps")
        _need(self.votes.shape == (count, classes) and self.bias.shape == (classes,), "wrong vote shape")
        vocabulary = sum(sum(kind.word_counts) for kind in self.textons)
        _need(self.words.max() < vocabulary <= MAX_WORDS, "a stump's texton is not in the codebooks")
        sides = self.rectangles[:, 2:].astype(np.int64) - self.rectangles[:, :2]
        _need(sides.min() > 0, "a stump's rectangle is empty")
        _need(sides.max() <= longest_rectangle(self.textons, delta), "a stump's count could overflow")


def longest_rectangle(textons: tuple[Textons, ...], delta: int) -> int:
    """The longest side, in cells, at which a count of textons always fits 16 bits."""
    return (int(MAX_COUNT**0.5) - 1) * min(kind.stride for kind in textons) // delta


class Location(Part):
    """Log-frequency of each class over the picture, mapped onto a square (TextonBoost, eq. 7)."""

    kind: Literal["location"] = "location"
    weight: Weight
    table: Annotated[F32, _array(np.float32, 3)]

    def check(self, classes: int, delta: int) -> None:
        _need(self.table.shape[2] == classes, "the location table has the wrong number of classes")


class Backbone(Part):
    """A frozen ONNX graph from one picture to feature maps, and how to prepare the picture."""

    onnx: Annotated[bytes, Field(strict=True, repr=False)]
    # The input's sides are a multiple of `stride`, plus `overhang`. A strided convolution centres its
    # outputs on every n-th pixel, so with an overhang of 1 its maps run exactly from edge to edge.
    stride: Annotated[int, Field(ge=1, le=64)]
    overhang: Literal[0, 1]
    # Of red, green and blue, for a graph that takes floats. The defaults are ImageNet's.
    mean: tuple[float, float, float] = (123.675, 116.28, 103.53)
    deviation: Annotated[tuple[Annotated[float, Field(ge=1e-3)], ...], Field(min_length=3, max_length=3)] = (
        58.395,
        57.12,
        57.375,
    )


class Network(Part):
    """A frozen ONNX feature extractor, and a small classifier on its feature maps.

    The classifier's hidden layer is the sum of each map's projection, brought to the finest
    map's size, and of the projection of the last map's mean.
    """

    kind: Literal["network"] = "network"
    weight: Weight = 1.0
    scale: Annotated[float, Field(ge=0.1, le=4)]  # of the network's input, against the working size
    sees_original: bool = True  # an input above working size comes from the original frame
    backbone: Backbone
    projections: Annotated[tuple[Matrix, ...], Field(min_length=2)]
    hidden_bias: Row
    classifier: Matrix  # (hidden, classes)
    bias: Row

    def check(self, classes: int, delta: int) -> None:
        """The graph's own outputs are checked against the projections whenever it runs."""
        hidden = len(self.hidden_bias)
        _need(all(matrix.shape[1] == hidden <= 1024 for matrix in self.projections), "wrong projection shape")
        _need(
            self.classifier.shape == (hidden, classes) and len(self.bias) == classes, "wrong classifier shape"
        )


class Forest(Part):
    """Decision trees on covariance descriptors, as flat arrays.

    A link is a node's number, or ~leaf for a leaf. A descriptor takes a node's second link if its
    `features` entry exceeds the threshold. A leaf's co-occurrence matrix is the sum, by `shares`,
    of the outer products of a few `class_sets`: those of the training pictures that reached it.
    """

    kind: Literal["forest"] = "forest"
    weight: Weight = 1.0
    stride: Annotated[int, Field(ge=4, le=64)]
    radii: Annotated[tuple[Annotated[int, Field(ge=0, le=1024)], ...], Field(min_length=1, max_length=8)]
    projection: Matrix  # its products with a descriptor are more features
    roots: Annotated[I32, _array(np.int32, 1)]
    links: Annotated[I32, _array(np.int32, 2)]
    features: Annotated[U16, _array(np.uint16, 1)]
    thresholds: Row
    distributions: Annotated[U8, _array(np.uint8, 2)]  # (leaves, classes), in 255ths
    class_sets: Annotated[U8, _array(np.uint8, 2)]  # (sets, classes), 0 or 1
    leaf_sets: Annotated[U16, _array(np.uint16, 2)]  # (leaves, few)
    shares: Annotated[U8, _array(np.uint8, 2)]  # (leaves, few), in 255ths

    def check(self, classes: int, delta: int) -> None:
        nodes, leaves = len(self.links), len(self.distributions)
        length = len(self.radii) * CUES * (CUES + 3) // 2
        _need(len(self.projection) == length and self.projection.shape[1] <= 1024, "wrong projection shape")
        _need(
            self.links.shape[1] == 2 and len(self.features) == len(self.thresholds) == nodes, "uneven nodes"
        )
        _need(self.features.max() < sum(self.projection.shape), "a node tests a feature that is not there")
        _need(len(self.roots) <= 1024, "more than 1024 trees")
        for links in (self.roots, self.links):
            _need(-leaves <= links.min() and links.max() < nodes, "a link leads nowhere")
        _need(np.all((self.links < 0) | (self.links > np.arange(nodes)[:, None])), "a link leads backwards")
        _need(self.distributions.shape[1] == self.class_sets.shape[1] == classes, "wrong number of classes")
        _need(self.leaf_sets.shape == self.shares.shape and len(self.shares) == leaves, "uneven leaves")
        _need(self.leaf_sets.max() < len(self.class_sets), "a leaf names a class set that is not there")


class Heads(Part):
    """The teacher's two classifiers on the backbone's tokens.

    The probe is linear. The fine head has one hidden layer, fed by a pixel's own features and, interpolated,
    by the first of the tokens' components followed by the probe's log-probabilities.
    """

    probe: Matrix  # (components, classes)
    probe_bias: Row
    token_weights: Matrix  # (first components + classes, hidden)
    pixel_centres: Row  # each pixel feature is standardised, then clipped
    pixel_scales: Row
    pixel_weights: Matrix  # (PIXEL_FEATURES, hidden)
    hidden_bias: Row
    classifier: Matrix  # (hidden, classes)
    bias: Row
    fine_share: Fraction  # of the scores; the probe has the rest

    def check(self, classes: int, components: int) -> None:
        hidden = len(self.hidden_bias)
        _need(self.probe.shape == (components, classes) and len(self.probe_bias) == classes, "wrong probe")
        _need(hidden <= 256 and hidden % 4 == 0, "the hidden units must be a multiple of 4, up to 256")
        inputs, units = self.token_weights.shape
        _need(classes <= inputs <= classes + components and units == hidden, "wrong token weights")
        _need(len(self.pixel_centres) == len(self.pixel_scales) == PIXEL_FEATURES, "wrong pixel scaling")
        _need(self.pixel_weights.shape == (PIXEL_FEATURES, hidden), "wrong pixel weights")
        _need(self.classifier.shape == (hidden, classes) and len(self.bias) == classes, "wrong classifier")


class Encoder(Part):
    """A self-supervised backbone, and the principal components of its tokens."""

    backbone: Backbone
    tokens: Annotated[int, Field(ge=4, le=4096)]  # about as many for each picture
    mean: Row  # (channels,)
    basis: Matrix  # (channels, components)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _need(len(self.mean) == len(self.basis) and self.basis.shape[1] <= 2048, "wrong basis shape")
        return self


class Teacher(Part):
    """A slow, accurate term that scores every pixel. A stream runs it on key frames only."""

    kind: Literal["teacher"] = "teacher"
    weight: Weight = 1.0
    student_weight: Fraction  # multiplies the stumps' scores wherever the teacher has run
    encoder: Encoder
    heads: Heads

    def check(self, classes: int, delta: int) -> None:
        self.heads.check(classes, self.encoder.basis.shape[1])


class PixelStumps(Part):
    """Boosted stumps on single pixels' features, summed into one table for each feature.

    They add to the interpolated scores of the cells, wherever those leave a pixel's label open.
    """

    kind: Literal["detail"] = "detail"
    weight: Weight = 1.0
    lowest: Row  # a feature's level is (value - lowest) * scales, kept within the table
    scales: Row
    tables: Annotated[F32, _array(np.float32, 3)]  # (classes, PIXEL_FEATURES, PIXEL_LEVELS)

    def check(self, classes: int, delta: int) -> None:
        _need(len(self.lowest) == len(self.scales) == PIXEL_FEATURES, "wrong pixel scaling")
        _need(self.tables.shape == (classes, PIXEL_FEATURES, PIXEL_LEVELS), "wrong table shape")


Term = Annotated[Stumps | Location | Network | Forest | Teacher | PixelStumps, Field(discriminator="kind")]


class Crf(Part):
    """The weights of the CRF (TextonBoost, eq. 1), and how its labels are brought to pixels."""

    edge_contrast: Weight  # Potts cost between cells of one colour, falling to none at a sharp edge
    edge_constant: Weight  # Potts cost between any two cells
    colour_power: Weight
    iterations: Annotated[int, Field(ge=1, le=8)]  # of colour model, then graph cuts
    borders: Literal["cut", "vote", "scores", "blocks"]
    least_lead: Weight = 0.0  # with "scores": what a cell's label counts as being ahead by, at least
    regions: bool = False  # solve on consistent regions instead of the grid
    context: Weight = 0.0  # of the forest's co-occurrence matrix
    class_bias: Row


class Familiar(Part):
    """The range of each picture statistic in training, and how far outside it a frame may lie."""

    low: Row
    high: Row
    margin: Row

    @model_validator(mode="after")
    def _check(self) -> Self:
        _need(len(self.low) == len(self.high) == len(self.margin) == len(STATISTICS), "wrong length")
        _need(self.margin.min() >= 1e-3, "a margin is too small")
        return self


STATISTICS = ("brightness", "contrast", "detail", "colourfulness", "shadows")
PALETTE_SIDE = 8  # levels of each channel in a picture's colour histogram
VIEW_SHAPE = (48, 64)  # of the maps that describe a fixed view


class View(Part):
    """What a fixed camera's pictures have in common, on a grid of VIEW_SHAPE."""

    aspect: Annotated[float, Field(ge=0.01, le=100)]  # width over height
    edges: Annotated[F32, _array(np.float32, 3)]  # the mean of `trust.view.edge_directions`
    least_likeness: Fraction  # a frame that is less like `edges` shows another view
    # Places that nobody labelled and that resemble no class, such as a fisheye's corners. They stay
    # unknown while their colour is within these bounds. Elsewhere `darkest` exceeds `lightest`.
    darkest: Annotated[U8, _array(np.uint8, 3)]
    lightest: Annotated[U8, _array(np.uint8, 3)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _need(self.edges.shape == (*VIEW_SHAPE, 2), "wrong shape of edges")
        _need(self.darkest.shape == self.lightest.shape == (*VIEW_SHAPE, 3), "wrong shape of colours")
        return self


class Trust(Part):
    """How far a frame's shares can be believed. See `trust.verdict`."""

    familiar: Familiar
    view: View | None = None
    sharpness: Annotated[float, Field(ge=0.01, le=100)] = 1.0  # calibrates the scores as probabilities
    # The margin is `least_margin`, plus these times the doubt and the distance from the training pictures.
    least_margin: Fraction
    margin_per_doubt: Weight
    margin_per_distance: Weight
    widest_margin: Annotated[float, Field(gt=0, le=1000)]  # beyond it, a frame is unfamiliar
    palettes: Annotated[U8, _array(np.uint8, 2)] | None = None  # of the training pictures

    @model_validator(mode="after")
    def _check(self) -> Self:
        _need(self.palettes is None or self.palettes.shape[1] == PALETTE_SIDE**3, "wrong shape of palettes")
        return self


class Model(Part):
    """Everything that a camera host needs. docs/model-format.md describes it."""

    classes: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(max_length=MAX_CLASSES)]
    colours: tuple[tuple[Byte, Byte, Byte], ...]
    working_size: Annotated[int, Field(ge=16, le=MAX_WORKING_SIZE)]
    delta: Annotated[int, Field(ge=1, le=32)]
    terms: Annotated[tuple[Term, ...], Field(max_length=8)]
    crf: Crf
    trust: Trust
    levels: tuple[float, float] | None = None  # for deep pictures: see media/depth.py
    options: dict[str, JsonValue] = {}
    report: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        classes = len(self.classes)
        _need(classes == len(set(self.classes)) >= 2, "needs two or more classes, each with its own name")
        _need(len(self.colours) == len(self.crf.class_bias) == classes, "needs a colour and a bias a class")
        _need(sum(term.kind == "teacher" for term in self.terms) <= 1, "has more than one teacher")
        _need(not self.levels or 1e-30 < self.levels[1] - self.levels[0] < 1e30, "the levels must rise")
        for term in self.terms:
            term.check(classes, self.delta)
        return self
