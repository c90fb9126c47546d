"""Copies of prices that nothing can time. Each keeps the size of every move, and draws its sign."""

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.markets.universe import Universe

SEED = 0x6C75636B


def no_edge_copies(prices: Floats, draws: Floats) -> Floats:
    """Martingales. A uniform draw below about a half makes its step a rise."""
    moves = _moves(prices)
    # A rise of a log return is worth more than its fall, so at even odds holding would have an edge.
    odds = (1 - np.tanh(np.abs(moves) / 2)) / 2 if prices.min() > 0 else 0.5
    return _paths(prices, np.copysign(moves, odds - draws))


def drifting_copies(prices: Floats, draws: Floats) -> Floats:
    """Copies that end at the real last price: signs are drawn for the moves less their mean."""
    moves = _moves(prices)
    drawn = np.copysign(moves - moves.mean(), 0.5 - draws)
    drawn += moves.mean() - drawn.mean(axis=1, keepdims=True)
    return _paths(prices, drawn)


def _moves(prices: Floats) -> Floats:
    """Log returns where all prices are positive, and differences where they are not."""
    return np.diff(np.log(prices) if prices.min() > 0 else prices)


def _paths(prices: Floats, moves: Floats) -> Floats:
    paths = np.zeros((len(moves), len(prices)))
    np.cumsum(moves, axis=1, out=paths[:, 1:])
    return np.asarray(prices[0] * np.exp(paths, out=paths) if prices.min() > 0 else prices[0] + paths)


def copy_of(
    universe: Universe, keep_drift: bool, generator: np.random.Generator, whole_bars: bool, since: int = 0
) -> Universe:
    """All assets' moves are turned around on the same bars, so that they keep their correlations.

    The prices up to row `since` stay real.
    """
    flips, closes = generator.choice([-1.0, 1.0], len(universe.times)), []
    for bars, rows in zip(universe.assets, universe.rows, strict=True):
        real = int(np.searchsorted(rows[1:], since, "right"))
        drawn = bars.close[real:]
        if len(drawn) > 1:
            drawn = _flipped(drawn, flips[rows[real + 1 :]], keep_drift)
        closes.append(np.append(bars.close[:real], drawn) if real else drawn)
    return universe.with_closes(closes, whole_bars)


def _flipped(prices: Floats, flips: Floats, keep_drift: bool) -> Floats:
    moves = np.diff(np.log(prices))
    if keep_drift:
        falls = flips * (moves - moves.mean()) < 0
        return np.asarray(drifting_copies(prices, falls[np.newaxis] * 1.0)[0])
    # Shared signs cannot be drawn at each asset's own odds. But exp(±m) over the mean of the two is 1 ± tanh(m).
    return np.asarray(np.cumprod(np.append(prices[0], 1 + flips * np.tanh(moves))))
