"""An account's plots. Each takes its data and the axes to draw on."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from leaderlab.analysis.allocating import AllocationReview
from leaderlab.analysis.performance import History
from leaderlab.analysis.review import Review
from leaderlab.core.arrays import Floats
from leaderlab.core.text import amount, printable, shorten
from leaderlab.report import charts, plots
from leaderlab.report.account_words import Accounts, is_shown, label
from leaderlab.report.charts import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PINK,
    RED,
    SKY,
    legend,
    line,
    percent_axis,
    zero_line,
)
from leaderlab.report.run_data import Timeline

Data = Review[Any]
_OWN = "This account"
_MOST_BARS = 40


def _bars(data: Data) -> Timeline:
    return Timeline(data.times, "bar", data.plan.start + data.skipped)


def _x(data: Data, ax: Axes) -> Floats:
    return plots.x_of(_bars(data), ax)


def rival(data: Data) -> tuple[History, str]:
    """The one benchmark of the charts that show only one: the user's own, or else buying and holding."""
    key = "benchmark" if data.benchmark else "buy_and_hold"
    return data.benchmarks[key], label(data.figures, key)


def equity(data: Data, ax: Axes, contest: Accounts | None = None) -> None:
    x = _x(data, ax)
    curve = partial(equity_curve, ax, x)
    if rivals := contest and contest.histories:
        entries = [
            (curve(rivals[place].books.equity, zorder=3, **plots.learner_style(place)), summary.learner)
            for place, summary in enumerate(contest.summaries)
        ]
        if contest.walk:
            entries.append((curve(rivals[-1].books.equity, **plots.CHOSEN_STYLE), plots.CHOSEN))
    else:
        entries = [(curve(data.history.books.equity, color=BLUE, linewidth=1.4, zorder=4), _OWN)]
    colours = [INK] * bool(data.benchmark) + ([GREY] if rivals else [GREY, ORANGE, GREEN, PINK, SKY])
    shown = (item for item in data.benchmarks.items() if is_shown(data.figures, item[0]))
    for (name, history), colour in zip(shown, colours, strict=False):
        entries.append((curve(history.books.equity, color=colour, linewidth=0.7), label(data.figures, name)))
    if data.figures.has_flows and not data.figures.paid_out:
        paid_in = data.figures.capital + np.cumsum(data.history.books.flows)
        entries.append((line(ax, x, paid_in, color=RED, linewidth=0.7, linestyle="--"), "Paid in"))
    finish_equity(ax, entries)


def equity_curve(ax: Axes, x: Floats, values: Floats, **style: Any) -> Any:
    """A log scale has no zero, so ruin ends at the foot of the chart."""
    last, floor = len(values) if values[-1] > 0 else int(np.argmax(values <= 0)) + 1, values[values > 0].min()
    return line(ax, x[:last], np.where(values > 0, values, min(1e-3 * values[0], floor))[:last], **style)


def finish_equity(ax: Axes, entries: list[tuple[Any, str]]) -> None:
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 8 * low else (1, 1.5, 2, 3, 5, 7)
    ax.yaxis.set_major_locator(ticker.LogLocator(subs=steps) if high > 3 * low else ticker.MaxNLocator(6))
    ax.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    ax.yaxis.set_minor_locator(ticker.NullLocator())
    ax.set_title("Equity, on a log scale")
    legend(ax, entries)


def drawdown(data: Data, ax: Axes) -> None:
    x, (other, name) = _x(data, ax), rival(data)
    held = line(ax, x, -other.falls, color=GREY, linewidth=0.6)
    own = line(ax, x, -data.history.falls, color=BLUE, linewidth=0.7)
    ax.fill_between(own.get_xdata(), own.get_ydata(), color=BLUE, alpha=0.25, linewidth=0)
    percent_axis(ax.yaxis)
    ax.set_title("Drawdown")
    legend(ax, [(own, _OWN), (held, name)])


def yearly(data: Data, ax: Axes) -> None:
    entries = []
    for history, name, colour, shift in (
        (data.history, _OWN, BLUE, -0.2),
        (*rival(data), GREY, 0.2),
    ):
        returns = history.returns_by("year")
        entries.append((ax.bar(returns.index + shift, returns, 0.4, color=colour), name))
    ax.set_xlim(returns.index[0] - 0.9, returns.index[-1] + 0.9)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(14, integer=True, min_n_ticks=1))
    ax.xaxis.set_major_formatter("{x:.0f}")
    ax.grid(False, axis="x")
    zero_line(ax)
    percent_axis(ax.yaxis)
    ax.set_title("Return in each year")
    legend(ax, entries)


