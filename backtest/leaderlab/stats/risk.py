"""Risk figures from per-step gains, which do not compound."""

import math

import numpy as np

from leaderlab.core.arrays import Floats


def sharpes(gains: Floats, periods_per_year: float) -> Floats:
    """Mean over standard deviation, a year, along the last axis. Gains that do not vary give 0 or an infinity."""
    if (steps := gains.shape[-1]) < 2:
        return np.zeros(gains.shape[:-1])
    with np.errstate(all="ignore"):
        largest = np.maximum(gains.max(axis=-1), -gains.min(axis=-1))
        scaled = gains / largest[..., np.newaxis]  # so that squares cannot overflow
        mean = scaled.mean(axis=-1)
        scaled -= mean[..., np.newaxis]
        spread = np.sqrt(np.einsum("...t,...t->...", scaled, scaled) / (steps - 1))
        ratios = mean / np.where(spread > 1e-12, spread, 0.0)
    return np.where(largest == 0, 0.0, ratios * math.sqrt(periods_per_year))


def sharpe(gains: Floats, periods_per_year: float) -> float | None:
    """None where the gains do not vary."""
    ratio = float(sharpes(gains, periods_per_year))
    return ratio if len(gains) > 1 and gains.any() and math.isfinite(ratio) else None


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


def internal_rate(amounts: Floats, years: Floats, worth: float) -> float:
    """The yearly rate at which `amounts`, each paid so many `years` ago, are `worth` that. The oldest is first."""

    def surplus(log_growth: float) -> float:
        return float(amounts @ np.exp(log_growth * years / years[0])) - worth

    with np.errstate(all="ignore"):
        if len(amounts) == 1:
            return float((worth / amounts[0]) ** (1 / years[0]) - 1)
        from scipy.optimize import brentq

        # The root nearest to no gain, in case withdrawals and deposits in turn allow several.
        side = -np.sign(surplus(0.0))
        ends = (side * 2.0**power for power in range(-3, 10))
        end = next((each for each in ends if side * surplus(each) >= 0), None)
        return -1.0 if end is None else float(np.expm1(brentq(surplus, 0.0, end, xtol=1e-14) / years[0]))
