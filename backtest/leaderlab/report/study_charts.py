"""A study's figures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from leaderlab.core.text import shorten
from leaderlab.report.charts import GREY, MARKERS, PALE, PALETTE, chart, legend, percent_axis, zero_line
from leaderlab.report.document import Block
from leaderlab.report.study_words import CONTROL, control_name, market_name
from leaderlab.studies.results import Results

_MOST_MARKETS, _MOST_FEES, _MOST_LEARNERS = 12, 6, 12
_DASHES = "-", "--"


@dataclass(frozen=True)
class Shown:
    """The part of the grid that the figures have room for."""

    hursts: list[float | str]
    learners: list[str]
    fees: list[float]

    @classmethod
    def of(cls, study: Results) -> Self:
        plan = study._plan
        places = np.linspace(0, len(plan.hurst) - 1, min(len(plan.hurst), _MOST_MARKETS)).round().astype(int)
        if CONTROL in plan.hurst:
            places[np.abs(places - plan.hurst.index(CONTROL)).argmin()] = plan.hurst.index(CONTROL)
        hursts = [plan.hurst[place] for place in places]
        return cls(hursts, list(plan.learners[:_MOST_LEARNERS]), list(plan.fees[:_MOST_FEES]))

    def rows(self, table: pd.DataFrame, hurst: float | str) -> list[pd.DataFrame]:
        """Each learner's rows in one market, at the first fee."""
        market = table[(table["hurst"] == hurst) & (table["fees"] == self.fees[0])]
        return [market[market["learner"] == learner] for learner in self.learners]