def rolling_sharpe(data: Data, ax: Axes) -> None:
    x, year, steps = _x(data, ax), data.history.bars_a_year, data.figures.steps
    years = next((years for years in (3, 1) if 3 * years * year <= steps and years * year >= 24), None)
    bars = round(years * year) if years else max(steps // 3, 2)
    entries = []
    for history, name, colour in ((*rival(data), GREY), (data.history, _OWN, BLUE)):
        known = np.isfinite(ratios := history.rolling_sharpe(bars))
        entries.append((line(ax, x[known], ratios[known], color=colour, linewidth=0.8), name))
    zero_line(ax)
    ax.set_xlim(x[0], x[-1])
    ax.set_title(f"Sharpe ratio over the last {'year' if years == 1 else '3 years' if years else f'{bars:,} bars'}")
    legend(ax, entries[::-1])


def exposure(data: Data, ax: Axes) -> None:
    books = data.history.books
    x, sides = charts.bucket_means(_x(data, ax), np.column_stack([books.long, -books.short]))
    entries = [
        (ax.fill_between(x, side, color=colour, alpha=0.5, linewidth=0), name)
        for side, colour, name in zip(sides.T, (BLUE, RED), ("long", "short"), strict=True)
        if side.any() or name == "long"
    ]
    if sides[:, 1].any():
        entries.append((line(ax, x, sides[:, 0] - sides[:, 1], color=INK, linewidth=0.6), "gross"))
    percent_axis(ax.yaxis)
    ax.set_title("Exposure, as a share of equity" + ", averaged over short runs of bars" * (len(x) < len(books.long)))
    legend(ax, entries)


def turnover(data: Data, ax: Axes) -> None:
    history = data.history
    bars, total = max(round(history.bars_a_year), 1), np.cumsum(history.of_equity(history.books.traded))
    x, is_later = _x(data, ax), data.figures.is_later_part
    if len(x) > bars * (1 + is_later):
        first = bars * is_later  # a part does not know what was traded in the year before it
        x, total, span = x[first:], (total - np.append(np.zeros(bars), total[:-bars]))[first:], "in the last year"
    else:
        span = "so far"
    line(ax, x, total, color=BLUE)
    ax.set_ylim(bottom=0)
    ax.set_title(f"Turnover: the value traded {span}, as a multiple of equity")


def costs(data: Data, ax: Axes) -> None:
    x, books = _x(data, ax), data.history.books
    entries = [(line(ax, x, np.cumsum(books.costs), color=RED), "fees and slippage paid")]
    if books.financing.any():
        entries.append((line(ax, x, np.cumsum(books.financing), color=GREEN), "interest earned, less paid"))
        legend(ax, entries)
    ax.set_title("Costs so far")


def markable_assets(data: Data) -> list[int]:
    """Those with few enough trades to see on the price, the most first."""
    counts = np.bincount(data.blotter.trades["asset"], minlength=len(data.blotter.names))
    return [
        place for place in np.argsort(-counts, kind="stable").tolist() if 0 < counts[place] <= plots.MOST_TRADES_MARKED
    ]


def trades(data: Data, ax: Axes, place: int | None = None) -> None:
    place = next(iter(markable_assets(data)), 0) if place is None else place
    x, closes, own = _x(data, ax), data.plan.universe.last_closes[-len(data.times) :, place], data.blotter.trades
    line(ax, x[closes > 0], closes[closes > 0], color=INK, linewidth=0.6)
    marked = " and trades" * plots.mark_trades(own[own["asset"] == place], x, ax)
    ax.set_title(f"{shorten(printable(data.blotter.names[place]), 40)}: price{marked}", parse_math=False)


def asset_gains(data: Data, ax: Axes) -> None:
    _gains({name: asset.gain for name, asset in data.figures.assets.items() if asset.gain}, ax)
    ax.set_title("Gain of each asset, after its costs")


def bars_shown(count: int) -> int:
    return min(count, _MOST_BARS + 1)


def _gains(gains: Mapping[str, float], ax: Axes) -> None:
    """The best first. Of very many, the best and the worst."""
    ranked: list[tuple[str, float]] = sorted(gains.items(), key=lambda item: -item[1])
    if len(ranked) > _MOST_BARS + 1:
        middle = ranked[(side := _MOST_BARS // 2) : -side]
        ranked[side:-side] = [(f"mean of the {len(middle):,} between", float(np.mean([gain for _, gain in middle])))]
    values = [gain for _, gain in ranked]
    bars = ax.barh(range(len(values)), values, 0.75, color=[BLUE if gain >= 0 else RED for gain in values])
    ax.bar_label(bars, [amount(gain) for gain in values], padding=2, fontsize=6.5)
    ax.set_yticks(
        range(len(values)), [shorten(printable(name), 34) for name, _ in ranked], parse_math=False, fontsize=7
    )
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(values) - 0.4, -0.6)
    ax.use_sticky_edges = False
    ax.margins(x=0.1)
    ax.grid(False, axis="y")
    ax.axvline(0, color=GREY, linewidth=0.6)


def experts(data: Data, ax: Axes) -> None:
    x, ranked = _x(data, ax), list(data.alone.items())
    count, marks = plots.named_among(len(ranked)), np.append(charts.bucket_starts(len(x)), len(x) - 1)
    named = {f"{'best: ' * (not rank)}{name}": each.gains for rank, (name, each) in enumerate(ranked[:count])}
    others = np.reshape([each.gains[marks] for _, each in ranked[count:]], (-1, len(marks))).T
    own = line(ax, x, data.history.books.gains_so_far, color=INK, linewidth=1.5, zorder=4)
    entries = [(own, f"learner: {data.plan.learner.spec}"), *plots.experts(ax, x, named, marks, others)]
    zero_line(ax)
    ax.set_title("The learner's gain against the best expert's, and the others'")
    legend(ax, entries)


def expert_weights(data: Data, ax: Axes) -> None:
    places = {name: place for place, name in enumerate(data.plan.experts)}
    plots.shares_of(
        _bars(data),
        data.plan.experts,
        data.expert_weights,
        [places[name] for name in data.alone],
        ax,
        "The learner's weights",
    )


def weights(data: AllocationReview, ax: Axes) -> None:
    plots.shares_of(_bars(data), data.plan.universe.names, data.weights, [], ax, "Weights of the assets")


def log_regret(data: AllocationReview, ax: Axes) -> None:
    x = _x(data, ax)[data.step_ends]
    entries = [(line(ax, x, data.regrets, color=INK), "regret")]
    if not np.isnan(data.bounds).all():
        entries.append((line(ax, x, data.bounds, color=ORANGE, linestyle="--"), "its bound"))
        if 0 < (size := np.abs(data.regrets).max()) < np.nanmax(data.bounds) / 10:  # or the regret would look flat
            ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(size)), linscale=2)
            ax.yaxis.set_major_formatter("{x:,g}")
    zero_line(ax)
    ax.set_title(
        "Regret against the best constant mix, in log wealth" + " and before costs" * (not data.figures.choosing)
    )
    legend(ax, entries)


