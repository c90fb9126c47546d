"""A run's plots. Each takes its data and the axes to draw on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from leaderlab.analysis.fee_sweep import FeeSweep
from leaderlab.analysis.luck import Luck
from leaderlab.analysis.walk_forward import WalkForward
from leaderlab.core.arrays import Floats
from leaderlab.engine.books import STILL_OPEN, STOP, TARGET
from leaderlab.report import charts
from leaderlab.report.charts import BLUE, GREEN, GREY, INK, ORANGE, PALE, PALETTE, RED, SKY, legend, line, zero_line
from leaderlab.report.run_data import Course, Forecasts, Memory, Prices, Timeline
from leaderlab.stats.risk import drawdowns

MOST_TRADES_MARKED = 150
BASIS_POINTS = 10_000
_NAMED_EXPERTS = 5
CHOSEN, CHOSEN_STYLE = "walk-forward choice", {"color": INK, "linestyle": ":", "zorder": 4}
_DASHES = ("-", "--", ":", "-.")


def x_of(rows: Timeline, ax: Axes) -> Floats:
    return charts.time_axis(ax, rows.times, rows.unit, rows.first)


def _x_of_gains(course: Course, ax: Axes) -> Floats:
    """For a chart whose y is in the gains' unit."""
    if course.summary.are_returns:
        charts.percent_axis(ax.yaxis)
    return x_of(course.ends, ax)


def _band(ax: Axes, x: Floats, low: Any, high: Any, color: str = SKY, alpha: float = 0.45) -> Any:
    return ax.fill_between(x, low, high, color=color, alpha=alpha, linewidth=0)


def price(prices: Prices, ax: Axes) -> None:
    x = x_of(prices.bars, ax)
    line(ax, x, prices.closes, color=INK, linewidth=0.8)
    if prices.first_fill:
        ax.axvspan(x[0], x[prices.first_fill], color=PALE, alpha=0.6, linewidth=0)
    marked = " and trades" * mark_trades(prices.trades, x[prices.first_fill :], ax)
    ax.set_title(f"Price{marked}" + ", with the bars before the first fill shaded" * bool(prices.first_fill))


def mark_trades(trades: Any, x: Floats, ax: Axes) -> bool:
    """Unless there are too many to see. Returns whether it did."""
    if not 0 < len(trades) <= MOST_TRADES_MARKED:
        return False
    sides, reasons = trades["side"], trades["reason"]
    kinds = {
        "long from": (sides > 0, "entry", "^", BLUE),
        "short from": (sides < 0, "entry", "v", ORANGE),
        "stop": (reasons == STOP, "exit", "x", RED),
        "target": (reasons == TARGET, "exit", "+", GREEN),
        "other exit": (~np.isin(reasons, [STOP, TARGET, STILL_OPEN]), "exit", "o", GREY),
    }
    entries = []
    for name, (which, end, marker, colour) in kinds.items():
        if which.any():
            at = x[trades[end][which]], trades[f"{end}_price"][which]
            entries.append((ax.plot(*at, marker, color=colour, markersize=4, zorder=3 + (end == "entry"))[0], name))
    legend(ax, entries)
    return True


def forecast(data: Forecasts, ax: Axes) -> None:
    x = x_of(data.rows, ax)
    outcome = line(ax, x[: len(data.outcomes)], data.outcomes, color=ORANGE, linewidth=1.8)
    combined = line(ax, x, data.predictions, color=BLUE, linewidth=0.6)
    ax.set_title("Outcome and combined forecast")
    legend(ax, [(outcome, "outcome"), (combined, "combined forecast")])


def named_among(count: int) -> int:
    return count if count <= len(PALETTE) else _NAMED_EXPERTS


