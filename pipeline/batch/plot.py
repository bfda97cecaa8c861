"""A chart of each class's share of the frame and of each zone, over an archive."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, BinaryIO

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from textond.pipeline.batch.records import ArchiveOptions
from textond.pipeline.batch.series import Observation
from textond.pipeline.media.lettering import font_for

_MOST_CLASSES = 10  # in one panel: those that reach the largest shares
_MOST_PANELS = 24
_MOST_MARKERS = 400
_BAND_ALPHA = 0.2


def write_plot(
    file: BinaryIO,
    classes: Sequence[str],
    options: ArchiveOptions,
    observations: Iterable[Observation],
) -> None:
    """Write a PNG with a panel for the frame and each zone: margins as bands, unfamiliar frames as gaps."""
    times, seconds, rows, margin_rows, sources = [], [], [], [], set()
    for each in observations:
        times.append(datetime.fromisoformat(each.time).replace(tzinfo=None) if each.time else None)
        seconds.append(each.frame.seconds)
        sources.add(each.source.path)
        rows.append(each.frame.share_rows(len(classes)) * (np.nan if options.withholds(each.frame) else 1))
        margin_rows.append(each.frame.area_margins(len(options.zones)))
    areas = ["Whole frame", *options.zones][:_MOST_PANELS]
    shares = np.reshape(rows, (len(rows), len(options.zones) + 1, len(classes) + 1))
    margins = np.reshape(margin_rows, shares.shape[:2])
    x, caption = _axis(times, seconds if len(sources) == 1 else [None])
    order = np.argsort(x)[: np.count_nonzero(~np.isnan(x))]  # undated frames sort last

    with rc_context({"text.parse_math": False, "date.converter": "concise"}):  # a "$" in a name is text
        figure = Figure((11, 0.6 + 2.4 * len(areas)), layout="constrained")
        panels = figure.subplots(len(areas), sharex=True, squeeze=False)[:, 0]
        for index, (area, panel) in enumerate(zip(areas, panels, strict=True)):
            _draw(panel, x[order], shares[order, index, :-1], margins[order, index], classes)
            _choose_font(panel.set_title(area, loc="left"))
        panels[-1].set_xlabel(caption)
        figure.savefig(file, format="png", dpi=110)


def _axis(times: list[datetime | None], seconds: Sequence[float | None]) -> tuple[NDArray[Any], str]:
    """Capture times if most frames have one; else the seconds of a lone video; else the table's order."""
    undated = times.count(None)
    if 2 * undated < len(times):
        note = f" (not shown: {undated:,} without one)" if undated else ""
        return np.array(times, "datetime64[s]"), "Capture time" + note
    if None not in seconds:
        return np.array(seconds, float), "Seconds"
    return np.arange(len(times), dtype=float), "Frames, in the order of the coverage table"


def _draw(
    panel: Axes, x: NDArray[Any], shares: NDArray[Any], margins: NDArray[Any], classes: Sequence[str]
) -> None:
    peaks = np.nan_to_num(shares).max(axis=0, initial=0)
    shown = sorted(index for index in np.argsort(-peaks)[:_MOST_CLASSES] if peaks[index] > 0)
    marker = "." if len(x) <= _MOST_MARKERS else ""
    lines: list[Artist] = []
    for rank, index in enumerate(shown):
        colour = f"C{index if len(classes) <= _MOST_CLASSES else rank}"
        lines += panel.plot(x, shares[:, index], color=colour, marker=marker, linewidth=1.2)
        low, high = np.clip([shares[:, index] - margins, shares[:, index] + margins], 0, 1)
        panel.fill_between(x, low, high, color=colour, alpha=_BAND_ALPHA, linewidth=0)
        alone = _has_no_neighbour(~np.isnan(low))  # a band needs two frames
        panel.vlines(x[alone], low[alone], high[alone], color=colour, alpha=_BAND_ALPHA, linewidth=5)
    names = [classes[index] for index in shown]
    if not np.isnan(margins + shares[:, 0]).all():
        lines.append(Patch(color="grey", alpha=_BAND_ALPHA, linewidth=0))
        names.append("margin")
    if (doubted := np.isnan(shares[:, 0])).any():
        lines += panel.plot(x[doubted], np.zeros(doubted.sum()), "|", color="grey")
        names.append("unfamiliar frame")
    for text in panel.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False).texts:
        _choose_font(text)
    panel.set_ylim(-0.03, 1.03)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.grid(alpha=0.3)


def _has_no_neighbour(drawn: NDArray[np.bool_]) -> NDArray[np.bool_]:
    padded = np.pad(drawn, 1)
    return drawn & ~padded[:-2] & ~padded[2:]


def _choose_font(text: Text) -> None:
    """Matplotlib's own font has no Chinese, Japanese or Korean."""
    if found := font_for(text.get_text()):
        text.set_fontproperties(FontProperties(fname=found[0], size=text.get_fontsize()))