def _look(learner: int) -> dict[str, Any]:
    return {"color": PALETTE[learner % len(PALETTE)], "linestyle": _DASHES[learner // len(PALETTE)]}


def _curve(learner: int, rows: pd.DataFrame) -> dict[str, Any]:
    """Learners often coincide, so each has marks at places of its own."""
    apart = max(len(rows) // 4, 1)
    return _look(learner) | _marker(learner) | {"markevery": slice(learner * (apart // 4 + 1) % apart, None, apart)}


def _marker(learner: int) -> dict[str, Any]:
    return {"marker": MARKERS[learner % len(MARKERS)], "markersize": 3.2}


@contextmanager
def _panels(
    alt: str, titles: Sequence[str], learners: Sequence[str], axes: tuple[str, str], columns: int, inches: float = 8.6
) -> Iterator[tuple[Block, list[Axes]]]:
    """A panel for each title, with shared axis labels and one legend. All of them fit in so many inches."""
    rows = -(-len(titles) // columns)
    height = min(inches / rows, 2.4)
    with chart(alt, [height] * rows, columns, sharex=False) as (block, panels):
        for spare in panels[len(titles) :]:
            spare.set_visible(False)
        for panel, title in zip(panels, titles, strict=False):
            panel.set_title(shorten(title, 84 // columns), fontsize=7.5)
        for panel in panels[len(titles) - columns : len(titles)]:
            panel.set_xlabel(axes[0])
        for panel in panels[::columns]:
            panel.set_ylabel(axes[1])
        yield block, panels[: len(titles)]
        lines = [line for line, _ in _entries(learners)]
        labels = [shorten(learner, 30) for learner in learners]
        panels[0].figure.legend(lines, labels, loc="outside lower center", ncols=3 if max(map(len, labels)) > 20 else 4)


def _entries(learners: Sequence[str]) -> list[tuple[Line2D, str]]:
    return [(Line2D([], [], **_look(i), **_marker(i)), name) for i, name in enumerate(learners)]


def _share_title(fees: float) -> str:
    return f"Captured share, {f'fees of {fees:g}' if fees else 'no fees'}"


def shares(study: Results, shown: Shown) -> Block:
    titles = list(map(_share_title, shown.fees))
    alt, columns = "Captured share of the best expert's gain against H", 1 if len(titles) < 4 else 2
    with _panels(alt, titles, shown.learners, ("H", "share"), columns, 4.6) as (block, panels):
        for panel, fees in zip(panels, shown.fees, strict=True):
            _share(study, shown, fees, panel, columns)
    return block


def _share(study: Results, shown: Shown, fees: float, panel: Axes, columns: int = 1) -> None:
    """Against H. Regimes have no place on that axis, and stand to its right."""
    cells, plain = study.cells, sorted(hurst for hurst in study._plan.hurst if isinstance(hurst, float))
    regimes = [hurst for hurst in shown.hursts if isinstance(hurst, str)]
    gap = max((plain[-1] - plain[0]) / 4, 0.1) if plain else 0.1
    places: dict[float | str, float] = {hurst: hurst for hurst in plain}
    places |= {hurst: max([*plain, 0]) + gap * place for place, hurst in enumerate(regimes, 1)}
    ticks: list[float | str] = [*(hurst for hurst in shown.hursts if hurst in plain), *regimes]
    zero_line(panel)
    panel.axhline(1, color=GREY, linewidth=0.6, linestyle=":")
    for i, learner in enumerate(shown.learners):
        rows = cells[(cells["learner"] == learner) & (cells["fees"] == fees) & cells["hurst"].isin(places)]
        aside = 0.035 * gap * (i - (len(shown.learners) - 1) / 2)
        rows = rows.assign(x=rows["hurst"].map(places) + aside, share=rows["share"].where(rows["share_low"].notna()))
        joined = rows[rows["hurst"].isin(plain)].sort_values("x")
        panel.plot(joined["x"], joined["share"], **_look(i))
        panel.plot(rows["x"], rows["share"], linestyle="none", color=_look(i)["color"], **_marker(i))
        panel.vlines(rows["x"], rows["share_low"], rows["share_high"], color=_look(i)["color"], linewidth=0.8)
    if CONTROL in plain:
        panel.axvline(CONTROL, color=PALE, linewidth=7, zorder=0)
        top = ("data", "axes fraction")
        panel.annotate(
            control_name(study._plan.market), (CONTROL, 0.99), xycoords=top, ha="center", va="top", fontsize=6.5
        )
    panel.margins(y=0.16)
    crowded = len(ticks) * columns > 12 or len(regimes) * columns > 2
    labels = [shorten(str(hurst), 16) for hurst in ticks]
    panel.set_xticks([places[hurst] for hurst in ticks], labels, rotation=40 if crowded else 0)
    panel.set_xlim(min(places.values()) - gap / 3, max(places.values()) + gap / 3)
    percent_axis(panel.yaxis)


def _distribution(learners: list[pd.DataFrame], panel: Axes) -> None:
    panel.axvline(0, color=GREY, linewidth=0.6)
    for i, rows in enumerate(learners):
        panel.plot(rows["gain"], rows["percentile"] / 100, **_curve(i, rows))
    panel.set_ylim(0, 1)
    panel.xaxis.set_major_locator(ticker.MaxNLocator(3 if len(panel.figure.axes) > 2 else 7))
    percent_axis(panel.yaxis)


def _fan(learners: list[pd.DataFrame], panel: Axes) -> None:
    zero_line(panel)
    first = learners[0]
    for low, high in (("gain_q05", "gain_q95"), ("gain_q25", "gain_q75")):
        panel.fill_between(first["step"], first[low], first[high], color=PALETTE[0], alpha=0.16, linewidth=0)
    for i, rows in enumerate(learners):
        panel.plot(rows["step"], rows["gain_median"], **_curve(i, rows))
    panel.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True))


def _regret(learners: list[pd.DataFrame], panel: Axes) -> None:
    zero_line(panel)
    for i, rows in enumerate(learners):
        panel.plot(rows["step"], rows["regret_over_volume"], **_curve(i, rows))
    panel.set_xscale("log")
    panel.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    panel.xaxis.set_minor_formatter(ticker.NullFormatter())
    percent_axis(panel.yaxis)


_BY_MARKET = {
    "gain": (_fan, "Gain over time", ("step", "gain so far")),
    "distribution": (_distribution, "Distribution of the gain", ("gain", "paths at or below")),
    "regret": (_regret, "Regret over the game's volume", ("steps", "regret / game's volume")),
}
KINDS = ("share", *_BY_MARKET)


def by_market(kind: str, table: pd.DataFrame, shown: Shown) -> Block:
    """`table` is the study's percentiles for the distribution, and else its horizons."""
    plot, alt, axes = _BY_MARKET[kind]
    columns = 2 if len(shown.hursts) == 4 else min(len(shown.hursts), 3)
    with _panels(alt, list(map(market_name, shown.hursts)), shown.learners, axes, columns) as (block, panels):
        for panel, hurst in zip(panels, shown.hursts, strict=True):
            plot(shown.rows(table, hurst), panel)
    return block


def one_panel(study: Results, kind: str, hurst: float | str, fees: float, ax: Axes) -> None:
    shown = replace(Shown.of(study), fees=[fees])
    if kind == "share":
        _share(study, shown, fees, ax)
        ax.set(title=_share_title(fees), xlabel="H", ylabel="share of the best expert's gain")
    else:
        plot, title, (x, y) = _BY_MARKET[kind]
        plot(shown.rows(study.percentiles if kind == "distribution" else study.horizons, hurst), ax)
        ax.set(title=f"{title}: {market_name(hurst)}{f', fees of {fees:g}' * bool(fees)}", xlabel=x, ylabel=y)
    legend(ax, _entries(shown.learners))
