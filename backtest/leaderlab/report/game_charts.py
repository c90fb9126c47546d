"""Panels that any game can show."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from leaderlab.arrays import Floats
from leaderlab.game.forecasts import Forecast
from leaderlab.game.result import Game
from leaderlab.report import charts
from leaderlab.report.charts import BLUE, GREY, INK, ORANGE, PALE, PALETTE, legend, line
from leaderlab.text import amount
from leaderlab.trading import risk
from leaderlab.trading.result import Backtest

_NAMED_EXPERTS = 5
_DASHES = ("-", "--", ":", "-.")


def step_ends(game: Game, panels: Sequence[Axes]) -> Floats:
    """The x at which each step ends."""
    if isinstance(game, Backtest):
        return charts.time_axis(panels, game.times, "bar", game.orders.first_fill)[1:]
    return charts.time_axis(panels, game.index, "step", 1)


def price_panel(panel: Axes, game: Backtest, panels: Sequence[Axes]) -> None:
    x = charts.time_axis(panels, game.source.index, "bar")
    line(panel, x, game.source.values[:, 0], color=INK, linewidth=0.8)
    if game.orders.first_fill:
        panel.axvspan(x[0], x[game.orders.first_fill], color=PALE, alpha=0.6, linewidth=0)
    panel.set_title("Price, with the bars before the first fill shaded" if game.orders.first_fill else "Price")


def forecast_panel(panel: Axes, game: Forecast, panels: Sequence[Axes]) -> None:
    x = charts.time_axis(panels, game.predictions.index, "step", 1)
    known = len(game.index)
    outcome = line(panel, x[:known], game.outcomes.to_numpy()[:known], color=GREY, linewidth=0.8)
    forecast = line(panel, x, game.predictions.to_numpy(), color=BLUE, linewidth=0.8)
    panel.set_title("Outcome and combined forecast")
    legend(panel, [(outcome, "outcome"), (forecast, "combined forecast")])


def gains_panel(panel: Axes, game: Game, x: Floats) -> None:
    """Forecasters' losses all climb together, so they are drawn against the learner's."""
    totals, own = np.cumsum(game.played.gains, axis=0), game.scores.gain
    if isinstance(game, Forecast):
        totals, own = totals - own[:, np.newaxis], np.zeros(len(own))
    order = np.argsort(-game.scores.totals, kind="stable")
    named, others = np.split(order, [len(order) if len(order) <= len(PALETTE) else _NAMED_EXPERTS])
    entries = [(line(panel, x, own, color=INK, linewidth=1.5, zorder=4), f"learner: {game.player.learner.spec}")]
    entries += [
        (line(panel, x, totals[:, i], color=colour, linewidth=0.8), game.names[i])
        for i, colour in zip(named, PALETTE, strict=False)
    ]
    if len(others):
        edges = np.column_stack([totals[:, others].min(axis=1), totals[:, others].max(axis=1)])
        at, edges = charts.bucket_means(x, edges)
        band = panel.fill_between(at, edges[:, 0], edges[:, 1], color=PALE, alpha=0.7, linewidth=0)
        entries.append((band, f"range of {len(others):,} others"))
    charts.zero_line(panel)
    panel.set_title(
        "Loss saved by each forecaster, against the learner" if isinstance(game, Forecast) else "Total gain"
    )
    legend(panel, entries)


def learners_panel(panel: Axes, games: Sequence[Game], x: Floats, figure: str, title: str) -> None:
    entries = []
    for place, game in enumerate(games):
        style = {"color": PALETTE[place % len(PALETTE)], "linestyle": _DASHES[place // len(PALETTE) % len(_DASHES)]}
        entries.append((line(panel, x, getattr(game.scores, figure), **style), game.player.learner.spec))
    charts.zero_line(panel)
    panel.set_title(title)
    legend(panel, entries)


def regret_panel(panel: Axes, game: Game, x: Floats) -> None:
    scores = game.scores
    entries = [(line(panel, x, scores.regret, color=INK), "regret")]
    if game.player.mode != "mix":
        entries.append((line(panel, x, scores.regret + scores.draw_luck, color=BLUE), "expected regret"))
    if bounded := not np.isnan(scores.regret_bound).all():
        entries.append((line(panel, x, scores.regret_bound, color=ORANGE, linestyle="--"), "bound"))
    charts.zero_line(panel)
    panel.set_title("Regret against its bound" if bounded else "Regret (this learner has no bound)")
    legend(panel, entries)


def volume_panels(volume: Axes, deviation: Axes, game: Game, x: Floats) -> None:
    line(volume, x, game.scores.volume, color=BLUE)
    volume.set_title("Volume")
    line(deviation, x, game.scores.deviation, color=BLUE, linewidth=0.5)
    deviation.set_yscale("symlog", linthresh=10.0 ** -np.ceil(np.log10(len(x) + 1)), linscale=0.5)
    deviation.set_ylim(0, 1.5)
    deviation.set_title("Deviation: each step's share of the volume so far")


def sampled_panel(panel: Axes, game: Game, x: Floats) -> str:
    """Draws the fan, and returns a sentence on it."""
    sampled = game.sampled_runs()
    low, high = np.quantile(sampled.runs, [0.05, 0.95], axis=0)
    at = x[sampled.steps]
    band = panel.fill_between(at, low, high, color=charts.SKY, alpha=0.45, linewidth=0)
    mean = line(panel, at, sampled.expected, color=INK)
    panel.set_title("Runs that follow one drawn expert at each step")
    legend(panel, [(mean, "expected gain"), (band, f"middle 90% of {len(sampled.runs)} runs")])
    return (
        f"Nine in ten of the drawn runs end between {amount(low[-1])} and {amount(high[-1])}, around an expected "
        f"{amount(sampled.expected[-1])}. The bound covers the expectation: one drawn run may pass it."
    )


def weights_panel(panel: Axes, game: Game, x: Floats) -> None:
    """The most used experts by name. One that the gains chart names keeps its colour."""
    weights = game.played.weights[: len(x)]
    count = len(game.names) if len(game.names) <= len(PALETTE) else _NAMED_EXPERTS
    used = np.argsort(-weights.mean(axis=0), kind="stable")[:count]
    best = np.argsort(-game.scores.totals, kind="stable")[:count]
    taken = {expert: PALETTE[place] for place, expert in enumerate(best) if expert in used}
    spare = (colour for colour in reversed(PALETTE) if colour not in taken.values())
    colours = [taken.get(expert) or next(spare) for expert in used]
    labels, shares = [game.names[expert] for expert in used], weights[:, used]
    if count < len(game.names):
        shares = np.column_stack([shares, 1 - shares.sum(axis=1)])
        colours, labels = [*colours, PALE], [*labels, f"{len(game.names) - count:,} others"]
    at, shares = charts.bucket_means(x, shares)
    edges = np.append(at[0] - (x[1] - x[0] if len(x) > 1 else 1), np.append(at[1:] - np.diff(x).min(initial=1), x[-1]))
    layers = panel.stackplot(edges, np.vstack([shares[:1], shares]).T, colors=colours, step="pre", linewidth=0)
    panel.set_ylim(0, 1)
    charts.percent_axis(panel.yaxis)
    panel.set_title("Weights" if len(at) == len(x) else "Weights, averaged over short runs of steps")
    legend(panel, list(zip(layers, labels, strict=True)))


def drawdown_panel(panel: Axes, game: Game, x: Floats) -> None:
    drawn = line(panel, x, -risk.drawdowns(game.scores.gain), color=charts.RED, linewidth=0.6)
    panel.fill_between(*drawn.get_data(), color=charts.RED, alpha=0.2, linewidth=0)
    panel.set_title("Drawdown")
