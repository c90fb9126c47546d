"""A sweep's plots. Each takes its review and the axes to draw on."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors, ticker
from matplotlib.axes import Axes

from leaderlab.analysis.sweeps.review import SweepReview
from leaderlab.core.arrays import Floats
from leaderlab.core.specs import setting_text
from leaderlab.core.text import printable, shorten
from leaderlab.experts.exits import Exits
from leaderlab.report import account_plots, plots
from leaderlab.report.charts import BLUE, GREEN, GREY, INK, ORANGE, PALE, PINK, SKY, legend, line, zero_line
from leaderlab.report.run_data import Timeline
from leaderlab.report.sweep_words import LABELS

_STAR: dict[str, Any] = {"marker": "*", "markersize": 11, "color": "gold", "markeredgecolor": INK, "linestyle": ""}
_STYLES = (INK, 0.8, "--"), (BLUE, 1.4, "-"), (ORANGE, 0.9, "-"), (GREEN, 0.9, "-"), (GREY, 0.6, "-")
_MOST_DOTS, _MOST_LABELS, _LETTERS_ACROSS = 1_000, 20, 48


def equity(review: SweepReview, ax: Axes) -> None:
    x, entries = plots.x_of(Timeline(review.best.times, "bar", review.grid.start + review.skipped), ax), []
    for (key, history), (colour, width, dashes) in zip(review.histories.items(), _STYLES, strict=True):
        style = {"color": colour, "linewidth": width, "linestyle": dashes}
        entries.append((account_plots.equity_curve(ax, x, history.books.equity, **style), LABELS[key]))
    account_plots.finish_equity(ax, entries)


def _sharpes(review: SweepReview) -> Floats:
    """Of the best rule's kind."""
    return np.asarray(review.yearly(review.tally.sharpes[review.axes.family]))


def by_weight(review: SweepReview) -> list[str]:
    """The settings that vary. First is the one whose values make the most difference to the Sharpe ratio."""
    sharpes = pd.Series(_sharpes(review)).fillna(0)
    return sorted(review.axes.steps, key=lambda key: -sharpes.groupby(review.axes.steps[key]).transform("mean").var())


def _texts(review: SweepReview, key: str) -> list[str]:
    is_share = key in Exits._fields[:3] and key not in review.grid.pool[review.table.index[review.ranks[0]]].given

    def text(value: Any) -> str:
        return f"{100 * value:.6g}%" if is_share and isinstance(value, float) else printable(setting_text(value))

    return ["none" if pd.isna(each) else shorten(text(each), 12) for each in review.axes.values[key].tolist()]


def _label(review: SweepReview, key: str, axis: Any) -> None:
    """The values stand one step apart, however they are spaced."""
    texts, most = _texts(review, key), 9 if key in review.axes.on_one_scale else _MOST_LABELS
    places = np.array(ticker.MaxNLocator(most, integer=True).tick_values(0, len(texts) - 1), int)
    places = np.unique(places[(places >= 0) & (places < len(texts))])
    shown = [texts[place] for place in places]
    is_crowded = axis.axis_name == "x" and len(shown) * (1 + max(map(len, shown))) > _LETTERS_ACROSS
    axis.set_ticks(places, shown, parse_math=False, **{"rotation": 40, "ha": "right"} if is_crowded else {})
    axis.set_label_text(printable(key), parse_math=False)


def profile(review: SweepReview, key: str, ax: Axes) -> None:
    axes, sharpes = review.axes, pd.Series(_sharpes(review))
    found = sharpes.groupby(axes.steps[key]).agg(["min", "median", "max"])
    is_line, x = key in axes.on_one_scale or len(found) > _MOST_LABELS, found.index.to_numpy()
    style = {"marker": "." * (len(found) <= 40) or None, "linestyle": "-" * is_line}
    entries: list[tuple[Any, str]] = [(line(ax, x, found["median"].to_numpy(), color=BLUE, **style), "median")]
    if len(found) < len(sharpes):
        draw, width = (ax.fill_between, 0) if is_line else (ax.vlines, 6)
        entries.append((draw(x, found["min"], found["max"], color=SKY, alpha=0.35, lw=width), "range"))
    best = ax.plot(axes.own[key], review.table["sharpe"].iloc[review.ranks[0]], **_STAR)[0]
    zero_line(ax)
    _label(review, key, ax.xaxis)
    ax.set_title(f"Sharpe ratio by {shorten(printable(key), 24)}", parse_math=False)
    legend(ax, [*entries[: 2 * (len(entries) > 1)], (best, "the best")])


