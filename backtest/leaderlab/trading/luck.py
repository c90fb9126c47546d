"""Would the whole pipeline gain as much on prices that nothing can predict?

A no-edge copy keeps the size of every move and draws its sign.
"""

from typing import Any

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.trading.pipeline import Setup, place_orders, trade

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


def rerun_on_copies(
    prices: Floats, times: pd.Index, setup: Setup, gains: Floats, trials: int, seed: int
) -> dict[str, Any]:
    generator = np.random.default_rng([seed, 0x6C75636B])
    totals, own_moves = np.empty(trials), np.abs(np.diff(prices)).sum()
    for trial in range(trials):
        copy = no_edge_copy(prices, generator)
        try:
            totals[trial] = trade(copy, place_orders(copy, times, setup), setup).played.actual.sum()
        except InputError as error:
            raise InputError(f"The luck test stopped on no-edge copy {trial + 1}. {error}") from error
        if setup.stake is None and own_moves > 0:
            # A copy wanders to other price levels, where a share gains more or less for that reason alone.
            totals[trial] *= own_moves / np.abs(np.diff(copy)).sum()
    # A tie, or a copy that overflows, counts against the run.
    as_good = np.count_nonzero(~(totals < gains.sum() - 1e-9 * np.abs(gains).sum()))
    return {
        "p_value": (1 + as_good) / (1 + trials),
        "trials": trials,
        "seed": seed,
        "copies_as_good": as_good,
        "copy_gains": totals,
    }