def regrets(data: Data, ax: Axes) -> None:
    named = {name: asset.guarantee for name, asset in data.figures.assets.items() if asset.guarantee}
    games = list(named.values())
    if not games or any(game.regret_bound is None for game in games):
        _gains({name: 100 * game.regret for name, game in named.items()}, ax)
        ax.set_title("Each asset's regret, in percent (no bound is given)")
        return
    bounds, found = np.array([(game.regret_bound, game.regret) for game in games], np.float64).T
    dots = ax.scatter(bounds, found, 9, color=BLUE, alpha=0.7, linewidths=0)
    edge = ax.axline((0, 0), slope=1, color=ORANGE, linestyle="--")
    ax.set(title="Regret against its bound, at the end", xlabel="bound", ylabel="regret")
    ax.set_ylim(top=max(bounds.max(), found.max()) * 1.05 or 1)
    percent_axis(ax.xaxis)
    percent_axis(ax.yaxis)
    legend(ax, [(dots, "an asset"), (edge, "the most that the theorem allows")])


def kinds(data: Data) -> dict[str, Callable[..., None]]:
    found: dict[str, Callable[..., None]] = {"equity": equity, "drawdown": drawdown, "sharpe": rolling_sharpe}
    found |= {"yearly": yearly} if isinstance(data.times, pd.DatetimeIndex) else {}
    found |= {"exposure": exposure, "turnover": turnover, "costs": costs, "assets": asset_gains, "gain": equity}
    found |= {"experts": experts, "expert_weights": expert_weights, "trades": trades}
    return found | (
        {"weights": weights, "regret": log_regret} if isinstance(data, AllocationReview) else {"regret": regrets}
    )
