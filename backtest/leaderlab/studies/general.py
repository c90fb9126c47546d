"""Any built-in learner and experts: the stages of `trading.pipeline.trade`, for many paths in one compiled call."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numba import types

from leaderlab.arrays import Floats, Ints
from leaderlab.compiled import kernel
from leaderlab.game.loop import ROW, TABLE, Score, compile_for_any_rule, linear_score, loop_steps
from leaderlab.game.scores import mixed_gains, tally
from leaderlab.learners.base import Decide, Update
from leaderlab.learners.frictions import LEVELS
from leaderlab.studies.record import BEST_GAIN, BREACH, COSTS, GAIN, REGRET, REGRET_BOUND, VOLUME
from leaderlab.trading.costs import account_columns, fill_frictions
from leaderlab.trading.pipeline import Setup


@kernel
def _note(
    actual: Floats, paid: Floats, mixed: Floats, bounds: Floats, running: Floats, marks: Ints, record: Floats
) -> None:
    gain = costs = allowance = turnover = breach = 0.0
    mark = 0
    for t in range(len(actual)):
        gain, costs, turnover = gain + actual[t], costs + paid[t, 0], turnover + abs(actual[t])
        allowance += mixed[t] - actual[t]
        regret, volume, bound = running[1, t], running[2, t], bounds[t] + allowance
        excess = regret - bound - 1e-9 * volume - 1e-13 * turnover
        if excess > breach:  # never where the bound is NaN
            breach = excess
        if t + 1 == marks[mark]:
            record[mark, GAIN], record[mark, BEST_GAIN], record[mark, REGRET] = gain, running[0, t], regret
            record[mark, REGRET_BOUND], record[mark, VOLUME] = bound, volume
            record[mark, COSTS], record[mark, BREACH] = costs, breach
            mark += 1


@kernel
def _play(
    decide: Decide,
    update: Update,
    score: Score,
    start: Floats,
    uses_frictions: bool,
    prices: Floats,
    shares: Floats,
    buying: float,
    selling: float,
    marks: Ints,
    record: Floats,
) -> None:
    paths, bars, experts = shares.shape
    gains, tolls, weights = np.empty((bars - 1, experts)), np.empty((bars, experts)), np.empty((bars, experts))
    frictions, nothing = np.empty((bars, LEVELS + 2 * experts if uses_frictions else 0)), np.empty((bars, 0))
    mixed, bounds, running = np.empty(bars - 1), np.empty(bars - 1), np.empty((4, bars - 1))
    column, paid = np.empty((bars - 1, 1)), np.empty((bars, 1))
    actual = column.reshape(bars - 1)
    for path in range(paths):
        account_columns(prices[path], shares[path], buying, selling, gains, tolls)
        if uses_frictions:
            fill_frictions(prices[path], shares[path], tolls, buying, selling, frictions)
        loop_steps(decide, update, score, start.copy(), gains, frictions, nothing, weights, mixed, bounds)
        account_columns(
            prices[path], mixed_gains(weights, shares[path]).reshape((bars, 1)), buying, selling, column, paid
        )
        tally(gains, actual, np.zeros(experts), np.zeros(experts), running)
        _note(actual, paid, mixed, bounds, running, marks, record[path])


@cache
def _compiled_play() -> Callable[..., None]:
    number = types.float64
    tables = number[:, :, ::1]
    return compile_for_any_rule(_play, ROW, types.boolean, TABLE, tables, number, number, types.int64[::1], tables)


def play_paths(setup: Setup, prices: Floats, shares: Floats, marks: Ints, record: Floats) -> None:
    """Fill paths × marks × figures, from prices and the experts' shares (paths × bars × experts) after the warm-up."""
    learner, costs = setup.player.learner, setup.costs
    rule = (*learner.steppers(), linear_score, learner.fresh_state(len(setup.pool)), learner.uses_frictions)
    _compiled_play()(*rule, prices, shares, costs.buying, costs.selling, marks, record)
