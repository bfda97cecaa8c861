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
from textond.pipeline.frame import resize_labels
from textond.pipeline.media.images import open_image
from textond.pipeline.media.overlay import jpeg, tint
from textond.trainer.evaluation.evaluate import Evaluation, PictureResult
from textond.trainer.evaluation.scores import WRONG_ABOVE, Scores
from textond.trainer.evaluation.shares import PictureScore
from textond.trainer.evaluation.sheet import labels_for, shrunk
from textond.trainer.summaries.evaluations import flag_sentences, scope_sentences

_WORST_PICTURES = 8
_PICTURE_BOX = (800, 640)
_WRONG_BGR = np.array((110, 0, 170))  # added to a third of the grey
_MOST_PLOTS, _MOST_POINTS = 12, 1000  # the classes and the pictures that are furthest off
_AXIS_ENDS = (2, 5, 10, 20, 50)


def render_report(evaluation: Evaluation, model_name: str, dataset_name: str) -> str:
    """The page, for an evaluation that was made `for_report`."""
    template = files("textond.trainer.evaluation").joinpath("report.html").read_text("utf-8")
    matrix, summary = evaluation.scores.matrix, evaluation.summary()
    true_pixels, pictures = matrix.sum(axis=1), [picture.score for picture in evaluation.pictures]
    rows = sorted(np.flatnonzero(true_pixels).tolist(), key=evaluation.scores.iou.__getitem__)
    only_predicted = [index for index in np.flatnonzero(matrix.any(axis=0)).tolist() if index not in rows]
    errors = np.sum([abs(picture.predicted_shares - picture.true_shares) for picture in pictures], axis=0)
    plotted = [index for index in np.argsort(-errors, kind="stable") if index in rows + only_predicted]
    return (
        jinja2.Environment(
            autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
        )
        .from_string(template)
        .render(
            model_name=model_name,
            dataset_name=dataset_name,
            info=evaluation.info,
            summary=summary,
            flag_sentences=flag_sentences(summary["flag"]),
            scope_sentences=scope_sentences(summary),
            wrong_above=WRONG_ABOVE,
            plots=[_share_plot(index, pictures) for index in plotted[:_MOST_PLOTS]],
            pictures=pictures,
            evaluation=evaluation,
            names=[*evaluation.classes, "(no class)"],
            colours=[f"#{bytes(colour).hex()}" for colour in evaluation.colours],
            scores=evaluation.scores,
            true_pixels=true_pixels.tolist(),
            rows=rows,
            columns=rows + only_predicted,
            confused=(100 * matrix / np.maximum(true_pixels, 1)[:, None]).tolist(),
            mistaken_for=np.where(np.eye(*matrix.shape), 0, matrix).argmax(axis=1).tolist(),
            ablation={names: Scores(counts) for names, counts in evaluation.matrices.items()},
            curve=_learning_curve(evaluation.info.report.get("curve") or []),
            worst=[
                (picture.score, _compare(picture, evaluation))
                for picture in evaluation.pictures[:_WORST_PICTURES]
            ],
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


def _compare(picture: PictureResult, evaluation: Evaluation) -> dict[str, tuple[str, list[int]]]:
    """A picture's panels by their titles, each with the classes that it shows."""
    bgr, truth = picture.sample.load()
    predicted = resize_labels(np.asarray(open_image(picture.prediction)), *truth.shape)
    small = shrunk(bgr, _PICTURE_BOX)
    # Compared at full size and thickened in shrinking, so that a missed crack or wire still shows.
    wrong = shrunk(((truth != predicted) & (truth != NO_LABEL)) * np.uint8(255), _PICTURE_BOX) > 48
    grey = cv2.cvtColor(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    marked = np.where(wrong[..., None], grey // 3 + _WRONG_BGR, grey).astype(np.uint8)

    def panel(labels: U8) -> tuple[U8, list[int]]:
        present = [value for value in np.unique(labels).tolist() if value != NO_LABEL]
        return tint(small, labels, evaluation.colours), present

    panels = {
        "Picture": (small, []),
        "Wrong pixels, in pink": (marked, []),
        "Truth": panel(labels_for(small, truth)),
        "Prediction": panel(resize_labels(predicted, *small.shape[:2])),
    }
    return {
        title: (_data_url("jpeg", jpeg(shown, 82)), present) for title, (shown, present) in panels.items()
    }


def _share_plot(index: int, pictures: list[PictureScore]) -> dict[str, Any]:
    """One class's points, for the pictures that have it on either side, and the end of its axes."""
    points = [(each.true_shares[index], each.predicted_shares[index], each) for each in pictures]
    points = [point for point in points if max(point[:2]) > 0][:_MOST_POINTS]
    largest = max(max(point[:2]) for point in points)
    return {"index": index, "points": points, "end": next((end for end in _AXIS_ENDS if end >= largest), 100)}
