"""The built-in experts. Each reads the closes alone, of one path or of a path in each lane."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.limits import MAX_STEPS
from leaderlab.core.specs import Parameter
from leaderlab.experts.base import Expert
from leaderlab.kernels import inlined, larger, smaller, sqrt, step_kernel, where
from leaderlab.kernels.lanes import Row, Value, in_lanes, table_of_lanes
from leaderlab.markets.bars import Bars

# Averages that differ by less than this share of the price are equal: the rest is rounding.
ROUNDING = 1e-12


class BuiltIn(Expert):
    def positions(self, bars: Bars) -> Floats:
        out = np.empty((len(bars), 1))
        self.fill(bars, np.array(bars.close[:, np.newaxis], np.float64, order="C"), 1, out)
        return out[:, 0]

    def fill(self, bars: Bars, closes: Floats, paths: int, out: Floats) -> None:
        out[: self._fill(closes, out)] = np.nan

    @abstractmethod
    def _fill(self, closes: Floats, out: Floats) -> int:
        """Fill in the positions after the warm-up, and return its length."""


def count_of(default: int | None, meaning: str, least: int = 1) -> Parameter:
    return Parameter(default, meaning, partial(checks.whole, low=least, high=MAX_STEPS))


def _spare(like: Floats) -> Row:
    return in_lanes(table_of_lanes(len(like), width=like.shape[1]))


@inlined
def _sign(value: Value, noise: Value) -> Value:
    return where(value > noise, 1.0, where(value < -noise, -1.0, 0.0))


@inlined
def momentum_shares(prices: Row, t: int, lookback: int, factor: float) -> Value:
    """A lookback of 0 reaches to the first price."""
    return factor * (prices[t] - prices[t - lookback if lookback else 0])


@step_kernel
def _momentum(prices: Row, lookback: int, factor: float, signs_only: bool, out: Row) -> None:
    for t in range(lookback, len(prices)):
        shares = momentum_shares(prices, t, lookback, factor)
        out[t] = _sign(shares, 0.0) if signs_only else shares


class Momentum(BuiltIn):
    """Holds 2 × scale shares for each unit that the price has risen.

    The paper's expert: it gains scale × ((S_T − S_0)² − Σ(ΔS)²) in all.
    """

    name = "momentum"
    parameters: ClassVar = {
        "lookback": count_of(None, "bars to look back; unset, to the first price"),
        "scale": Parameter(1.0, "the size of the position", partial(checks.number, above=0)),
    }
    _side = 1.0

    @property
    def factor(self) -> float:
        return float(2 * self._side * self.setting("scale"))

    def _fill(self, closes: Floats, out: Floats) -> int:
        lookback: int = self.setting("lookback") or 0
        _momentum(in_lanes(closes), lookback, self.factor, False, in_lanes(out))
        return lookback

    def as_signal(self) -> Expert:
        return _MomentumSignal(self)


@step_kernel
def _momentum_signal(prices: Row, lookback: int, factor: float, squares: Row, out: Row) -> None:
    squares[0] = out[0] = 0.0
    for t in range(1, len(prices)):
        squares[t] = squares[t - 1] + (prices[t] - prices[t - 1]) * (prices[t] - prices[t - 1])
    for t in range(lookback, len(prices)):
        rise = momentum_shares(prices, t, lookback, 1.0)
        usual = larger(sqrt(squares[t] - squares[t - lookback if lookback else 0]), abs(rise))
        out[t] = where(usual > 0, factor * rise / usual, 0.0)


class _MomentumSignal(BuiltIn):
    """The rise over √Σ(ΔS)², which is how far a random walk of the same moves would go, and at most 1."""

    def __init__(self, rule: Momentum) -> None:
        self._rule = rule

    def _fill(self, closes: Floats, out: Floats) -> int:
        lookback: int = self._rule.setting("lookback") or 0
        _momentum_signal(in_lanes(closes), lookback, self._rule.factor / 2, _spare(out), in_lanes(out))
        return lookback


class Contrarian(Momentum):
    """Holds the opposite of momentum."""

    name = "contrarian"
    _side = -1.0


class Trend(BuiltIn):
    """Long 1 if the price has risen over the lookback, short 1 if it has fallen."""

    name = "trend"
    parameters: ClassVar = {"lookback": count_of(20, "bars to look back")}

    def _fill(self, closes: Floats, out: Floats) -> int:
        lookback: int = self.setting("lookback")
        _momentum(in_lanes(closes), lookback, 1.0, True, in_lanes(out))
        return lookback


@step_kernel
def moving_moments(prices: Row, window: int, means: Row, variances: Row) -> None:
    """The mean of the `window` prices up to each bar, and their sample variance unless that row is empty."""
    per_price, per_freedom = 1 / window, 1 / max(1, window - 1)
    # The sums start afresh once a window, around a recent price, so that rounding cannot build up.
    for first in range(window - 1, len(prices), window):
        anchor, total, squares = prices[first], 0.0, 0.0
        for t in range(first - window + 1, first):
            total += prices[t] - anchor
            squares += (prices[t] - anchor) * (prices[t] - anchor)
        for t in range(first, min(first + window, len(prices))):
            new, old = prices[t] - anchor, prices[t - window + 1] - anchor
            total, squares = total + new, squares + new * new
            means[t] = anchor + total * per_price
            if len(variances):
                variances[t] = larger(squares - total * total * per_price, 0.0) * per_freedom
            total, squares = total - old, squares - old * old


@inlined
def crossed(fast: Value, slow: Value) -> Value:
    return _sign(fast - slow, ROUNDING * abs(slow))


@step_kernel
def _cross(prices: Row, fast: int, slow: int, spare: Row, out: Row) -> None:
    moving_moments(prices, fast, out, out[:0])
    moving_moments(prices, slow, spare, out[:0])
    for t in range(slow - 1, len(prices)):
        out[t] = crossed(out[t], spare[t])


class Crossover(BuiltIn):
    """Long 1 while the fast moving average is above the slow one, short 1 while it is below."""

    name = "crossover"
    parameters: ClassVar = {
        "fast": count_of(10, "bars in the fast average"),
        "slow": count_of(50, "bars in the slow one"),
    }
    rising = "fast", "slow"

    def _fill(self, closes: Floats, out: Floats) -> int:
        slow: int = self.setting("slow")
        _cross(in_lanes(closes), self.setting("fast"), slow, _spare(out), in_lanes(out))
        return slow - 1


@step_kernel
def _last_break(prices: Row, window: int, highs: Row, lows: Row, out: Row) -> None:
    """A window's extremes are those of the end of one block of that length, and of the start of the next."""
    side = 0.0
    for first in range(window, len(prices), window):
        high = low = prices[first - 1]
        for k in range(window - 1, -1, -1):
            high, low = larger(prices[first - window + k], high), smaller(prices[first - window + k], low)
            highs[k], lows[k] = high, low
        high = low = prices[first - 1]
        for k in range(min(window, len(prices) - first)):
            price = prices[first + k]
            side = where(price > larger(high, highs[k]), 1.0, where(price < smaller(low, lows[k]), -1.0, side))
            out[first + k], high, low = side, larger(price, high), smaller(price, low)


