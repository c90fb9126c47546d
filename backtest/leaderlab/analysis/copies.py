"""Copies of prices that nothing can time. Each keeps the size of every move, and draws its sign."""

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.kernels import where
from leaderlab.kernels.compiled import kernel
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


class Copies:
    """Of a universe. All assets' moves are turned around on the same bars, so that they keep their correlations.

    The prices up to row `since` stay real.
    """

    def __init__(self, universe: Universe, keep_drift: bool, whole_bars: bool, since: int = 0) -> None:
        self._universe, self._keep_drift, self._whole_bars = universe, keep_drift, whole_bars
        with np.errstate(all="ignore"):
            moves = np.diff(np.log(universe.last_closes), axis=0, prepend=np.nan)
        is_real = ~np.isfinite(moves) | np.isnan(universe.closes)
        is_real[: since + 1] = True
        if keep_drift:
            moves[is_real], self._counts = 0.0, np.maximum(np.count_nonzero(~is_real, axis=0), 1)
            self._drifts = moves.sum(axis=0) / self._counts
            self._swings = np.where(is_real, 0.0, moves - self._drifts)
            self._factors = np.exp([-self._swings, self._swings])
        else:
            # Shared signs cannot be drawn at each asset's own odds. But exp(±m) over their mean is 1 ± tanh(m).
            self._factors = 1 + np.multiply.outer([-1, 1], np.tanh(moves))
        self._factors[:, is_real] = np.nan

    def drawn(self, generator: np.random.Generator) -> Universe:
        is_kept, steady = generator.choice(2, len(self._universe.times)), np.ones(len(self._universe.names))
        if self._keep_drift:  # so that it ends at the real last prices
            steady = np.exp(self._drifts - np.einsum("t,ti->i", 2.0 * is_kept - 1, self._swings) / self._counts)
        closes = _compounded(self._universe.closes, self._factors, is_kept, steady)
        return self._universe.with_closes(closes, self._whole_bars)


@kernel
def _compounded(real: Floats, factors: Floats, sides: Ints, steady: Floats) -> Floats:
    """Each row grows by its side's factors, and by the `steady` ones. Where a factor is NaN, the real price stays."""
    closes, latest = np.empty_like(real), np.zeros(len(steady))
    for t, side in enumerate(sides):
        for i in range(len(steady)):
            factor = factors[side, t, i] * steady[i]
            close = closes[t, i] = where(np.isnan(factor), real[t, i], latest[i] * factor)
            latest[i] = where(np.isnan(close), latest[i], close)
    return closes