def experts(ax: Axes, x: Floats, named: dict[str, Floats], marks: Any, others: Floats) -> list[tuple[Any, str]]:
    """A curve for each of the best, and the range of the `others`, which are marks × experts."""
    curves = zip(named.items(), PALETTE, strict=False)
    entries = [(line(ax, x, total, color=colour, linewidth=0.8), name) for (name, total), colour in curves]
    if count := others.shape[1]:
        band = _band(ax, x[marks], others.min(axis=1), others.max(axis=1), PALE, 0.7)
        entries.append((band, f"range of {count:,} others"))
    return entries


def gain(course: Course, ax: Axes) -> None:
    """Forecasters' losses all climb together, so they are drawn against the learner's."""
    x, summary = _x_of_gains(course, ax), course.summary
    gains, names = course.run.gains, list(summary.standing.experts)
    level = course.run.gain if summary.forecasting else np.zeros(len(x))
    own = course.run.gain - level
    baselines = {name: np.cumsum(each) - level for name, each in course.baselines.items() if not summary.trading}
    # All the experts' totals are taken at a few hundred steps only: at every step they would be a second table.
    starts = charts.bucket_starts(len(x))
    marks = np.append(starts[1:], len(x)) - 1
    totals = np.add.reduceat(gains, starts, axis=0).cumsum(axis=0) - level[marks, np.newaxis]
    order = course.run.ranks()
    named, others = np.split(order, [named_among(len(order))])
    entries = [(line(ax, x, own, color=INK, linewidth=1.5, zorder=4), f"learner: {summary.learner}")]
    entries += [
        (line(ax, x, total, color=INK, linewidth=0.8, linestyle=dashes, zorder=3), name)
        for (name, total), dashes in zip(baselines.items(), _DASHES[1:], strict=False)
    ]
    entries += experts(ax, x, {names[i]: np.cumsum(gains[:, i]) - level for i in named}, marks, totals[:, others])
    if summary.forecasting:  # poor forecasters would flatten the curves that matter
        near = np.concatenate([totals[:, order[0]], *baselines.values(), [0.0]])
        if (span := np.ptp(near)) > 0 and ax.get_ylim()[0] < near.min() - span:
            ax.set_ylim(near.min() - span, max(near.max(), totals.max()) + 0.1 * span)
    zero_line(ax)
    ax.set_title("Loss saved by each forecaster, against the learner" if summary.forecasting else "Total gain")
    legend(ax, entries)


def learners_gains(courses: Sequence[Course], ax: Axes, walk: WalkForward | None = None) -> None:
    x = _x_of_gains(courses[0], ax)
    best = line(ax, x, courses[0].run.best_gain, color=GREY, linewidth=0.6)
    ax.set_title("Total gain of each learner")
    entries = _by_learner(courses, [each.run.gain for each in courses], x, ax)
    entries += [_chosen(x, np.cumsum(walk.step_gains), ax)] if walk else []
    legend(ax, [*entries, (best, "best expert so far")])


def learners_regrets(courses: Sequence[Course], ax: Axes, walk: WalkForward | None = None) -> None:
    ax.set_title("Regret of each learner")
    x = _x_of_gains(courses[0], ax)
    entries = _by_learner(courses, [each.run.regret for each in courses], x, ax)
    if walk and not courses[0].summary.while_awake:  # with sleepers, each learner has a best expert of its own
        entries.append(_chosen(x, courses[0].run.best_gain - np.cumsum(walk.step_gains), ax))
    legend(ax, entries)


def _chosen(x: Floats, curve: Floats, ax: Axes) -> tuple[Any, str]:
    return line(ax, x, curve, **CHOSEN_STYLE), CHOSEN


def walk_forward(courses: Sequence[Course], walk: WalkForward, ax: Axes) -> None:
    total = np.cumsum(walk.step_gains)
    ax.set_title("Each learner's lead over the walk-forward choice")
    legend(ax, _by_learner(courses, [each.run.gain - total for each in courses], _x_of_gains(courses[0], ax), ax))