class Breakout(BuiltIn):
    """Long 1 from a close above the lookback's highest, short 1 from a close below its lowest."""

    name = "breakout"
    parameters: ClassVar = {"lookback": count_of(20, "bars in the channel")}

    def _fill(self, closes: Floats, out: Floats) -> int:
        window: int = self.setting("lookback")
        _last_break(in_lanes(closes), window, _spare(out[:window]), _spare(out[:window]), in_lanes(out))
        return window


@inlined
def reverted(side: Value, price: Value, mean: Value, width: Value) -> Value:
    """The next position, given the last one and the band's `width` to either side."""
    gap, noise = price - mean, ROUNDING * abs(mean)
    outside = _sign(gap, width + noise)
    return where(outside != 0, 0.0 - outside, where(side * gap >= -noise, 0.0, side))


@step_kernel
def _revert(prices: Row, window: int, band: float, means: Row, out: Row) -> None:
    moving_moments(prices, window, means, out)
    side = 0.0
    for t in range(window - 1, len(prices)):
        side = out[t] = reverted(side, prices[t], means[t], band * sqrt(out[t]))


class Reversion(BuiltIn):
    """Short 1 from a close above the band, long 1 from one below it, until the price is back at its mean."""

    name = "reversion"
    parameters: ClassVar = {
        "lookback": count_of(20, "bars in the mean", least=2),
        "band": Parameter(1.0, "the band, in standard deviations", partial(checks.number, at_least=0)),
    }

    def _fill(self, closes: Floats, out: Floats) -> int:
        window: int = self.setting("lookback")
        _revert(in_lanes(closes), window, self.setting("band"), _spare(out), in_lanes(out))
        return window - 1


class Hold(BuiltIn):
    """Always long 1."""

    name = "hold"

    def _fill(self, closes: Floats, out: Floats) -> int:
        out[:] = 1.0
        return 0


class Cash(BuiltIn):
    """Never holds anything."""

    name = "cash"

    def _fill(self, closes: Floats, out: Floats) -> int:
        out[:] = 0.0
        return 0
