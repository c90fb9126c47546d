"""Whittle's estimate of the Hurst exponent, taking the moves to be fractional Gaussian noise.

The periodogram is fitted to its own exact expectation at this length, which removes the bias of short
samples. The interval widens where volatility clusters, as it does in markets.
"""

import math
from typing import Any

import numpy as np
from scipy import fft

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError

FEWEST_MOVES = 32
_EDGE = 0.001
_Z_95 = 1.959964
FEWEST_TO_ROLL = 250  # moves
_WINDOWS = 40
_LONGEST_UNTRIMMED = 100_000  # moves
_FIRST_SERIES_LAG = 8


def autocovariance(hurst: float, lags: int) -> Floats:
    """γ(0), ..., γ(lags) of unit fGn."""
    lag, power = np.arange(lags + 1, dtype=np.float64), 2 * hurst
    near, far = lag[:_FIRST_SERIES_LAG], lag[_FIRST_SERIES_LAG:]
    # The second difference of k^2H cancels at long lags. Its binomial series does not.
    binomials = np.cumprod((power - np.arange(20)) / np.arange(1, 21))[1::2]
    return np.concatenate(
        [
            (np.abs(near - 1) ** power - 2 * near**power + (near + 1) ** power) / 2,
            far ** (power - 2) * np.polynomial.polynomial.polyval(far**-2.0, binomials),
        ]
    )


def estimate_hurst(prices: Floats) -> dict[str, Any]:
    """The estimate "hurst", its 95% interval from "low" to "high", and the "step_volatility"."""
    moves, basis = _moves(prices)
    if len(moves) < FEWEST_MOVES:
        raise InputError(f"Estimating H needs at least {FEWEST_MOVES + 1} prices, not {len(moves) + 1}.")
    if (found := _estimate(moves)) is None:
        raise InputError("The prices move in a fixed pattern or not at all, so they have no H.")
    return {**found, "includes_half": found["low"] <= 0.5 <= found["high"], "steps": len(moves), "basis": basis}


def rolling_estimates(prices: Floats) -> list[dict[str, Any]]:
    """Estimates on overlapping windows, each with its last "bar". Empty for fewer than 250 moves."""
    moves = _moves(prices)[0]
    window = int(np.clip(len(moves) // 5, FEWEST_TO_ROLL // 2, 5000))
    ends = np.linspace(window, len(moves), _WINDOWS if len(moves) >= 2 * window else 0).astype(np.int64)
    return [{"bar": end, "window": window, **(_estimate(moves[end - window : end]) or {})} for end in ends]


def _moves(prices: Floats) -> tuple[Floats, str]:
    return (np.diff(np.log(prices)), "log returns") if prices.min() > 0 else (np.diff(prices), "differences")


def _expected_periodogram(hurst: float, count: int) -> Floats:
    tapered = autocovariance(hurst, count - 1) * (1 - np.arange(count) / count)
    return np.asarray(np.maximum(2 * fft.rfft(tapered).real[1:] - 1, 1e-300))


def _estimate(moves: Floats) -> dict[str, float] | None:
    from scipy.optimize import minimize_scalar

    if len(moves) > _LONGEST_UNTRIMMED:
        # A prime length takes six times as long. This leaves out about the oldest 1% at most.
        length = fft.next_fast_len(int(0.99 * len(moves)))
        moves = moves[-length:]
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
