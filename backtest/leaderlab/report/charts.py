"""The look of every figure, and the plumbing from matplotlib to a report's block."""

import io
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib import colors, dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.core.text import printable, told_apart
from leaderlab.report import document

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED)
INK, GREY, PALE = "#1c2430", "#7a8391", "#d5d9e0"

MARKERS = "osD^vP"

_WIDTH_INCHES = 6.7
_BUCKETS = 600
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "leaderlab",
    "font.family": "DejaVu Sans",
    "font.size": 7.5,
    "text.color": INK,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.xmargin": 0.01,
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "grid.color": "#e8eaee",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.0,
    "legend.frameon": False,
    "legend.fontsize": 7,
}
_STYLE_IN_USE = threading.RLock()


@contextmanager
def chart(
    alt: str, heights: Sequence[float], columns: int = 1, sharex: bool = True
) -> Iterator[tuple[document.Block, list[Axes]]]:
    """Panels to draw on, with their heights in inches, and the block that holds the figure afterwards."""
    block = document.Figure(alt)
    with _STYLE_IN_USE, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # typst finds such glyphs in other fonts
        figure = Figure(figsize=(_WIDTH_INCHES, sum(heights)), layout="constrained")
        panels = figure.subplots(len(heights), columns, sharex=sharex, height_ratios=heights, squeeze=False)
        yield block, list(panels.flat)
        for panel in panels.flat:
            _group_thousands(panel.xaxis)
            _group_thousands(panel.yaxis)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    block.svg = svg.getvalue()


def stacked(alt: str, data: object, panels: Mapping[Any, float]) -> document.Block | None:
    """Each plot takes the data and its axes, and has a height in inches. A height of 0 leaves one out."""
    if not (shown := {plot: height for plot, height in panels.items() if height}):
        return None
    with chart(alt, list(shown.values())) as (block, axes):
        for plot, ax in zip(shown, axes, strict=True):
            plot(data, ax)
    return block


def moves(shares: Floats) -> bool:
    """Whether a chart of these shares, a column for each, would show more than solid bands."""
    low, high = np.quantile(bucket_means(np.arange(len(shares), dtype=np.float64), shares)[1], [0.005, 0.995], axis=0)
    return bool((high - low).sum() > 0.15)


def draw(plot: Callable[[Axes], None], ax: Axes | None) -> Axes:
    """On the caller's axes, in the caller's style. Without any, on a new pyplot figure in the report's."""
    if ax is None:
        from matplotlib import pyplot

        # Outside the style: a notebook sets up its backend with the first figure, and leaving would undo that.
        figure = pyplot.figure(figsize=(_WIDTH_INCHES, 3.6), dpi=130, facecolor="white", layout="constrained")
        try:
            with _STYLE_IN_USE, matplotlib.style.context(["default", _STYLE, {"axes.titlelocation": "center"}]):
                ax = figure.subplots()
                # Ticks are made when the figure is shown, and would take the settings of that time.
                ax.tick_params(labelsize=_STYLE["font.size"], colors=INK, grid_color=_STYLE["grid.color"])
                return draw(plot, ax)
        except BaseException:
            pyplot.close(figure)
            raise
    if getattr(ax, "freq", None):
        raise InputError(
            "pandas has set these axes to count periods. Draw this chart first, or give pandas x_compat=True."
        )
    plot(ax)
    *brightness, opacity = colors.to_rgba(ax.get_facecolor())
    if opacity and sum(brightness) < 1.5:
        for drawn in ax.findobj(Line2D):
            if colors.same_color(drawn.get_color(), INK):
                drawn.set_color("white")
    _group_thousands(ax.xaxis)
    _group_thousands(ax.yaxis)
    return ax


def _group_thousands(axis: Any) -> None:
    if type(axis.get_major_formatter()) is ticker.ScalarFormatter and 1e3 <= abs(axis.get_view_interval()).max() < 1e7:
        axis.set_major_formatter(lambda value, _: f"{value:z,.10g}".replace("-", "−"))