def _heat_map(review: SweepReview, keys: list[str], ax: Axes) -> None:
    axes, sharpes = review.axes, _sharpes(review)
    across, up = sorted(keys[:2], key=lambda key: -len(axes.values[key]))
    is_shown = np.ones(len(sharpes), np.bool_)
    for key in keys[2:]:
        is_shown &= axes.steps[key] == axes.own[key]
    cells = np.full((len(axes.values[up]), len(axes.values[across])), np.nan)
    cells[axes.steps[up][is_shown], axes.steps[across][is_shown]] = sharpes[is_shown]
    known = cells[np.isfinite(cells)] if np.isfinite(cells).any() else np.zeros(1)
    low, high, reach = known.min(), known.max(), np.abs(known).max() or 1.0
    # Red is a loss and blue a gain. With only one of them, all its shades are used.
    shades = (
        ("Blues", low, high) if 0 < low < high else ("Reds_r", low, high) if low < high < 0 else ("RdBu", -reach, reach)
    )
    image = ax.imshow(
        cells, shades[0], colors.Normalize(*shades[1:]), aspect="auto", interpolation="none", origin="lower"
    )
    bar = ax.figure.colorbar(image, ax=ax, label="Sharpe ratio", aspect=30)
    if low < high:
        bar.ax.set_ylim(low, high)
    best = ax.plot(axes.own[across], axes.own[up], clip_on=False, **_STAR)[0]
    _label(review, across, ax.xaxis)
    _label(review, up, ax.yaxis)
    ax.set_facecolor(PALE)
    ax.grid(False)
    held = ", ".join(f"{printable(key)}={_texts(review, key)[axes.own[key]]}" for key in keys[2:])
    ax.set_title("Sharpe ratio of each setting" + f", at {shorten(held, 55)}" * bool(held), parse_math=False)
    legend(ax, [(best, "the best")])


def ranked(review: SweepReview, ax: Axes) -> None:
    sharpes = review.table["sharpe"].iloc[review.ranks].dropna().to_numpy()
    line(ax, np.arange(1.0, 1 + len(sharpes)), sharpes, color=BLUE, marker="." * (len(sharpes) <= 40) or None)
    zero_line(ax)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(title="Sharpe ratios of all the settings, from the best down", xlabel="rank")


def grid(review: SweepReview, ax: Axes) -> None:
    match by_weight(review):
        case []:
            ranked(review, ax)
        case [key]:
            profile(review, key, ax)
        case keys:
            _heat_map(review, keys, ax)


def halves(review: SweepReview, ax: Axes) -> None:
    first, second = both = review.yearly(review.tally.halves)
    size, is_dense = np.clip(3000 / len(first), 1.5, 14), len(first) > _MOST_DOTS
    dots = ax.scatter(first, second, size, BLUE, alpha=0.3 if is_dense else 0.7, linewidths=0, rasterized=is_dense)
    entries: list[tuple[Any, str]] = [(dots, "a setting"), (ax.plot(*both[:, review.ranks[0]], **_STAR)[0], "the best")]
    if review.figures.halves:
        entries.append((ax.plot(*both[:, np.nanargmax(first)], "D", color=PINK, ms=4)[0], "the first half's best"))
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    if max(low for low, _ in limits.values()) < min(high for _, high in limits.values()):
        entries.append((ax.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=0.6), "the same in both"))
    ax.set(title="Sharpe ratios in the two halves of the period", xlabel="first half", ylabel="second half", **limits)
    legend(ax, entries)


KINDS = {"grid": grid, "equity": equity, "halves": halves}
