"""What textond is compared with, and how: frame by frame in turn, in one process, on one core."""

import os
import time
from collections import defaultdict

import cv2
import numpy as np
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from textond.pipeline.frame import Frame, resize_labels
from textond.pipeline.terms.network.backbone import Extractor
from textond.pipeline.terms.teacher.tokens import raw_tokens
from textond.trainer.evaluation.scores import Scores, confusion
from textond.trainer.learning.backbones import teacher_backbone
from textond.trainer.learning.options import choose_options


def pin_to_one_core():
    cv2.setNumThreads(1)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def cnn_labellers(path, shapes):
    """The baseline CNN as most would run it, and as a keen user would. `shapes` are those of the frames."""
    import onnxruntime  # after textond, which switches its telemetry off

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])

    def logits(bgr):
        return session.run(None, {"rgb": cv2.dnn.blobFromImage(bgr, swapRB=True)})[0][0]

    def smooth(bgr):
        return cv2.resize(logits(bgr).transpose(1, 2, 0), bgr.shape[1::-1]).argmax(axis=2)

    requests = {shape: _tuned_request(path, shape) for shape in shapes}

    def tuned(bgr):
        scores = requests[bgr.shape].infer(bgr[None], share_inputs=True, share_outputs=True)[0][0]
        return cv2.resize(
            scores.argmax(axis=0).astype(np.uint8), bgr.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
        )

    return {"CNN": smooth, "tuned CNN": tuned}


def _tuned_request(path, shape):
    """OpenVINO on one thread, compiled for one shape of uint8 BGR. In bf16 where the processor has it."""
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape([1, 3, *shape[:2]])
    steps = openvino.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().preprocess().convert_element_type(openvino.Type.f32).reverse_channels()
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    precision = "bf16" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
    }
    return core.compile_model(steps.build(), "CPU", settings).create_infer_request()


def probe_labeller(samples):
    """Logistic regression from scikit-learn on the teacher's backbone, and nothing else."""
    backbone = teacher_backbone(choose_options("best"))
    extractor = Extractor(backbone)

    def tokens(bgr):
        return raw_tokens(extractor, backbone.stride, Frame.at_working_size(bgr, 768, 1), 1024)

    rows, truth = [], []
    for sample in samples:
        bgr, labels = sample.load()
        grid = tokens(bgr)
        labels = resize_labels(labels, *grid.shape[:2])
        rows.append(grid[labels != 255])
        truth.append(labels[labels != 255])
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.001, max_iter=300))
    probe.fit(np.concatenate(rows), np.concatenate(truth))

    def label(bgr):
        grid = tokens(bgr)
        chances = probe.predict_proba(grid.reshape(-1, grid.shape[2])).reshape(*grid.shape[:2], -1)
        return probe.classes_[cv2.resize(chances.astype(np.float32), bgr.shape[1::-1]).argmax(axis=2)]

    return label


def forest_labeller(samples):
    """scikit-image's "trainable segmentation" recipe: its multiscale features, and a random forest."""

    def features(bgr):
        small = Frame.at_working_size(bgr, min(max(bgr.shape), 480), 1).bgr
        return multiscale_basic_features(small, channel_axis=-1, sigma_min=1, sigma_max=16, workers=1)

    rng, rows, truth = np.random.default_rng(0), [], []
    for sample in samples:
        bgr, labels = sample.load()
        described = features(bgr)
        labels = resize_labels(labels, *described.shape[:2])
        if len(labelled := np.argwhere(labels != 255)):
            chosen = tuple(rng.choice(labelled, max(200, 50_000 // len(samples))).T)
            rows.append(described[chosen])
            truth.append(labels[chosen])
    forest = RandomForestClassifier(50, max_depth=14, max_samples=0.3, random_state=0)
    forest.fit(np.concatenate(rows), np.concatenate(truth))

    def label(bgr):
        described = features(bgr)
        labels = forest.predict(np.concatenate(described)).reshape(described.shape[:2])
        return resize_labels(labels, *bgr.shape[:2])

    return label


def race(labellers, pairs, classes):
    """Each labeller's Scores and median seconds on (frame, truth) pairs."""
    matrices, seconds = defaultdict(int), defaultdict(list)
    rng = np.random.default_rng(0)
    for bgr, truth in pairs:
        # In a new order each time, so that nobody always follows the one who empties the caches.
        for name in rng.permutation(list(labellers)).tolist():
            started = time.perf_counter()
            labels = labellers[name](bgr)
            seconds[name].append(time.perf_counter() - started)
            matrices[name] += confusion(truth, labels, classes)
    return {name: (Scores(matrices[name]), float(np.median(seconds[name]))) for name in labellers}


def figures(scores):
    return f"{scores.global_accuracy:.1f}", f"{scores.class_average:.1f}", f"{scores.miou:.1f}"