def legend(panel: Axes, entries: Sequence[tuple[Any, str]], columns: int = 4) -> None:
    """Below the panel, where it hides nothing. Labels are plain text, whatever they hold."""
    _mark_hidden(panel, [artist for artist, _ in entries])
    labels = told_apart([printable(label) for _, label in entries], 34)
    has_ticks = bool(ticks := panel.get_xticklabels())
    slant = max((0.35 * len(each.get_text()) for each in ticks if each.get_rotation()), default=0.0)
    has_second_line = panel.get_xlabel() or (has_ticks and panel.xaxis.get_major_formatter().get_offset())
    for fitting in range(columns, 0, -1):
        drawn = panel.legend(
            [artist for artist, _ in entries],
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=slant + (4.2 if has_second_line else 2.4 if has_ticks else 0.8),
            ncols=fitting,
        )
        for label in drawn.get_texts():
            label.set_parse_math(False)
        if drawn.get_window_extent().width <= 0.9 * panel.figure.bbox.width:
            break


def _mark_hidden(panel: Axes, artists: Sequence[Any]) -> None:
    """A curve that mostly lies under another gets marks, which stand out on both sides of the one on top."""
    curves = [each for each in panel.get_lines() if each in artists and each.get_marker() == "None"]
    curves = [each for each in curves if np.size(each.get_xdata()) > 2]
    scale, places = panel.yaxis.get_transform().transform, np.linspace(*panel.get_xlim(), 200)
    near, marked = 0.012 * np.ptp(scale(np.array(panel.get_ylim()))), 0
    above: list[Floats] = []
    for curve in sorted(curves, key=Line2D.get_zorder)[::-1]:
        x, y = np.asarray(curve.get_xydata()).T
        heights = np.interp(places, x, scale(y), np.nan, np.nan)
        if any(np.mean(np.abs(heights - other) < near) > 0.6 for other in above):
            at = np.searchsorted(x, places[8 + 7 * marked % 20 :: 20]).clip(max=len(x) - 1)
            curve.set(marker=MARKERS[marked % len(MARKERS)], markersize=4.5, fillstyle="none", markevery=at.tolist())
            marked += 1
        above.append(heights)


def time_axis(panel: Axes, times: pd.Index, label: str, first: int = 0) -> Floats:
    """The x of each row: its date, or else its number from `first`. Sets the panel's ticks to match."""
    if isinstance(times, pd.DatetimeIndex):
        # The x is the data's own clock, read as UTC. Left unsaid, the zone would be the caller's rcParams["timezone"].
        locator = dates.AutoDateLocator(tz=UTC, minticks=4, maxticks=10)
        panel.xaxis.set_major_locator(locator)
        panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=UTC))
        clock = times if times.tz is None else times.tz_convert(None) + (times[0].utcoffset() or pd.Timedelta(0))
        return np.asarray(dates.date2num(clock.to_numpy()))
    if panel.get_xticklabels():  # panels above another that shares their x have none
        panel.set_xlabel(label)
    panel.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return np.arange(first, first + len(times), dtype=np.float64)


def line(panel: Axes, x: Floats, y: Floats, **style: Any) -> Any:
    """A line of any length at a bounded size. Each bucket keeps its lowest and highest point."""
    if len(y) > 4 * _BUCKETS:
        width = -(-len(y) // _BUCKETS)
        buckets = np.pad(y, (0, -len(y) % width), mode="edge").reshape(-1, width)
        starts = np.arange(len(buckets)) * width
        kept = np.concatenate([[0, len(y) - 1], starts + buckets.argmin(axis=1), starts + buckets.argmax(axis=1)])
        kept = np.unique(np.minimum(kept, len(y) - 1))
        x, y = x[kept], y[kept]
    if len(y) == 1:
        style = {"marker": "o", "markersize": 3, **style}
    return panel.plot(x, y, **style)[0]


def bucket_starts(rows: int) -> Ints:
    return np.linspace(0, rows, min(rows, _BUCKETS), endpoint=False).astype(np.int64)


def bucket_means(x: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each bucket's first x, and its mean of each column."""
    starts = bucket_starts(len(x))
    return x[starts], np.add.reduceat(values, starts, axis=0) / np.diff(starts, append=len(x))[:, np.newaxis]


def zero_line(panel: Axes) -> None:
    panel.axhline(0, color=GREY, linewidth=0.6)


def percent_axis(axis: Any) -> None:
    axis.set_major_formatter(ticker.PercentFormatter(1.0))
