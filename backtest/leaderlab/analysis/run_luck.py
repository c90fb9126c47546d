"""The luck tests of a backtest, and of its experts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leaderlab.analysis import copies, luck
from leaderlab.analysis.luck import Doubt, ExpertTests, Luck, Score
from leaderlab.analysis.summary import Summary
from leaderlab.analysis.walk_forward import WalkForward
from leaderlab.core.arrays import Floats
from leaderlab.engine.replays import Replays
from leaderlab.engine.trades import Trades, trade, typical_holding
from leaderlab.kernels import sqrt, step_kernel, where
from leaderlab.kernels.lanes import Row, Table, in_lanes
from leaderlab.stats import risk, significance

_PRICES_AT_ONCE = 1 << 16


def judge_runs(
    runs: Sequence[tuple[Summary, Trades]],
    walk: WalkForward | None,
    held: Floats,
    trials: int,
    seed: int,
    progress: bool,
) -> list[Luck]:
    """They differ only in their learners. `held` are the step gains of holding. A later part's past stays real."""
    (summary, trades), learners = runs[0], [each.strategy.player.learner for _, each in runs]
    year = summary.risk.periods_per_year or 1.0
    past, prices = np.split(trades.orders.bars.close, [trades.orders.first_fill if trades.skipped else 0])
    replays, generator = Replays.of(trades), np.random.default_rng([seed, copies.SEED])
    count = len(runs) + bool(walk)

    def statistic(keep_drift: bool, numbers: range) -> Floats:
        """The learners' and the choice's Sharpe ratios, their gains, and on no-edge copies the experts' t-ratios."""
        make = copies.drifting_copies if keep_drift else copies.no_edge_copies
        drawn = make(prices, generator.random((len(numbers), len(prices) - 1)))
        paths = np.hstack([np.tile(past, (len(drawn), 1)), drawn]) if len(past) else drawn
        found = np.zeros((len(drawn), 2 * count + 2 * len(replays.shares)))
        for rows in replays.on_each(paths.T):
            played = list(map(replays.step_gains, learners))
            if walk:
                played.append(np.array([walk.picks.anew(own).spliced(own) for own in np.stack(played, axis=1)]))
            for place, gains in enumerate(played):
                found[rows, place], found[rows, count + place] = risk.sharpes(gains, year), gains.sum(axis=1)
            if not keep_drift:
                found[rows, 2 * count :] = _expert_ratios(trades, replays)
        return found

    at_once = replays.width * max(1, _PRICES_AT_ONCE // len(trades.orders.bars) // replays.width)
    found = luck.null_test(statistic, trials, at_once, progress)
    sharpes, gains, ratios = np.split(found, [count, 2 * count], axis=2)
    experts = _judge_experts(trades.run.gains, held, ratios[0].reshape(trials, 2, -1), seed)
    lucks = luck.judge_learners([_of_learner(*run, year) for run in runs], sharpes, seed)
    if walk:
        followed = [lucks[place] for place in walk.followed]
        worst = max((runs[place][0] for place in walk.followed), key=lambda each: bool(each.ruined_on))
        score = _score(worst, walk.step_gains, year, all(np.isinf(each.score.timing_tie) for each in followed))
        # As on the copies, its changes are free.
        sharpe = float(risk.sharpes(walk.picks.spliced(walk.picks.gains)[trades.skipped :], year))
        lucks += luck.judge_choice(replace(score, sharpe=sharpe), followed, sharpes, seed)
    return [
        replace(each, copy_gains=gains[0, :, i], timing_copy_gains=gains[1, :, i], experts=experts)
        for i, each in enumerate(lucks)
    ]


def _of_learner(summary: Summary, trades: Trades, year: float) -> Score:
    gains = trades.run.step_gains
    # Shares that are only held have no timing, yet their risk differs with the levels that a copy wanders to.
    only_holds = np.ptp(trades.position[: len(gains)]) == 0 and not len(trades.exits)
    is_later = trades.strategy.delay or not luck.fill_at_same_close(trades.prices, trades.fills)
    late = None if only_holds or summary.is_simulated or is_later else _late_sharpe(trades, year)
    return _score(summary, gains, year, only_holds, late)


def _score(summary: Summary, gains: Floats, year: float, only_holds: bool, late: float | None = None) -> Score:
    gain, exits = float(gains.cumsum()[-1]), summary.trading and summary.trading.exits
    return Score(
        figures=summary,
        gain=gain,
        sharpe=float(risk.sharpes(gains, year)),
        interval=significance.learners_interval(gains),
        timing_tie=np.inf if only_holds else luck.timing_tie(len(gains), year),
        late_sharpe=late,
        own_doubts={Doubt.NO_GAIN} if gain <= 0 else set(),
        has_stops=bool(exits and exits.stops + exits.targets),
    )


def _late_sharpe(trades: Trades, bars_a_year: float) -> float:
    """Of the same run with a delay of 1, on the same bars. It misses the run's first step."""
    whole = trades.whole or trades
    late = trade(whole.orders.under(slower := replace(whole.strategy, delay=1)), slower)
    return float(risk.sharpes(late.run.step_gains[max(trades.skipped - 1, 0) :], bars_a_year))


@step_kernel
def _t_ratios(shares: Table, first: int, moves: Row, held: Row, exits: tuple[Table, Row, float], ratios: Table) -> None:
    """Each expert's Σedge/√Σedge², over cash and over `held` shares. Before costs, or it would be too easy to beat."""
    exit_prices, closes, per_unit = exits
    for i in range(len(shares)):
        total, squares, total_over, squares_over = 0.0, 0.0, 0.0, 0.0
        for t in range(len(moves)):
            gain, edge = shares[i, first + t] * moves[t], (shares[i, first + t] - held[t]) * moves[t]
            if len(exit_prices):
                missed = shares[i, first + t] * (closes[t + 1] - exit_prices[i, first + t]) * per_unit
                gain, edge = where(missed == missed, gain - missed, gain), where(missed == missed, edge - missed, edge)
            total, squares = total + gain, squares + gain * gain
            total_over, squares_over = total_over + edge, squares_over + edge * edge
        ratios[0, i] = where(squares == 0, 0.0, total / sqrt(squares))
        # An expert that simply holds differs from holding by rounding alone.
        ratios[1, i] = where(squares_over <= 1e-20 * squares, 0.0, total_over / sqrt(squares_over))


def _expert_ratios(trades: Trades, replays: Replays) -> Floats:
    """For each game, all the experts' over cash, and then all over holding."""
    orders, found = trades.orders, np.empty((2, len(replays.shares), replays.width))
    size, unit = typical_holding(replays.closes, replays.shares, orders.warm_up, trades.strategy)
    moves = np.diff(replays.closes[orders.first_fill :], axis=0)
    moves /= (volume := trades.run.volume[-1] or 1.0)  # a ratio has no unit, and so its squares need not overflow
    exits = in_lanes(replays.exit_prices), in_lanes(replays.closes[orders.first_fill :]), 1 / volume
    _t_ratios(in_lanes(replays.shares), orders.warm_up, in_lanes(moves), in_lanes(size * unit), exits, in_lanes(found))
    return found.reshape(-1, replays.width).T[: replays.games]


def _judge_experts(gains: Floats, held: Floats, ratios_on_copies: Floats, seed: int) -> ExpertTests:
    """From the step gains of the experts and of holding."""

    def any_beats(edges: Floats, ratios: Floats) -> float | None:
        # The bootstrap needs stationary gains. Without the copies it would pass momentum three times too often.
        spa = significance.best_beats(edges, seed)
        return spa and max(spa, significance.p_value(ratios.max(axis=1), significance.t_ratios(edges).max()))

    best = [int(np.argmax(gains.sum(axis=0)))]
    return ExpertTests(
        any_beats(gains[:, best], ratios_on_copies[:, 0, best]),
        any_beats(gains, ratios_on_copies[:, 0]),
        any_beats(gains - held[:, np.newaxis], ratios_on_copies[:, 1]),
    )
