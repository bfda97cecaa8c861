"""An evaluation as one HTML page that needs no other file."""

import base64
import io
from importlib.resources import files
from typing import Any

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure

from textond.pipeline.arrays import NO_LABEL, U8
from textond.pipeline.media.images import open_image
from textond.pipeline.media.overlay import jpeg, tint
from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.evaluation.evaluate import Evaluation, PictureResult
from textond.trainer.evaluation.scores import Scores
from textond.trainer.evaluation.sheet import shrunk

_WORST_PICTURES = 8
_PICTURE_BOX = (400, 300)


def render_report(evaluation: Evaluation, info: ModelInfo, model_name: str, dataset_name: str) -> str:
    template = files("textond.trainer.evaluation").joinpath("report.html").read_text("utf-8")
    matrix = evaluation.scores.matrix
    true_pixels = matrix.sum(axis=1)
    rows = np.flatnonzero(true_pixels).tolist()
    return (
        jinja2.Environment(
            autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
        )
        .from_string(template)
        .render(
            model_name=model_name,
            dataset_name=dataset_name,
            info=info,
            evaluation=evaluation,
            names=evaluation.classes,
            colours=[f"#{bytes(colour).hex()}" for colour in evaluation.colours],
            scores=evaluation.scores,
            true_pixels=true_pixels.tolist(),
            rows=rows,
            columns=np.flatnonzero(true_pixels + matrix.sum(axis=0)).tolist(),
            confused=(100 * matrix / np.maximum(true_pixels, 1)[:, None]).tolist(),
            mistaken_for=(matrix - np.diag(matrix.diagonal())).argmax(axis=1).tolist(),
            ablation={names: Scores(counts) for names, counts in evaluation.matrices.items()},
            curve=_learning_curve(info.report.get("curve") or []),
            worst=[_compare(picture, evaluation) for picture in evaluation.pictures[:_WORST_PICTURES]],
        )
    )


def _data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _learning_curve(points: list[dict[str, Any]]) -> str | None:
    if not points:
        return None
    figure = Figure((6, 3.2), layout="constrained")
    axes = figure.subplots()
    for key, label in (("train", "training pictures"), ("validation", "validation pictures")):
        if measured := [(point["rounds"], point[key]) for point in points if point.get(key) is not None]:
            axes.plot(*zip(*measured, strict=True), marker=".", label=label)
    axes.set(xlabel="rounds of learning", ylabel="class-balanced accuracy (%)")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=160)
    return _data_url("png", picture.getvalue())


def _compare(picture: PictureResult, evaluation: Evaluation) -> dict[str, Any]:
    bgr, truth = shrunk(picture.sample, _PICTURE_BOX)
    stored = np.asarray(open_image(picture.prediction))
    predicted = np.asarray(
        cv2.resize(stored, truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8
    )

    def panel(labels: U8) -> tuple[str, list[int]]:
        present = [value for value in np.unique(labels).tolist() if value != NO_LABEL]
        return _data_url("jpeg", jpeg(tint(bgr, labels, evaluation.colours))), present

    return {
        "name": picture.sample.name,
        "accuracy": picture.accuracy,
        "panels": {
            "Picture": panel(np.full_like(truth, NO_LABEL)),
            "Truth": panel(truth),
            "Prediction": panel(predicted),
        },
    }
