"""An evaluation's summary in words, for the terminal and the report."""

from collections.abc import Iterator, Mapping
from typing import Any

from textond.pipeline.host.commands import counted
from textond.trainer.datasets.findings import some
from textond.trainer.evaluation.scores import GOOD_UP_TO, WRONG_ABOVE
from textond.trainer.summaries.scores import score_lines
from textond.trainer.summaries.tables import table

_WORST_PICTURES = 5


def evaluation_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    """`Evaluation.summary` as text: the shares, the flag, the pixels, and what all that leaves out."""
    errors, pictures = summary["share_error"], counted(summary["images"], "picture")
    yield (
        f"Share error on {pictures} (split: {summary['split']}): {errors['mean']:.1f} points on average, "
        f"median {errors['median']:.1f}, worst {errors['worst']:.1f}"
    )
    header = ["worst pictures", "error", "class", "true", "predicted", "margin", "flag"]
    if rows := [_row(picture) for picture in summary["pictures"][:_WORST_PICTURES] if picture["worst_class"]]:
        yield from ("", *table(header, rows))
    yield from ("", *flag_sentences(summary["flag"]), "")
    yield from score_lines(summary, "the labelled pixels")
    yield from scope_sentences(summary)


def _row(picture: Mapping[str, Any]) -> list[str]:
    shares = picture["shares"][picture["worst_class"]]
    return [
        picture["name"],
        f"{picture['share_error']:.1f}",
        picture["worst_class"],
        f"{shares['true']:.1f}%",
        f"{shares['predicted']:.1f}%",
        f"{picture['margin']:.1f}",
        "withheld" if picture["unfamiliar"] else "believed",
    ]


def flag_sentences(flag: Mapping[str, Any]) -> Iterator[str]:
    """The record of the unfamiliar flag and of the margin."""

    def part(count: str, whole: str) -> str:
        return f"{flag[count]} of {flag[whole]} ({flag[count] / flag[whole]:.0%})"

    if flag["believed"]:
        yield f"Believed, but wrong by over {WRONG_ABOVE:.0f} points: {part('wrong_believed', 'believed')}."
        yield (
            f"Believed, and within the margin: {part('believed_within_margin', 'believed')}. "
            f"The margin was {flag['believed_mean_margin']:.1f} points on average."
        )
    else:
        yield "Every picture was withheld as unfamiliar, so no rule would act on any."
    if flag["good"]:
        yield f"Good to {GOOD_UP_TO:.0f} points, but withheld as unfamiliar: {part('good_withheld', 'good')}."


def scope_sentences(summary: Mapping[str, Any]) -> Iterator[str]:
    """What the figures do not cover, and what counts against them."""
    if round(summary["labelled"], 1) < 100:
        yield f"{summary['labelled']:.1f}% of the pixels have labels, and all figures are of those alone."
    if summary["unknown"] >= 0.05:
        yield f"{summary['unknown']:.1f}% of the labelled pixels were given no class, and count as wrong."
    causes = {
        "not_measured": "Not measured, as these pictures have no labels of them",
        "never_trained": "Never trained, as the export had no labels of them",
        "not_in_model": "Not in the model, so all their pixels count as wrong",
    }
    yield from (f"{cause}: {some(summary[key], 30)}." for key, cause in causes.items() if summary[key])
