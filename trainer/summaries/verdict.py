"""Whether a model is ready to deploy, judged from the pictures that its training held out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any, Literal

from textond.pipeline.model.model_file import ModelInfo
from textond.trainer.datasets.class_list import class_key
from textond.trainer.datasets.findings import some
from textond.trainer.evaluation.scores import GOOD_UP_TO, WRONG_ABOVE

FEWEST_TO_MEASURE = 3  # different pictures; one or two may score 100% by luck
FEWEST_TO_BE_READY = 5
_WEAK_IOU = 60
_MOST_WRONG = 0.1  # of the held-out pictures
_MOST_WITHHELD = 0.2  # of the frames

Status = Literal["ready", "not_ready", "unmeasured"]
Remedy = Literal["label", "best", "footage", "background", "export"]


@dataclass(frozen=True)
class Verdict:
    """Plain values, fit for JSON. Share errors are in points, and None while the status is "unmeasured"."""

    status: Status
    headline: str  # the status and its cause, in one sentence
    measurement: str  # the figures below in words; empty if there are none
    advice: dict[Remedy, str]  # what to do next, the most useful first
    pictures: int = 0  # that were held out and scored
    share_error: float | None = None  # their mean
    least_error: float | None = None
    worst_error: float | None = None
    worst_picture: str | None = None
    withheld: float | None = None  # the share of frames, 0 to 1, that the model would call unfamiliar
    usual_margin: float | None = None  # in points, of the held-out pictures
    widest_margin: float | None = None

    def lines(self) -> Iterator[str]:
        """The verdict as text."""
        if self.measurement:
            yield self.measurement
            yield (
                f"Margin: expect about {self.usual_margin:.0f} points either way on each share, and up to "
                f"{self.widest_margin:.0f}, as on those pictures. A zone's can be wider."
            )
        yield self.headline
        yield from (f"  - {step}" for step in self.advice.values())


def verdict(info: ModelInfo) -> Verdict:
    """How far a model's shares were off when its pictures were held out, and what to do about it."""
    scores, withheld = info.report.get("validation") or {}, info.report.get("withheld")
    if scores and "pictures" not in scores:
        headline = "Not measured: this model is from a version that recorded no share error."
        return Verdict("unmeasured", headline, "", {"export": "Export it again, or run trainer evaluate."})

    pictures = sorted(scores.get("pictures", []), key=lambda picture: -picture["share_error"])
    errors = [picture["share_error"] for picture in pictures]
    # Near-duplicates share a fold, so two or three folds mean as many different pictures. One is a split.
    different = min(len(errors), scores["folds"]) if scores.get("folds") in {2, 3} else len(errors)
    advice = _advice(info, scores, [p["name"] for p in pictures if p["share_error"] > GOOD_UP_TO], different)
    if different < FEWEST_TO_MEASURE:
        cause = "one or two different pictures say little about new ones"
        headline = f"Not measured: {cause if errors else 'no picture could be held out'}."
        if errors and errors[0] > GOOD_UP_TO:  # bad news is no luck
            headline += f" Even so, {pictures[0]['name']} was off by {errors[0]:.1f} points when held out."
        if withholding := _withholding(info):
            headline += f" The model {withholding}."
        return Verdict("unmeasured", headline, "", advice, len(errors), withheld=withheld)

    how = "each held out in turn" if scores["folds"] > 1 else "held out"
    measurement = (
        f"Share error: {fmean(errors):.1f} points on average, from {errors[-1]:.1f} to {errors[0]:.1f}, "
        f"on {len(errors)} pictures {how}. The worst is {pictures[0]['name']}."
    )
    faults, margins = list(_faults(info, scores, errors, different)), [each["margin"] for each in pictures]
    ready = "Ready, for light and weather like those in the labelled pictures."
    return Verdict(
        "not_ready" if faults else "ready",
        f"Not ready: {'; '.join(faults)}." if faults else ready,
        measurement,
        advice if faults else {},
        len(errors),
        round(fmean(errors), 2),
        errors[-1],
        errors[0],
        pictures[0]["name"],
        withheld,
        median(margins),
        max(margins),
    )


def _faults(info: ModelInfo, scores: Mapping[str, Any], errors: list[float], different: int) -> Iterator[str]:
    if withholding := _withholding(info):
        yield f"it {withholding}"
    if (wrong := sum(error > WRONG_ABOVE for error in errors)) > _MOST_WRONG * len(errors):
        yield f"{wrong} of {len(errors)} pictures were off by over {WRONG_ABOVE:.0f} points"
    elif fmean(errors) > GOOD_UP_TO:
        yield f"its shares were off by over {GOOD_UP_TO:.0f} points on average"
    if weak := _weak_classes(scores):
        yield f"the IoU of {some(weak, 5)} is under {_WEAK_IOU}%"
    if unmeasured := _unmeasured_classes(info, scores):
        yield f"{some(unmeasured, 5)} could not be measured"
    if different < FEWEST_TO_BE_READY:
        yield f"only {different} different pictures could be scored, which is too few to be sure"


def _withholding(info: ModelInfo) -> str:
    """What to say of a model that would withhold too many frames; nothing of any other."""
    withheld = info.report.get("withheld") or 0
    if withheld <= _MOST_WITHHELD:
        return ""
    frames = "the footage" if info.report.get("footage_frames") else "the held-out pictures"
    amount = "all" if withheld == 1 else f"most ({withheld:.0%})" if withheld > 0.5 else f"{withheld:.0%}"
    return f"would call {amount} of {frames} unfamiliar, and rules do not act on those"


def _weak_classes(scores: Mapping[str, Any]) -> list[str]:
    iou = {name: row["iou"] for name, row in scores.get("per_class", {}).items()}
    return [name for name in sorted(iou, key=iou.__getitem__) if iou[name] < _WEAK_IOU]


def _unmeasured_classes(info: ModelInfo, scores: Mapping[str, Any]) -> list[str]:
    """Those that the model learnt, but that no held-out picture shows."""
    measured = {*scores.get("per_class", info.classes), *info.report.get("untrained", [])}
    return [name for name in info.classes if name not in measured]


def _advice(info: ModelInfo, scores: Mapping[str, Any], poor: list[str], different: int) -> dict[Remedy, str]:
    weak = _weak_classes(scores)
    wanted = []
    if different < FEWEST_TO_BE_READY:
        wanted.append(
            f"at least {FEWEST_TO_BE_READY} in different light and weather, with each class in several of "
            "them, as a picture cannot be scored on a class that no other shows"
        )
    if classes := _unmeasured_classes(info, scores) + weak:
        wanted.append(f"ones that show {some(classes, 5)}")
    if poor:
        wanted.append(f"ones like {', '.join(poor[:3])}")
    advice: dict[Remedy, str] = {}
    if "teacher" not in info.terms and (weak or poor or _withholding(info) or different < FEWEST_TO_BE_READY):
        advice["best"] = "Export with --preset best, which needs fewer pictures and copes with new light."
    advice["label"] = f"Label more pictures: {'; '.join(wanted or ['those that trainer suggest picks'])}."
    if not info.report.get("footage_frames") and info.options.get("scenes") == "few":
        advice["footage"] = "Add --footage with unlabelled frames from this camera, from all hours."
    if "background" in map(class_key, weak):
        advice["background"] = "If the background is only what nobody marked, pass --background unknown."
    return advice
