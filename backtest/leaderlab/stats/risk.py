"""Risk figures from per-step gains, which do not compound."""

import math

import numpy as np

from leaderlab.core.arrays import Floats


def sharpe(gains: Floats, periods_per_year: float) -> float | None:
    """Mean over standard deviation, a year. None where the gains do not vary."""
    largest = np.abs(gains).max()
    if len(gains) < 2 or largest == 0:
        return None
    scaled = gains / largest  # so that squares cannot overflow
    spread = scaled.std(ddof=1)
    return float(scaled.mean() / spread * math.sqrt(periods_per_year)) if spread > 1e-12 else None


def drawdowns(total_gain: Floats) -> Floats:
    """How far the total stands below its peak, counted from a start of 0."""
    return np.maximum.accumulate(np.maximum(total_gain, 0.0)) - total_gain


def returns_until_ruin(total_gain: Floats, capital: float) -> Floats:
    """The total gain as a share of capital. NaN from the step at which equity reaches zero."""
    ruined = np.logical_or.accumulate(capital + total_gain <= 0)
    return np.where(ruined, np.nan, total_gain / capital)


def deepest_fall(total_gain: Floats, capital: float) -> float:
    """The largest drawdown as a share of the equity at its peak."""
    falls = drawdowns(total_gain)
    return float((falls / (capital + total_gain + falls)).max())