def _by_learner(courses: Sequence[Course], curves: Sequence[Floats], x: Floats, ax: Axes) -> list[tuple[Any, str]]:
    zero_line(ax)
    pairs = enumerate(zip(courses, curves, strict=True))
    return [(line(ax, x, curve, **learner_style(place)), course.summary.learner) for place, (course, curve) in pairs]


def learner_style(place: int) -> dict[str, Any]:
    return {"color": PALETTE[place % len(PALETTE)], "linestyle": _DASHES[place // len(PALETTE) % len(_DASHES)]}


def regret(course: Course, ax: Axes) -> None:
    x, run, standing = _x_of_gains(course, ax), course.run, course.summary.standing
    entries = [(line(ax, x, run.theorem_regret, color=INK), "regret")]
    if course.summary.mode != "mix" or standing.has_allowance:
        entries = [(entries[0][0], "regret in the theorem"), (line(ax, x, run.regret, color=BLUE), "actual regret")]
    if bounded := not np.isnan(run.regret_bound).all():
        entries.insert(1, (line(ax, x, run.regret_bound, color=ORANGE, linestyle="--"), "its bound"))
    zero_line(ax)
    ax.set_title("Regret against its bound" if bounded else "Regret (no bound is given)")
    legend(ax, entries)


def volume(course: Course, ax: Axes) -> None:
    line(ax, _x_of_gains(course, ax), course.run.volume, color=BLUE)
    ax.set_title("The game's volume: half the gap between the best and worst expert, summed")


def deviation(course: Course, ax: Axes) -> None:
    line(ax, x_of(course.ends, ax), course.run.deviation, color=BLUE, linewidth=0.5)
    ax.set_yscale("symlog", linthresh=10.0 ** -np.ceil(np.log10(course.summary.steps + 1)), linscale=0.5)
    ax.set_ylim(0, 1.5)
    ax.set_title("Deviation: each step's share of the game's volume so far")


def sampled(course: Course, ax: Axes) -> None:
    runs = course.sampled()
    x = _x_of_gains(course, ax)[runs.steps]
    band, mean = _band(ax, x, runs.low, runs.high), line(ax, x, runs.expected, color=INK)
    ax.set_title("Runs that follow one drawn expert at each step")
    legend(ax, [(mean, "expected gain"), (band, f"middle 90% of {len(runs.runs)} runs")])


def weights(course: Course, ax: Axes) -> None:
    shares_of(course.ends, list(course.summary.standing.experts), course.weights, course.run.ranks(), ax)


def shares_of(rows: Timeline, names: list[str], weights: Floats, ranks: Any, ax: Axes, title: str = "Weights") -> None:
    """The most used by name. One of the first in `ranks` keeps the colour that the gains chart gives it."""
    at, means = charts.bucket_means(x := x_of(rows, ax), weights)
    sizes = np.abs(means).mean(axis=0)
    count = named_among(ever_used := int(np.count_nonzero(sizes)) or 1)
    used = np.argsort(-sizes, kind="stable")[:count]
    best = ranks[: named_among(len(names))]
    taken = {expert: PALETTE[place] for place, expert in enumerate(best) if expert in used}
    spare = (colour for colour in reversed(PALETTE) if colour not in taken.values())
    colours = [taken.get(expert) or next(spare) for expert in used]
    labels, others = [names[expert] for expert in used], np.delete(means, used, axis=1)
    if count < ever_used:
        colours, labels = [*colours, PALE], [*labels, f"{ever_used - count:,} others"]
    edges = np.append(at[0] - (x[1] - x[0] if len(x) > 1 else 1), np.append(at[1:] - np.diff(x).min(initial=1), x[-1]))
    limits = []
    for side, most in ((np.minimum, np.min), (np.maximum, np.max)):  # shorts are stacked below zero
        shares = np.column_stack([side(means[:, used], 0), side(others, 0).sum(axis=1)])[:, : len(labels)]
        limits.append(most(shares.sum(axis=1)))
        if shares.any() or side is np.maximum:
            layers = ax.stackplot(edges, np.vstack([shares[:1], shares]).T, colors=colours, step="pre", linewidth=0)
    ax.set_ylim(limits[0], max(limits[1], 1))
    charts.percent_axis(ax.yaxis)
    ax.set_title(title + ", averaged over short runs of steps" * (len(at) < len(x)))
    legend(ax, list(zip(layers, labels, strict=True)))


def position(ends: Timeline, shares: Floats, ax: Axes) -> None:
    line(ax, x_of(ends, ax), shares, color=BLUE, linewidth=0.6)
    zero_line(ax)
    ax.set_title("Position, in shares")


def drawdown(course: Course, ax: Axes) -> None:
    x, y = line(ax, _x_of_gains(course, ax), -drawdowns(course.run.gain), color=RED, linewidth=0.6).get_data()
    _band(ax, x, y, 0, RED, 0.2)
    ax.set_title("Drawdown")


def fees(charged: float, sweep: FeeSweep, ax: Axes) -> None:
    rerun = line(ax, sweep.fees, sweep.gains, color=BLUE, marker="o", markersize=2)
    same = line(ax, sweep.fees, sweep.gains_as_traded, color=ORANGE)
    (own,) = ax.plot(charged, np.interp(charged, sweep.fees, sweep.gains), "D", color=INK, markersize=4)
    for fee, colour in ((sweep.break_even, BLUE), (sweep.break_even_as_traded, ORANGE)):
        if fee is not None:
            ax.axvline(fee, color=colour, linestyle=":")
    zero_line(ax)
    ax.xaxis.set_major_formatter(lambda fee, _: f"{fee * BASIS_POINTS:,.6g}")
    ax.set(title="Net gain against the fee", xlabel="fee, in basis points of the value traded")
    legend(ax, [(same, "the positions of this run"), (rerun, "the learner, rerun at each fee"), (own, "this run")])


def luck(found: Luck, keep_drift: bool, ax: Axes) -> None:
    sharpes, real = found.timing_copy_sharpes if keep_drift else found.copy_sharpes, found.score.sharpe
    title = "Copies that keep the drift" if keep_drift else "No-edge copies"
    sharpes = sharpes[np.isfinite(sharpes)]
    # A few wild copies would squeeze all the others into one bar.
    low, high = np.quantile(sharpes, [0.01, 0.99]) if len(sharpes) else (0.0, 0.0)
    own = []
    if np.isfinite(real):
        low, high = min(low, real), max(high, real)
        own = [(ax.axvline(real, color=INK, linewidth=1.5), "the real prices")]
    pad = 0.01 * (high - low) + 1e-6 * abs(high) or 1.0
    bars = ax.hist(np.clip(sharpes, low, high), 30, range=(low - pad, high + pad), color=SKY)[2]
    ax.set(title=title, xlabel="Sharpe ratio", ylabel="copies")
    ax.locator_params(axis="x", nbins=4)
    ax.locator_params(axis="y", integer=True)
    legend(ax, [(bars, f"{len(sharpes):,} copies"), *own])


def rolling_hurst(bars: Timeline, memory: Memory, ax: Axes) -> None:
    rolling = memory.rolling
    x = x_of(bars, ax)[rolling["bar"]]
    band = _band(ax, x, rolling["low"], rolling["high"])
    estimate = line(ax, x, rolling["hurst"].to_numpy(), color=BLUE)
    half = ax.axhline(0.5, color=INK, linestyle="--", linewidth=0.8)
    ax.set_title(f"Rolling estimate, on windows of {rolling['window'].iloc[0]:,} steps")
    legend(ax, [(estimate, "estimate"), (band, "95% interval"), (half, "0.5: no memory")])


KINDS = {each.__name__: each for each in (gain, weights, regret, drawdown, volume, deviation, sampled)}
