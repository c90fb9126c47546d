"""Whittle's estimate of the Hurst exponent, taking the moves to be fractional Gaussian noise.

The periodogram is fitted to its own exact expectation at this length, which removes the bias of short
samples. The interval widens where volatility clusters, as it does in markets.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import fft

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.inputs import as_prices
from leaderlab.markets.davies_harte import autocovariance

FEWEST_MOVES = 32
_EDGE = 0.001
_Z_95 = 1.959964
_WINDOWS = 40


def hurst(prices: Any) -> dict[str, Any]:
    """The estimate "hurst", its 95% interval from "low" to "high", and the "step_volatility"."""
    moves, basis = _moves(as_prices(prices).values[:, 0])
    if len(moves) < FEWEST_MOVES:
        raise InputError(f"Estimating H needs at least {FEWEST_MOVES + 1} prices, not {len(moves) + 1}.")
    if (found := _estimate(moves)) is None:
        raise InputError("The prices move in a fixed pattern or not at all, so they have no H.")
    return {**found, "includes_half": found["low"] <= 0.5 <= found["high"], "steps": len(moves), "basis": basis}


def rolling_hurst(prices: Any) -> pd.DataFrame:
    """Estimates on overlapping windows, each labelled with its last bar. Empty for fewer than 250 moves."""
    table = as_prices(prices)
    moves = _moves(table.values[:, 0])[0]
    window = int(np.clip(len(moves) // 5, 125, 5000))
    ends = np.linspace(window, len(moves), _WINDOWS if len(moves) >= 2 * window else 0).astype(np.int64)
    rows = [{"bar": end, "window": window, **(_estimate(moves[end - window : end]) or {})} for end in ends]
    return pd.DataFrame(rows, index=table.index[ends], columns=["bar", "window", "hurst", "low", "high"])


def _moves(prices: Floats) -> tuple[Floats, str]:
    return (np.diff(np.log(prices)), "log returns") if prices.min() > 0 else (np.diff(prices), "differences")


def _expected_periodogram(hurst: float, count: int) -> Floats:
    tapered = autocovariance(hurst, count - 1) * (1 - np.arange(count) / count)
    return np.asarray(np.maximum(2 * fft.rfft(tapered).real[1:] - 1, 1e-300))


def _estimate(moves: Floats) -> dict[str, float] | None:
    from scipy.optimize import minimize_scalar

    count, unit = len(moves), float(np.ptp(moves))
    if unit <= 1e-9 * np.abs(moves).max():
        return None
    # Frequency 0 is left out, so a steady drift does not count as memory.
    transform = fft.rfft(moves / unit)[1:]
    periodogram = np.abs(transform) ** 2 / count

    def misfit(hurst: float) -> float:
        expected = _expected_periodogram(hurst, count)
        return float(np.log(np.mean(periodogram / expected)) + np.mean(np.log(expected)))

    best = float(minimize_scalar(misfit, bounds=(_EDGE, 1 - _EDGE), options={"xatol": 1e-4}).x)
    expected = _expected_periodogram(best, count)
    above, below = (_expected_periodogram(best + nudge, count) for nudge in (_EDGE / 2, -_EDGE / 2))
    slopes = np.log(above / below) / _EDGE
    slopes -= slopes.mean()
    inflation = _clustering(transform / np.sqrt(expected), slopes, count) * _leakage(best, slopes, expected, count)
    error = math.sqrt(inflation / np.sum(slopes**2))
    return {
        "hurst": best,
        "low": max(0.0, best - _Z_95 * error),
        "high": min(1.0, best + _Z_95 * error),
        "step_volatility": unit * math.sqrt(np.mean(periodogram / expected)),
    }


def _leakage(hurst: float, slopes: Floats, expected: Floats, count: int) -> float:
    """How much the correlation between frequencies inflates the estimate's variance. It matters at low H.

    With S_j = Σ γ_h·sin(ω_j·h), the transforms at ω_j and ω_k have a covariance of size
    |S_j − S_k| / (n·|sin((ω_j − ω_k)/2)|). The sum over all pairs is a convolution.
    """
    places = np.arange(1, count)
    mirrored = np.minimum(places, count - places) - 1
    weights = np.append(0, (slopes / expected)[mirrored])
    sines = fft.fft(autocovariance(hurst, count - 1)).imag
    nearness = fft.rfft(np.append(0, (count * np.sin(np.pi * places / count)) ** -2.0))
    near, near_sines = (fft.irfft(nearness * fft.rfft(each), count) for each in (weights, weights * sines))
    between = 2 * np.sum(weights * sines * (sines * near - near_sines))
    return float(1 + between / np.sum(slopes[mirrored] ** 2))


def _clustering(whitened: Any, slopes: Floats, count: int) -> float:
    """How much clustered volatility inflates the estimate's variance. About 1 for Gaussian noise.

    The fit's score is Σ c_k·e_t·e_t+k over the whitened moves e, so its variance weighs the mean of
    e_t²·e_t+k² by c_k².
    """
    squares = fft.irfft(np.append(0, whitened), count) ** 2
    products = fft.irfft(np.abs(fft.rfft(squares / squares.mean())) ** 2, count)[1:] / count
    lag_weights = fft.irfft(np.append(0, slopes), count)[1:] ** 2
    return max(1.0, float(np.average(products, weights=lag_weights)))
