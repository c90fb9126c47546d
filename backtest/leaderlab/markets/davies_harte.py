"""Exact fractional Gaussian noise by circulant embedding (Davies and Harte, 1987)."""

import numpy as np
from scipy import fft

from leaderlab.arrays import Floats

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


def amplitudes(hurst: float, half: int) -> Floats:
    """The FFT of these times 2·`half` complex normals begins with `half` steps of unit fGn, in each of its parts."""
    covariance = autocovariance(hurst, half)
    eigenvalues = fft.fft(np.concatenate([covariance, covariance[-2:0:-1]])).real
    roots: Floats = np.sqrt(np.maximum(eigenvalues, 0) / (2 * half))  # only rounding can make one negative
    return roots


def own_path(hurst: float, steps: int, seed: int) -> Floats:
    """B_H at t = 0, 1/steps, ..., 1."""
    half = fft.next_fast_len(steps)
    normals = np.random.default_rng(seed).standard_normal(4 * half).view(np.complex128)
    noise = fft.fft(amplitudes(hurst, half) * normals).real[:steps]
    return np.concatenate([[0.0], np.cumsum(noise * steps**-hurst)])
