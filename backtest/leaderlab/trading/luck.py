"""Would the whole pipeline gain as much on prices that nothing can predict?

A no-edge copy keeps the size of every move and draws its sign.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.trading import significance
from leaderlab.trading.pipeline import Setup, holding, place_orders, trade

_CELLS_TO_RERUN = 60_000_000


def default_trials(cells: int) -> int:
    """199 copies. A very large run gets 99 or 39, which still can reach the 5% level."""
    return next((trials for trials in (199, 99) if trials * cells <= _CELLS_TO_RERUN), 39)


def no_edge_copy(prices: Floats, generator: np.random.Generator) -> Floats:
    """Moves are log returns where all prices are positive, and differences where they are not."""
    draws = generator.random(len(prices) - 1)
    if prices.min() <= 0:
        moves = np.copysign(np.diff(prices), 0.5 - draws)
        return np.asarray(prices[0] + np.cumsum(np.append(0.0, moves)))
    sizes = np.abs(np.diff(np.log(prices)))
    # A rise of a log return is worth more than its fall, so at even odds holding would have an edge.
    moves = np.copysign(sizes, (1 - np.tanh(sizes / 2)) / 2 - draws)
    return np.asarray(prices[0] * np.exp(np.cumsum(np.append(0.0, moves))))


@dataclass(frozen=True)
class Copies:
    gains: Floats
    """The learner's, on each copy."""
    over_cash: Floats
    """Each expert's t-ratio on each copy, before costs: with them it would be too easy to beat."""
    over_holding: Floats


def rerun_on_copies(prices: Floats, times: pd.Index, setup: Setup, trials: int, seed: int) -> Copies:
    generator = np.random.default_rng([seed, 0x6C75636B])
    copies = Copies(np.empty(trials), *np.empty((2, trials, len(setup.pool))))
    own_moves = np.abs(np.diff(prices)).sum()
    for trial in range(trials):
        copy = no_edge_copy(prices, generator)
        try:
            orders = place_orders(copy, times, setup)
            trades = trade(copy, orders, setup)
        except InputError as error:
            raise InputError(f"The luck test stopped on no-edge copy {trial + 1}. {error}") from error
        copies.gains[trial] = trades.played.actual.sum()
        if setup.stake is None and own_moves > 0:
            # A copy wanders to other price levels, where a share gains more or less for that reason alone.
            copies.gains[trial] *= own_moves / np.abs(np.diff(copy)).sum()
        moves = np.diff(trades.prices)
        gross = orders.shares[: len(moves)] * moves[:, np.newaxis]
        copies.over_cash[trial] = t_ratios(gross, np.zeros(len(moves)))
        copies.over_holding[trial] = t_ratios(gross, holding(copy, orders, setup)[1][:-1] * moves)
    return copies


def t_ratios(gains: Floats, benchmark: Floats) -> Floats:
    """Each column's total edge over the benchmark, divided by the root of its squared edges."""
    edges = gains - benchmark[:, np.newaxis]
    with np.errstate(all="ignore"):
        edges /= max(edges.max(), -edges.min()) or 1.0
        squares = np.einsum("ti,ti->i", edges, edges)
        return np.where(squares == 0, 0.0, np.einsum("ti->i", edges) / np.sqrt(squares))


def p_value(on_copies: Floats, real: float, rounding: float = 1e-9) -> float:
    """A tie, or a copy that overflows, counts against the run."""
    return (1 + np.count_nonzero(~(on_copies < real - rounding))) / (1 + len(on_copies))


def assess(copies: Copies, own: Floats, experts: Floats, held: Floats, seed: int) -> dict[str, Any]:
    """All the tests, from the step gains of the learner, of the experts and of holding."""
    trials, cash, best = len(copies.gains), np.zeros(len(own)), [int(np.argmax(experts.sum(axis=0)))]

    def any_beats(gains: Floats, benchmark: Floats, ratios: Floats) -> float | None:
        # The bootstrap needs stationary gains. Without the copies it would pass momentum three times too often.
        spa = significance.best_beats(gains, benchmark, seed)
        return spa and max(spa, p_value(ratios.max(axis=1), t_ratios(gains, benchmark).max()))

    chance = p_value(copies.gains, own.sum(), 1e-9 * np.abs(own).sum())
    return {
        "p_value": chance,
        "trials": trials,
        "seed": seed,
        "copies_as_good": round(chance * (1 + trials)) - 1,
        "copy_gains": copies.gains,
        "gain_interval": significance.gain_interval(own, seed),
        "best_alone_p_value": any_beats(experts[:, best], cash, copies.over_cash[:, best]),
        "best_beats_cash_p_value": any_beats(experts, cash, copies.over_cash),
        "best_beats_holding_p_value": any_beats(experts, held, copies.over_holding),
    }
