"""What a portfolio strategy is: a rule from all the assets' bars to their shares of the equity."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.experts.base import Expert
from leaderlab.markets.bars import Bars
from leaderlab.markets.universe import Panel


class Stated(NamedTuple):
    """The rows on which a strategy has weights, in order, and those: rows × assets, with no NaN."""

    rows: Ints
    weights: Floats

    @classmethod
    def of(cls, rows: Ints, weights: Floats) -> "Stated":
        """A row of NaN states nothing, and a NaN among weights is 0. Of two for one row, the later counts."""
        missing = np.isnan(weights)
        kept = np.flatnonzero(~missing.all(axis=1))
        kept = kept[np.diff(rows[kept], append=-1) != 0]
        if len(kept) < len(rows):
            rows, weights, missing = rows[kept], weights[kept], missing[kept]
        return cls(rows, np.where(missing, 0.0, weights) if missing.any() else weights)


class Strategy(Expert):
    noun = "strategy"
    reads_prices = True

    @abstractmethod
    def stated(self, panel: Panel) -> Stated:
        """One that has no rows of its own states weights on those that are due."""

    def work(self, prices: int, due: int) -> int:
        """Roughly what a user's function costs in `stated`, as so many prices that pandas works on."""
        return 0

    def positions(self, bars: Bars) -> Floats:
        """Times × assets, with a row of NaN where it states nothing."""
        assert isinstance(bars, Panel)
        rows, weights = self.stated(bars)
        if len(rows) == len(bars):
            return weights
        table = np.full(bars.close.shape, np.nan)
        table[rows] = weights
        return table
