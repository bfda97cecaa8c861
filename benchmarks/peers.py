"""What textond is compared with, and how: frame by frame in turn, in one process, on one core."""

import os
import time
from collections import defaultdict

import cv2
import numpy as np
import onnxruntime
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

from textond.trainer.evaluation.scores import Scores, confusion


def pin_to_one_core():
    cv2.setNumThreads(1)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def cnn_labellers(path):
    """The baseline CNN in both forms: logits resized before the argmax, and the quick, blocky way."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])

    def logits(bgr):
        return session.run(None, {"rgb": cv2.dnn.blobFromImage(bgr, swapRB=True)})[0][0]

    def smooth(bgr):
        return cv2.resize(logits(bgr).transpose(1, 2, 0), bgr.shape[1::-1]).argmax(axis=2)

    def quick(bgr):
        coarse = logits(bgr).argmax(axis=0).astype(np.uint8)
        return cv2.resize(coarse, bgr.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    return {"CNN": smooth, "quick CNN": quick}


def forest_labeller(samples):
    """scikit-image's "trainable segmentation" recipe: its multiscale features, and a random forest."""

    def features(bgr):
        return multiscale_basic_features(bgr, channel_axis=-1, sigma_min=1, sigma_max=16, workers=1)

    rng, rows, truth = np.random.default_rng(0), [], []
    for sample in samples:
        bgr, labels = sample.load()
        if len(labelled := np.argwhere(labels != 255)):
            chosen = tuple(rng.choice(labelled, 200).T)
            rows.append(features(bgr)[chosen])
            truth.append(labels[chosen])
    forest = RandomForestClassifier(50, max_depth=14, max_samples=0.3, random_state=0)
    forest.fit(np.concatenate(rows), np.concatenate(truth))
    return lambda bgr: forest.predict(np.concatenate(features(bgr))).reshape(bgr.shape[:2])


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
