"""The built-in portfolio strategies. Each divides the equity among the assets that have enough prices for it."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.experts.built_in import ROUNDING, count_of
from leaderlab.experts.portfolios.base import Stated, Strategy
from leaderlab.kernels.compiled import kernel
from leaderlab.kernels.rows import copy
from leaderlab.markets.universe import Panel


class BuiltIn(Strategy):
    @property
    def _history(self) -> int:
        """The earlier bars that an asset needs."""
        return int(self.setting("lookback")) if self.parameters else 0

    @abstractmethod
    def _weights(self, closes: Floats, rows: Ints, is_ready: Any) -> Floats: ...

    def stated(self, panel: Panel) -> Stated:
        rows = panel.due[panel.due >= self._history]
        is_ready = panel.listed[rows] & panel.listed[rows - self._history]
        first = np.logical_or.accumulate(is_ready.any(axis=1))
        return Stated(rows[first], self._weights(panel.close, rows[first], is_ready[first]))


def _shares(scores: Any) -> Floats:
    totals = scores.sum(axis=1, keepdims=True)
    return np.asarray(scores / np.where(totals > 0, totals, 1.0))


@kernel
def _sums_until(values: Floats, rows: Ints) -> Floats:
    """The cumulative sums at these rising rows. numpy's take ten times as long down the columns of a table."""
    sums, done = np.zeros((len(rows), values.shape[1])), 0
    for place, row in enumerate(rows):
        copy(sums[max(place - 1, 0)], sums[place])
        for t in range(done, row + 1):
            for i in range(values.shape[1]):
                sums[place, i] += values[t, i]
        done = row + 1
    return sums


def _means(values: Floats, window: int, last_rows: Ints) -> Floats:
    values, firsts = np.ascontiguousarray(values), last_rows - window + 1
    return np.asarray((_sums_until(values, last_rows) - _sums_until(values, firsts) + values[firsts]) / window)


class Equal(BuiltIn):
    """The same weight in each asset."""

    name = "equal"

    def _weights(self, closes: Floats, rows: Ints, is_ready: Any) -> Floats:
        return _shares(is_ready)


class InverseVol(BuiltIn):
    """Weights in inverse proportion to each asset's volatility: simple risk parity."""

    name = "inverse-vol"
    parameters: ClassVar = {"lookback": count_of(60, "returns in the volatility", least=2)}

    def _weights(self, closes: Floats, rows: Ints, is_ready: Any) -> Floats:
        returns = closes[1:] / closes[:-1] - 1
        means, squares = (_means(each, self._history, rows - 1) for each in (returns, returns**2))
        moves = (variances := squares - means**2) > ROUNDING * squares
        return _shares(is_ready * moves / np.sqrt(np.where(moves, variances, 1.0)))


class Rotation(BuiltIn):
    """Equal weights in the few assets that have risen most."""

    name = "rotation"
    parameters: ClassVar = {
        "lookback": count_of(252, "bars to look back"),
        "skip": count_of(0, "the latest of those bars, which do not count", least=0),
        "top": count_of(3, "assets to hold"),
    }
    rising = "skip", "lookback"

    def _weights(self, closes: Floats, rows: Ints, is_ready: Any) -> Floats:
        growth = closes[rows - self.setting("skip")] / closes[rows - self._history] * is_ready
        ranks = np.argsort(np.argsort(-growth, axis=1, kind="stable"), axis=1)
        return _shares(is_ready & (ranks < self.setting("top")))


class Timing(BuiltIn):
    """An equal part for each asset, which is in cash while the price is below its moving average."""

    name = "timing"
    parameters: ClassVar = {"lookback": count_of(210, "bars in the average; 210 days are ten months", least=2)}

    @property
    def _history(self) -> int:
        return int(self.setting("lookback")) - 1

    def _weights(self, closes: Floats, rows: Ints, is_ready: Any) -> Floats:
        means = _means(closes, self.setting("lookback"), rows)
        return np.asarray(_shares(is_ready) * (closes[rows] >= means * (1 - 1e3 * ROUNDING)))


class Cash(BuiltIn):
    """Never holds anything."""

    name = "cash"

    def _weights(self, closes: Floats, rows: Ints, is_ready: Any) -> Floats:
        return np.zeros(is_ready.shape)
